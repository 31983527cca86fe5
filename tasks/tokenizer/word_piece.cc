#include "io/error.h"
#include "tasks/tokenizer/subwords.h"
#include "tasks/tokenizer/unicode.h"

using namespace llvm;

namespace mlc::tasks {
namespace {

struct WordPiece {
  const Vocabulary &vocabulary;
  std::string prefix;
  int64_t maxCharacters;
  int32_t unknown;

  // Takes the longest known start of what is left. One failure makes the whole word unknown.
  void operator()(StringRef word, std::vector<int64_t> &ids) const {
    size_t before = ids.size();
    bool known = count_if(word, std::not_fn(isContinuation)) <= maxCharacters;
    for (size_t start = 0; known && start < word.size();) {
      known = false;
      for (size_t end = word.size(); !known && end > start; --end) {
        auto entry = vocabulary.find((start > 0 ? prefix : "") + word.slice(start, end).str());
        if (entry == vocabulary.end())
          continue;
        ids.push_back(entry->second);
        start = end;
        known = true;
      }
    }
    if (!known) {
      ids.resize(before);
      ids.push_back(unknown);
    }
  }
};

} // namespace

Expected<WordEncoder> createWordPieceEncoder(const io::Fields &model,
                                             const Vocabulary &vocabulary) {
  StringRef unknown = model.text("unk_token", "[UNK]");
  if (!vocabulary.contains(unknown))
    return io::failure("the vocabulary lacks its unknown token, '{0}'", unknown);
  return WordPiece{vocabulary, model.text("continuing_subword_prefix", "##").str(),
                   model.integer("max_input_chars_per_word").value_or(100), vocabulary.at(unknown)};
}

} // namespace mlc::tasks
