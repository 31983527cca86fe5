#include "cli/text_source.h"

#include "tasks/mlc_tasks.h"

using namespace llvm;

namespace mlc::cli {
namespace {

// Enough that most texts find others of their length.
constexpr size_t maxWindowTexts = 4096, maxWindowBytes = size_t{4} << 20;

} // namespace

Expected<TextSource> TextSource::open(const ScoreFlags &flags) {
  if (flags.texts.empty() == flags.textFile.empty())
    return fail("give either --text or --text-file");
  TextSource source;
  source.given = flags.texts;
  if (!flags.textFile.empty())
    if (Error error =
            io::LineReader::open(flags.textFile, MLC_MAX_TEXT_BYTES).moveInto(source.lines))
      return error;
  return source;
}

Expected<std::vector<std::string>> TextSource::nextWindow() {
  std::vector<std::string> texts = std::exchange(given, {});
  for (size_t bytes = 0; lines && texts.size() < maxWindowTexts && bytes < maxWindowBytes;) {
    std::optional<std::string> line;
    if (Error error = lines->next().moveInto(line))
      return error;
    if (!line)
      break;
    bytes += texts.emplace_back(std::move(*line)).size();
  }
  before = std::exchange(taken, taken + std::ssize(texts));
  return texts;
}

std::string TextSource::describe(int64_t index) const {
  return lines ? lines->describeLine(before + index + 1) : "text " + std::to_string(index + 1);
}

} // namespace mlc::cli
