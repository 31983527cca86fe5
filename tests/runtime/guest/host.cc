#include "tests/runtime/guest/host.h"

#include <catch2/catch_test_macros.hpp>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <dlfcn.h>
#include <fstream>
#include <iostream>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace fs = std::filesystem;

namespace mlc::test {
namespace {

// Only a hang takes this long.
constexpr unsigned patienceSeconds = 120;

std::atomic<int> mostThreads = 0;

[[noreturn]] void play(const std::function<void()> &host) {
  // Catch2 has its own handlers, and its own buffers for these streams, which `exit` destroys.
  for (std::ostream *stream : {&std::cout, &std::cerr, &std::clog})
    stream->rdbuf(nullptr);
  for (int number : {SIGSEGV, SIGABRT, SIGILL, SIGFPE, SIGINT, SIGTERM})
    std::signal(number, SIG_DFL);
  setLimit(RLIMIT_CORE, 0);
  alarm(patienceSeconds);
  try {
    host();
  } catch (const std::exception &error) {
    std::puts(error.what());
  }
  std::exit(0);
}

} // namespace

void expect(bool holds, const char *text, int line) {
  if (!holds)
    throw std::runtime_error("line " + std::to_string(line) + " expected " + text);
}

std::string runHost(const std::function<void()> &host) {
  std::array<int, 2> ends{};
  EXPECT(pipe(ends.data()) == 0);
  std::fflush(nullptr);
  pid_t child = fork();
  if (child == 0) {
    dup2(ends[1], STDOUT_FILENO);
    dup2(ends[1], STDERR_FILENO);
    play(host);
  }
  close(ends[1]);
  std::string report;
  for (char byte = 0; read(ends[0], &byte, 1) == 1;)
    report += byte;
  close(ends[0]);
  int status = 0;
  EXPECT(waitpid(child, &status, 0) == child);
  if (WIFSIGNALED(status))
    return report + "SIG" + sigabbrev_np(WTERMSIG(status));
  return status == 0 ? report : report + "exit status " + std::to_string(WEXITSTATUS(status));
}

void checkHost(const std::function<void()> &host) {
  std::string report = runHost(host);
  CAPTURE(report);
  CHECK(report.empty());
}

void expectInChild(const std::function<void()> &child) {
  if (std::string report = runHost(child); !report.empty())
    throw std::runtime_error("in a child: " + report);
}

std::string statusOf(const fs::path &thread, const std::string &field) {
  std::ifstream status(thread / "status");
  for (std::string line; std::getline(status, line);)
    if (line.starts_with(field + ":\t"))
      return line.substr(field.size() + 2);
  return "";
}

std::vector<fs::path> findThreads(const std::string &name) {
  std::vector<fs::path> found;
  for (const fs::directory_entry &thread : fs::directory_iterator("/proc/self/task"))
    if (statusOf(thread, "Name") == name)
      found.push_back(thread);
  return found;
}

void expectThreads(const std::string &name, size_t count) {
  for (int look = 0; look < 1000 && findThreads(name).size() != count; ++look)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT(findThreads(name).size() == count);
}

rlim_t setLimit(int resource, rlim_t limit) {
  rlimit limits{};
  getrlimit(resource, &limits);
  std::swap(limits.rlim_cur, limit);
  EXPECT(setrlimit(resource, &limits) == 0);
  return limit;
}

void limitThreads(int count) { mostThreads = count; }

} // namespace mlc::test

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved.
extern "C" int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                              void *(*run)(void *), void *argument) {
  using namespace mlc::test;
  if (mostThreads > 0 && std::stoi(statusOf("/proc/self", "Threads")) >= mostThreads)
    return EAGAIN;
  auto *create = reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  return create(thread, attributes, run, argument);
}
