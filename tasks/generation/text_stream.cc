#include "tasks/generation/text_stream.h"

#include "tasks/tokenizer/unicode.h"
#include "llvm/Support/ConvertUTF.h"

using namespace llvm;

namespace mlc::tasks {
namespace {

size_t countWholeBytes(StringRef text) {
  size_t last = text.size();
  while (last > 0 && isContinuation(text[last - 1]))
    --last;
  bool isPartial = last > 0 && last - 1 + getNumBytesForUTF8(text[last - 1]) > text.size();
  return isPartial ? last - 1 : text.size();
}

// Where the longest end of `text` begins that `pattern` starts with.
size_t findUnfinished(StringRef text, StringRef pattern) {
  size_t start = text.size() - std::min(text.size(), pattern.size());
  while (!pattern.starts_with(text.substr(start)))
    ++start;
  return start;
}

// Cutting at the result splits no stray space, whatever follows.
size_t findSettled(StringRef text) {
  for (;;) {
    size_t end = text.size();
    for (auto [stray, left] : straySpaces())
      end = std::min(end, findUnfinished(text, stray));
    if (end == text.size())
      return end;
    text = text.take_front(end);
  }
}

std::string takeFront(std::string &text, size_t size) {
  std::string front = text.substr(0, size);
  text.erase(0, size);
  return front;
}

} // namespace

TextStream::TextStream(const Tokenizer &tokenizer, Settings settings)
    : tokenizer(tokenizer), settings(std::move(settings)), started(this->settings.continues) {}

Error TextStream::add(int64_t id) {
  Expected<std::string> bytes = tokenizer.decode(id, /*isFirst=*/!started);
  if (!bytes)
    return bytes.takeError();
  started |= !tokenizer.isSilent(id);
  raw += *bytes;
  return Error::success();
}

std::string TextStream::take(bool isLast) {
  if (stopped)
    return "";
  size_t ready = isLast ? raw.size() : countWholeBytes(raw);
  if (settings.removesStraySpaces && !isLast)
    ready = findSettled(StringRef(raw).take_front(ready));
  std::string text = takeFront(raw, ready);
  if (settings.removesStraySpaces)
    removeStraySpaces(text);
  clean += json::isUTF8(text) ? text : json::fixUTF8(text);

  size_t stop = std::string::npos, settled = clean.size();
  for (const std::string &pattern : settings.stops) {
    stop = std::min(stop, clean.find(pattern));
    settled = std::min(settled, findUnfinished(clean, pattern));
  }
  stopped = stop != std::string::npos;
  return takeFront(clean, stopped ? stop : isLast ? clean.size() : settled);
}

} // namespace mlc::tasks
