// The texts of --text or --text-file, some thousands at a time.
#ifndef MLC_CLI_TEXT_SOURCE_H
#define MLC_CLI_TEXT_SOURCE_H

#include "cli/io/lines.h"
#include "cli/task_commands.h"

namespace mlc::cli {

class TextSource {
public:
  static llvm::Expected<TextSource> open(const ScoreFlags &flags);

  // Empty after the last.
  llvm::Expected<std::vector<std::string>> nextWindow();
  // How many texts came before the latest window.
  int64_t countBefore() const { return before; }
  // Where a text of that window came from.
  std::string describe(int64_t index) const;

private:
  std::vector<std::string> given;
  std::optional<io::LineReader> lines;
  int64_t before = 0, taken = 0;
};

} // namespace mlc::cli

#endif // MLC_CLI_TEXT_SOURCE_H
