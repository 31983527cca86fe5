// The kinds of flag that several commands have.
#ifndef MLC_CLI_FLAGS_H
#define MLC_CLI_FLAGS_H

#include "cli/model.h"
#include "llvm/ADT/StringExtras.h"

#include <CLI/CLI.hpp>

namespace mlc::cli {

// A flag that may be given many times, with one value each time.
CLI::Option *addEach(CLI::App &command, const std::string &name, const std::string &type,
                     const std::string &help, const std::function<void(const std::string &)> &take);
CLI::Option *addList(CLI::App &command, const std::string &name, const std::string &type,
                     const std::string &help, std::vector<std::string> &list);
// An empty name, as an unset shell variable gives, must not pass for no flag at all.
CLI::Option *addFile(CLI::App &command, const std::string &name, const std::string &help,
                     std::string &path);

// CLI11 would read "010" as 8.
template <typename Number>
CLI::Option *addNumber(CLI::App &command, const std::string &name, const std::string &help,
                       Number &number, int64_t least, int64_t most = INT32_MAX) {
  return command.add_option(name, help)
      ->type_name("N")
      ->each([=, &number](const std::string &text) {
        int64_t value = 0;
        if (llvm::StringRef(text).getAsInteger(10, value) || value < least || value > most)
          throw CLI::ValidationError("'" + text + "' is not a whole number from " +
                                     std::to_string(least) + " to " + std::to_string(most));
        number = value;
      });
}

template <typename Real>
CLI::Option *addReal(CLI::App &command, const std::string &name, const std::string &help,
                     Real &number, int least, int most) {
  return command.add_option(name, help)
      ->type_name("X")
      ->each([=, &number](const std::string &text) {
        double value = 0;
        if (!llvm::to_float(text, value) || text.empty() || !(value >= least && value <= most))
          throw CLI::ValidationError("'" + text + "' is not a number from " +
                                     std::to_string(least) + " to " + std::to_string(most));
        number = value;
      });
}

// From "1,2,3".
bool parseIntegers(llvm::StringRef text, std::vector<int64_t> &numbers);

void addCompilationFlags(CLI::App &command, ModelFlags &flags);
// A command whose first argument is a model, with the flags of its compilation.
CLI::App &addModelCommand(CLI::App &app, const std::string &name, const std::string &help,
                          ModelFlags &flags);

// Adds the commands that do a whole job, and gives what runs each, by its name.
std::map<std::string, std::function<llvm::Error()>> addTaskCommands(CLI::App &app,
                                                                    ModelFlags &model);

} // namespace mlc::cli

#endif // MLC_CLI_FLAGS_H
