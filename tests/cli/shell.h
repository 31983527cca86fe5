// Runs commands as a user types them.
#ifndef MLC_TESTS_CLI_SHELL_H
#define MLC_TESTS_CLI_SHELL_H

#include "tests/runtime/api.h"

#include <sys/wait.h>

namespace mlc::test {

struct Outcome {
  int status;
  std::string out;
  std::string err;
};

// A new folder with the test models in it, `mlc` on the path, and $ROOT naming the source tree.
class Shell {
public:
  Shell() {
    namespace fs = std::filesystem;
    for (const char *models : {"tests/cli/data", "tests/library/data", "examples/digits"})
      for (const fs::path &file : fs::directory_iterator(models))
        writeFile(folder / file.filename(), readFile(file));
  }

protected:
  Outcome attempt(const std::string &command) const {
    std::string script =
        "ROOT=$PWD; cd '" + folder.native() +
        "' && export PATH=$ROOT:$PATH XDG_CACHE_HOME=$PWD/cache TMPDIR=$PWD && {\n" + command +
        "\n} >.out 2>.err";
    int status = std::system(
        script.c_str()); // NOLINT(bugprone-command-processor): a user's shell is the point.
    return {WEXITSTATUS(status), readFile(folder / ".out"), readFile(folder / ".err")};
  }

  // Standard output, of a command that must succeed.
  std::string run(const std::string &command) const {
    Outcome outcome = attempt(command);
    CAPTURE(command, outcome.err);
    CHECK(outcome.status == 0);
    return outcome.out;
  }

  void fails(const std::string &command, int status, const std::string &words) const {
    Outcome outcome = attempt(command);
    CAPTURE(command);
    CHECK(outcome.status == status);
    CHECK_THAT(outcome.err, ContainsSubstring(words));
  }

  std::filesystem::path folder = makeFolder();
};

} // namespace mlc::test

#endif // MLC_TESTS_CLI_SHELL_H
