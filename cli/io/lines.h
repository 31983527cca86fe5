// A text file of any size, a line at a time.
#ifndef MLC_CLI_IO_LINES_H
#define MLC_CLI_IO_LINES_H

#include "llvm/Support/Error.h"

#include <cstdio>
#include <optional>
#include <string>

namespace mlc::io {

// Takes UTF-8, or UTF-16 with a byte order mark. LF, CRLF and CR each end a line.
class LineReader {
public:
  // "-" is standard input.
  static llvm::Expected<LineReader> open(llvm::StringRef path, size_t maxLineBytes);

  // In UTF-8, without its end. Nothing after the last line. It never waits for more than that line.
  llvm::Expected<std::optional<std::string>> next();

  // "FILE:LINE", counted from 1.
  std::string describeLine(int64_t line) const;

private:
  enum class Encoding : uint8_t { Unknown, Utf8, Utf16Little, Utf16Big };

  int takeByte();
  int takeUnit();
  void readMark();

  std::unique_ptr<FILE, int (*)(FILE *)> file{nullptr, nullptr};
  std::string name;
  size_t maxLineBytes = 0;
  Encoding encoding = Encoding::Unknown;
  // Read in search of a mark, but none.
  std::string ahead;
  bool afterReturn = false;
  int64_t linesRead = 0;
};

} // namespace mlc::io

#endif // MLC_CLI_IO_LINES_H
