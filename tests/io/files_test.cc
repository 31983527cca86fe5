// Writing files in a process that has set up no signal handling.
#include "cli/io/output_file.h"
#include "tests/io/support.h"

#include <csignal>
#include <fcntl.h>
#include <future>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace mlc::testing;

namespace {

// The error, if there is one.
std::string save(const std::string &path, const std::string &text) {
  return llvm::toString(mlc::io::writeFile(path, [&](llvm::raw_ostream &out) {
    out << text;
    return llvm::Error::success();
  }));
}

std::string nameOf(int descriptor) { return "/dev/fd/" + std::to_string(descriptor); }

bool isBlocked(int number) {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  return sigismember(&blocked, number) != 0;
}

} // namespace

TEST_CASE("a closed pipe and the limit on a file's size are errors, not signals") {
  std::signal(SIGPIPE, SIG_DFL);
  std::signal(SIGXFSZ, SIG_DFL);
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  close(ends[0]);
  CHECK_THAT(save(nameOf(ends[1]), "text"), ContainsSubstring("Broken pipe"));
  close(ends[1]);

  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  rlimit small{2, usual.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  std::string error = save(scratchPath("limited"), "text");
  setrlimit(RLIMIT_FSIZE, &usual);
  CHECK_THAT(error, ContainsSubstring("File too large"));
  CHECK_FALSE(isBlocked(SIGPIPE));
  CHECK_FALSE(isBlocked(SIGXFSZ));
}

TEST_CASE("a pipe that does not block still takes everything") {
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  REQUIRE(fcntl(ends[1], F_SETFL, O_NONBLOCK) == 0);
  std::future<size_t> received = std::async(std::launch::async, [&] {
    size_t total = 0;
    char block[512];
    for (ssize_t count = 0; (count = read(ends[0], block, sizeof block)) > 0;)
      total += count;
    return total;
  });
  CHECK(save(nameOf(ends[1]), std::string(1 << 20, 'x')).empty());
  close(ends[1]);
  CHECK(received.get() == 1 << 20);
  close(ends[0]);
}

TEST_CASE("a file that is replaced keeps its owner and group") {
  std::string path = scratchFile("owned", "earlier");
  if (chown(path.c_str(), 1234, 5678) != 0)
    SKIP("only root can give a file away");
  REQUIRE(chmod(path.c_str(), 0660) == 0);
  CHECK(save(path, "later").empty());
  struct stat status{};
  REQUIRE(stat(path.c_str(), &status) == 0);
  CHECK(contentsOf(path) == "later");
  CHECK(status.st_uid == 1234);
  CHECK(status.st_gid == 5678);
  CHECK((status.st_mode & ALLPERMS) == 0660);
}
