#include "frontend/mlir/source_text.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Unicode.h"

using namespace mlir;

namespace mlc {
namespace {

// In bytes: how much of a line is quoted, and how much of that may lie before the column.
constexpr size_t kQuotedLength = 320;
constexpr size_t kQuotedLead = 200;

// The first position from `i` that is in neither a string nor a comment.
size_t skipToCode(StringRef text, size_t i) {
  while (i < text.size()) {
    if (text[i] == '"') {
      for (++i; i < text.size() && text[i] != '"' && text[i] != '\n'; ++i)
        i += text[i] == '\\' ? 1 : 0;
      ++i;
    } else if (text.substr(i).starts_with("//")) {
      i = text.find('\n', i);
    } else {
      return i;
    }
  }
  return text.size();
}

// Just past the bracket that closes the first `open` from `i`.
size_t skipBrackets(StringRef text, size_t i, char open, char close) {
  for (int depth = 0; i < text.size(); i = skipToCode(text, i + 1)) {
    depth += text[i] == open ? 1 : 0;
    if (text[i] == close && --depth == 0)
      return i + 1;
  }
  return text.size();
}

// Just past the body of the operation that starts at `i`.
size_t skipBody(StringRef text, size_t i) {
  while (i < text.size()) {
    if (text[i] == '{' && !text.take_front(i).rtrim().ends_with("attributes"))
      return skipBrackets(text, i, '{', '}');
    i = skipToCode(text, text[i] == '('   ? skipBrackets(text, i, '(', ')')
                         : text[i] == '{' ? skipBrackets(text, i, '{', '}')
                                          : i + 1);
  }
  return text.size();
}

// The text with spaces for each part that `skip` goes past, if there is one. Lines keep their
// numbers.
std::optional<std::string> blankOut(StringRef text, function_ref<size_t(size_t start)> skip) {
  std::optional<std::string> result;
  for (size_t i = skipToCode(text, 0); i < text.size(); i = skipToCode(text, i + 1)) {
    size_t end = skip(i);
    if (end == i)
      continue;
    if (!result)
      result = text.str();
    std::replace_if(
        result->data() + i, result->data() + end, [](char c) { return c != '\n'; }, ' ');
    i = end - 1;
  }
  return result;
}

// Whether a location that follows an operation or an argument starts at `i`. Elsewhere, as after
// the "=" of an alias, one is a value.
bool startsTrailingLocation(StringRef text, size_t i) {
  if (i == 0 || !text.substr(i).starts_with("loc(") ||
      !StringRef(" \t\n\">)]}").contains(text[i - 1]))
    return false;
  StringRef before = text.take_front(i).rtrim();
  return !before.empty() && !StringRef("=,[(<").contains(before.back());
}

struct Glyph {
  std::string text;
  // What stands under it on the way to the caret.
  std::string padding;
};

// Takes a character, or else a byte, from the front of `bytes`.
Glyph takeGlyph(StringRef &bytes) {
  StringRef unit = bytes.take_front(llvm::getNumBytesForUTF8(bytes.front()));
  int columns = llvm::sys::unicode::columnWidthUTF8(unit);
  if (columns < 0)
    unit = unit.take_front();
  bytes = bytes.drop_front(unit.size());
  if (columns >= 0)
    return {unit.str(), std::string(columns, ' ')};
  if (unit == "\t")
    return {"\t", "\t"};
  return {"\\x" + llvm::toHex(unit, /*LowerCase=*/true), "    "};
}

} // namespace

SourceText::SourceText(StringRef path, StringRef text) : path(path), text(text) {
  for (size_t end = text.find('\n'); end != StringRef::npos; end = text.find('\n', end + 1))
    lineStarts.push_back(end + 1);
}

std::optional<SourceText::Place> SourceText::find(Location location) const {
  auto place = location->findInstanceOf<FileLineColLoc>();
  if (!place || place.getFilename() != path || place.getLine() == 0 ||
      place.getLine() > lineStarts.size())
    return std::nullopt;
  size_t end = place.getLine() < lineStarts.size() ? lineStarts[place.getLine()] - 1 : text.size();
  StringRef line = text.slice(lineStarts[place.getLine() - 1], end);
  line.consume_back("\r");
  return Place{line, std::min<size_t>(std::max(place.getColumn(), 1U) - 1, line.size())};
}

StringRef SourceText::restOfLine(Location location) const {
  std::optional<Place> place = find(location);
  return place ? place->line.substr(place->offset) : "";
}

std::string SourceText::quote(Location location) const {
  std::optional<Place> place = find(location);
  if (!place || place->line.empty())
    return "";
  bool losesStart = place->line.size() > kQuotedLength && place->offset > kQuotedLead;
  StringRef rest = place->line.substr(losesStart ? place->offset - kQuotedLead : 0);
  // Not in the middle of a character.
  for (int i = 0; losesStart && i < 3 && (rest.front() & 0xC0) == 0x80; ++i)
    rest = rest.drop_front();

  std::string line = losesStart ? "..." : "";
  std::string padding(line.size(), ' ');
  for (const char *start = rest.data(); !rest.empty() && rest.data() < start + kQuotedLength;) {
    bool isBeforeColumn = rest.data() < place->line.data() + place->offset;
    Glyph glyph = takeGlyph(rest);
    line += glyph.text;
    if (isBeforeColumn)
      padding += glyph.padding;
  }
  return line + (rest.empty() ? "\n" : "...\n") + padding + '^';
}

std::optional<Location> SourceText::findNesting(MLIRContext *context, int limit) const {
  int depth = 0;
  for (size_t i = skipToCode(text, 0); i < text.size(); i = skipToCode(text, i + 1)) {
    char c = text[i];
    // `<=` compares, in an integer set.
    if (StringRef("([{<").contains(c) && !text.substr(i).starts_with("<=") && ++depth > limit) {
      size_t line = llvm::upper_bound(lineStarts, i) - lineStarts.begin();
      return FileLineColLoc::get(context, path, line, i - lineStarts[line - 1] + 1);
    }
    if (StringRef(")]}>").contains(c) && depth > 0 && (c != '>' || text[i - 1] != '-'))
      --depth;
  }
  return std::nullopt;
}

std::optional<std::string> SourceText::withoutLocations() const {
  if (!text.contains("loc("))
    return std::nullopt;
  return blankOut(text, [&](size_t i) {
    return startsTrailingLocation(text, i) ? skipBrackets(text, i, '(', ')') : i;
  });
}

std::optional<std::string> SourceText::withoutSchedules() const {
  if (!text.contains("transform."))
    return std::nullopt;
  return blankOut(text, [&](size_t i) {
    StringRef rest = text.substr(i);
    bool startsWord = i == 0 || llvm::isSpace(text[i - 1]) || text[i - 1] == '{';
    return startsWord && (rest.starts_with("transform.named_sequence") ||
                          rest.starts_with("transform.sequence"))
               ? skipBody(text, i)
               : i;
  });
}

} // namespace mlc
