// Plays a host program, in a process that no other test has touched.
#ifndef MLC_TESTS_RUNTIME_GUEST_HOST_H
#define MLC_TESTS_RUNTIME_GUEST_HOST_H

#include <filesystem>
#include <functional>
#include <string>
#include <sys/resource.h>
#include <vector>

// Catch2's assertions do not reach out of a child process. This one throws.
#define EXPECT(...) ::mlc::test::expect(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __LINE__)

namespace mlc::test {

void expect(bool holds, const char *text, int line);

// Runs `host` in a child, which then calls exit. Returns all that it printed, what it threw, and
// how it ended if that was not with status 0.
std::string runHost(const std::function<void()> &host);
// Checks that there is none of that.
void checkHost(const std::function<void()> &host);
// The same from inside a host.
void expectInChild(const std::function<void()> &child);

// The folders under /proc of this process's threads that have this name.
std::vector<std::filesystem::path> findThreads(const std::string &name);
// Allows for a thread that has been joined being listed a moment longer.
void expectThreads(const std::string &name, size_t count);
// A line of the `status` file in a thread's folder, without its name.
std::string statusOf(const std::filesystem::path &thread, const std::string &field);

// Sets a soft limit, and returns the one before.
rlim_t setLimit(int resource, rlim_t limit);
// Does what RLIMIT_NPROC would, which does not bind root: refuses a thread while `count` exist.
void limitThreads(int count);

} // namespace mlc::test

#endif // MLC_TESTS_RUNTIME_GUEST_HOST_H
