#include "cli/io/lines.h"

#include "io/error.h"
#include "io/files.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/JSON.h"

using namespace llvm;

namespace mlc::io {

Expected<LineReader> LineReader::open(StringRef path, size_t maxLineBytes) {
  LineReader reader;
  reader.maxLineBytes = maxLineBytes;
  reader.name = path == "-" ? "standard input" : path;
  if (path == "-")
    reader.file = {stdin, [](FILE *) { return 0; }};
  else
    reader.file = {std::fopen(expandTilde(path).c_str(), "rbe"), std::fclose};
  if (!reader.file)
    return failure("cannot read {0}: {1}", path, errnoAsErrorCode().message());
  return reader;
}

std::string LineReader::describeLine(int64_t line) const {
  return name + ":" + std::to_string(line);
}

void LineReader::readMark() {
  constexpr std::pair<StringLiteral, Encoding> marks[] = {{"\xEF\xBB\xBF", Encoding::Utf8},
                                                          {"\xFF\xFE", Encoding::Utf16Little},
                                                          {"\xFE\xFF", Encoding::Utf16Big}};
  encoding = Encoding::Utf8;
  for (int byte = 0; (byte = std::getc(file.get())) != EOF;) {
    ahead += static_cast<char>(byte);
    const auto *mark =
        find_if(marks, [&](const auto &row) { return row.first.starts_with(ahead); });
    if (mark == std::end(marks))
      return;
    if (mark->first == ahead) {
      encoding = mark->second;
      return ahead.clear();
    }
  }
}

int LineReader::takeByte() {
  if (ahead.empty())
    return std::getc(file.get());
  auto byte = static_cast<uint8_t>(ahead.front());
  ahead.erase(0, 1);
  return byte;
}

int LineReader::takeUnit() {
  int first = takeByte();
  if (first == EOF || encoding == Encoding::Utf8)
    return first;
  int second = takeByte();
  // Half of a unit is as invalid as half of a pair.
  if (second == EOF)
    return 0xDC00;
  return encoding == Encoding::Utf16Little ? first | second << 8 : first << 8 | second;
}

Expected<std::optional<std::string>> LineReader::next() {
  if (encoding == Encoding::Unknown)
    readMark();
  int unit = takeUnit();
  if (afterReturn && unit == '\n')
    unit = takeUnit();
  bool exists = unit != EOF;
  linesRead += exists;
  std::vector<UTF16> units;
  for (; unit != EOF && unit != '\n' && unit != '\r'; unit = takeUnit()) {
    if (units.size() == maxLineBytes)
      return failure("{0}: the line is longer than {1} bytes", describeLine(linesRead),
                     maxLineBytes);
    units.push_back(unit);
  }
  afterReturn = unit == '\r';
  if (std::ferror(file.get()))
    return failure("cannot read {0}: {1}", name, errnoAsErrorCode().message());
  if (!exists)
    return std::nullopt;
  std::string line;
  if (encoding == Encoding::Utf8)
    line.assign(units.begin(), units.end());
  else if (!convertUTF16ToUTF8String(units, line))
    return failure("{0}: this is not valid UTF-16", describeLine(linesRead));
  if (!json::isUTF8(line) || StringRef(line).contains('\0'))
    return failure("{0}: this is not UTF-8 text; save the file as UTF-8", describeLine(linesRead));
  return line;
}

} // namespace mlc::io
