#include "tasks/tokenizer/unicode.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <vector>

using namespace llvm;

namespace mlc::tasks {
namespace {

int combiningClassOf(int32_t character) {
  return utf8proc_get_property(character)->combining_class;
}

// utf8proc's own is a bubble sort, which takes quadratic time on a run of marks.
void orderMarks(std::vector<int32_t> &characters) {
  for (auto start = characters.begin(); start != characters.end();) {
    start = std::find_if(start, characters.end(), combiningClassOf);
    auto end = std::find_if_not(start, characters.end(), combiningClassOf);
    // Marks of one class keep their order.
    SmallVector<std::tuple<int, ptrdiff_t, int32_t>> marks;
    for (auto mark = start; mark != end; ++mark)
      marks.emplace_back(combiningClassOf(*mark), mark - start, *mark);
    sort(marks);
    transform(marks, start, [](const auto &mark) { return std::get<2>(mark); });
    start = end;
  }
}

} // namespace

std::string toNormalForm(StringRef text, NormalForm form) {
  if (isASCII(text))
    return text.str();
  bool composes = form == NormalForm::C || form == NormalForm::KC;
  bool isCompatible = form == NormalForm::KC || form == NormalForm::KD;
  auto options = static_cast<utf8proc_option_t>(UTF8PROC_STABLE |
                                                (composes ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
                                                (isCompatible ? UTF8PROC_COMPAT : 0));
  std::vector<int32_t> characters;
  while (!text.empty()) {
    int32_t parts[32]; // Unicode promises that 18 are enough.
    utf8proc_ssize_t count =
        utf8proc_decompose_char(takeCharacter(text), parts, std::size(parts), options, nullptr);
    characters.insert(characters.end(), parts, parts + std::max<utf8proc_ssize_t>(count, 0));
  }
  orderMarks(characters);
  characters.resize(utf8proc_normalize_utf32(characters.data(), std::ssize(characters), options));
  std::string result;
  for (int32_t character : characters)
    appendCharacter(result, character);
  return result;
}

std::string toLowercase(StringRef text) {
  std::string result;
  while (!text.empty()) {
    int32_t character = takeCharacter(text);
    appendCharacter(result, utf8proc_tolower(character));
    // The only capital whose lower case is two characters.
    if (character == U'\u0130')
      appendCharacter(result, U'\u0307');
  }
  return result;
}

} // namespace mlc::tasks
