#include "cli/crash.h"

#include "cli/failure.h"

#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/TargetParser/Host.h"

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <execinfo.h>
#include <sys/stat.h>
#include <unistd.h>

namespace mlc::cli {
namespace {

// Made in advance, since a crash may leave the allocator unusable.
std::string reproducerPath;
std::string reproducerText;

void say(int descriptor, std::initializer_list<const char *> parts) {
  for (const char *part : parts)
    std::ignore = write(descriptor, part, std::strlen(part));
}

std::string quote(llvm::StringRef word) {
  std::string quoted = "'";
  for (char c : word)
    quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

void prepareReproducer(llvm::ArrayRef<char *> arguments) {
  llvm::SmallString<128> folder;
  llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/true, folder);
  reproducerPath = (folder + "/mlc-bug-XXXXXX.sh").str();
  std::ignore = llvm::sys::fs::current_path(folder);
  reproducerText = (llvm::Twine("#!/bin/sh\n# mlc ") + mlcVersion() + " on " +
                    llvm::sys::getHostCPUName() + "\ncd " + quote(folder) + " && exec " +
                    quote(llvm::sys::fs::getMainExecutable(arguments.front(), nullptr)))
                       .str();
  for (const char *argument : arguments.drop_front())
    reproducerText += " " + quote(argument);
  reproducerText += "\nexit\n\nThe stack was:\n";
}

[[noreturn]] void failOnMemory() {
  say(STDERR_FILENO, {"mlc: out of memory\n"});
  _exit(static_cast<int>(Exit::RunFailed));
}

} // namespace

void reportBug(const char *what) {
  // Several threads may crash in the same kernel.
  static std::atomic_flag reporting;
  while (reporting.test_and_set())
    pause();
  say(STDERR_FILENO, {"mlc: ", what, "\nmlc: this is a bug in mlc.\n"});
  int file = mkstemps(reproducerPath.data(), static_cast<int>(std::strlen(".sh")));
  if (file >= 0) {
    fchmod(file, S_IRWXU);
    say(file, {reproducerText.c_str()});
    say(STDERR_FILENO, {"mlc: please report it with the model and this reproducer: ",
                        reproducerPath.c_str(), "\n"});
    // Walking a broken stack can crash or hang, and the exit status must survive that.
    for (int number : {SIGSEGV, SIGBUS, SIGALRM})
      std::signal(number, [](int) { _exit(static_cast<int>(Exit::Bug)); });
    alarm(5);
    std::array<void *, 64> frames{};
    backtrace_symbols_fd(frames.data(), backtrace(frames.data(), frames.size()), file);
  }
  _exit(static_cast<int>(Exit::Bug));
}

void handleCrashes(llvm::ArrayRef<char *> arguments) {
  prepareReproducer(arguments);
  // A stack that has overflowed has no room for the handler.
  static std::array<char, 1 << 16> handlerStack;
  stack_t stack{.ss_sp = handlerStack.data(), .ss_size = handlerStack.size()};
  sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_handler = [](int number) { reportBug(sigdescr_np(number)); };
  action.sa_flags = SA_ONSTACK | SA_NODEFER;
  for (int number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP})
    sigaction(number, &action, nullptr);

  llvm::install_fatal_error_handler([](void *, const char *reason, bool) { reportBug(reason); });
  llvm::install_bad_alloc_error_handler([](void *, const char *, bool) { failOnMemory(); });
  std::set_new_handler(failOnMemory);
}

} // namespace mlc::cli
