#include "cli/io/print.h"
#include "cli/sparse_io/entries.h"

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringExtras.h"

#include <charconv>

namespace mlc::io {
namespace {

// Steps through the lines that hold anything but a comment.
struct Lines {
  bool next() {
    words.clear();
    while (words.empty() && !rest.empty()) {
      llvm::StringRef line = rest.take_until([](char c) { return c == '\n' || c == '\r'; });
      rest = rest.drop_front(line.size());
      if (!rest.consume_front("\r\n"))
        rest = rest.substr(1);
      ++number;
      llvm::SplitString(line.split('#').first, words);
    }
    return !words.empty();
  }

  llvm::Error error(const llvm::Twine &message) const {
    return llvm::createStringError("line " + llvm::Twine(number) + ": " + message);
  }

  llvm::StringRef rest;
  int64_t number = 0;
  llvm::SmallVector<llvm::StringRef> words;
};

template <typename T>
bool parseNumber(llvm::StringRef word, T &number) {
  word.consume_front("+");
  std::from_chars_result result = std::from_chars(word.begin(), word.end(), number);
  return result.ec == std::errc() && result.ptr == word.end();
}

// A header is a line "RANK COUNT" and a line of RANK sizes. The entries of a plain file all have
// the same number of words, which a header and the entries after it never do.
bool startsWithHeader(Lines lines) {
  size_t rank = 0;
  if (!lines.next() || lines.words.size() != 2 || !parseNumber(lines.words[0], rank))
    return false;
  bool empty = lines.words[1] == "0";
  if (!lines.next() || lines.words.size() != rank)
    return false;
  return rank != 2 || (lines.next() ? lines.words.size() == 3 : empty);
}

llvm::Error readHeader(Lines &lines, int64_t &count, std::vector<int64_t> &shape) {
  lines.next();
  if (!parseNumber(lines.words[1], count) || count < 0)
    return lines.error("expected the number of entries");
  lines.next();
  for (llvm::StringRef word : lines.words)
    if (!parseNumber(word, shape.emplace_back()) || shape.back() < 0)
      return lines.error("expected the size of each dimension");
  return llvm::Error::success();
}

llvm::Error readIndices(const Lines &lines, Entries &entries) {
  if (lines.words.size() != entries.shape.size() + 1)
    return lines.error("expected " + llvm::Twine(entries.shape.size()) + " indices and a value");
  for (auto [word, size] : llvm::zip(lines.words, entries.shape)) {
    int64_t index = 0;
    if (!parseNumber(word, index))
      return lines.error("'" + printable(word) + "' is not an index");
    if (index < 1)
      return lines.error("index " + word + " is out of range: indices start at 1");
    if (entries.shapeIsLeast)
      size = std::max(size, index);
    if (index > size)
      return lines.error("index " + word + " is out of range for size " + llvm::Twine(size));
    entries.coordinates.push_back(index - 1);
  }
  return llvm::Error::success();
}

} // namespace

llvm::Expected<Entries> parseFrostt(llvm::StringRef text) {
  Lines lines{.rest = text};
  Entries entries{.shapeIsLeast = !startsWithHeader(lines)};
  int64_t count = 0;
  if (!entries.shapeIsLeast)
    if (llvm::Error error = readHeader(lines, count, entries.shape))
      return error;

  // Integers are kept as such for as long as all values are, since a double would round some.
  std::vector<double> reals;
  std::vector<int64_t> integers;
  while (lines.next()) {
    if (entries.shape.empty())
      entries.shape.resize(std::max<size_t>(lines.words.size() - 1, 1));
    if (!entries.shapeIsLeast && std::ssize(reals) == count)
      return lines.error("more entries than the " + llvm::Twine(count) + " in the header");
    if (llvm::Error error = readIndices(lines, entries))
      return error;
    int64_t integer = 0;
    if (integers.size() == reals.size() && parseNumber(lines.words.back(), integer))
      integers.push_back(integer);
    if (!parseNumber(lines.words.back(), reals.emplace_back()))
      return lines.error("'" + printable(lines.words.back()) + "' is not a number");
  }
  if (entries.shape.empty())
    return llvm::createStringError("the file has neither entries nor a header");
  if (std::ssize(reals) < count)
    return lines.error("the file ends after " + llvm::Twine(reals.size()) + " of its " +
                       llvm::Twine(count) + " entries");
  llvm::Expected<Tensor> values =
      integers.size() == reals.size() ? tensorOf(i64Type, integers) : tensorOf(f64Type, reals);
  if (llvm::Error error = std::move(values).moveInto(entries.values))
    return error;
  return entries;
}

llvm::Error writeFrostt(llvm::raw_ostream &out, const Entries &entries) {
  if (entries.shape.empty() || entries.values.type().code == kDLComplex)
    return llvm::createStringError("a .tns file cannot hold " +
                                   describe(entries.shape, entries.values.type()));
  out << "# extended FROSTT format\n"
      << entries.shape.size() << ' ' << entries.values.elementCount() << '\n';
  llvm::interleave(entries.shape, out, " ");
  out << '\n';
  const int64_t *coordinate = entries.coordinates.data();
  for (int64_t i = 0; i < entries.values.elementCount(); ++i) {
    for (size_t dim = 0; dim < entries.shape.size(); ++dim)
      out << *coordinate++ + 1 << ' ';
    writeValue(out, entries.values, i);
  }
  return llvm::Error::success();
}

} // namespace mlc::io
