#include "io/error.h"
#include "tasks/tokenizer/subwords.h"
#include "tasks/tokenizer/unicode.h"

#include <charconv>
#include <cmath>

using namespace llvm;

namespace mlc::tasks {
namespace {

// How much less likely than any token an unknown character is, as in SentencePiece.
constexpr double unknownPenalty = 10;

// Hugging Face's JSON parser reads a score as its digits over a power of ten, which rounds twice.
// The last bit decides between orders of the same tokens, as in a long run of dashes.
double roundAsHuggingFace(double score) {
  char text[32] = {};
  if (std::to_chars(text, text + sizeof text - 1, std::abs(score), std::chars_format::fixed).ec !=
      std::errc())
    return score;
  auto [whole, fraction] = StringRef(text).split('.');
  uint64_t digits = 0;
  if (StringRef((whole + fraction).str()).getAsInteger(10, digits))
    return score;
  return std::copysign(static_cast<double>(digits) / std::pow(10., fraction.size()), score);
}

// The likeliest way to spell a word up to some byte, by its last token.
struct Path {
  double score = 0;
  int32_t id = -1;
  size_t start = 0;
};

// libsentencepiece breaks ties otherwise than Hugging Face, which sums in f64 and keeps the first.
struct Unigram {
  const Vocabulary &vocabulary;
  std::vector<double> scores;
  size_t longestToken = 0;
  int32_t unknown = 0;
  double unknownScore = 0;
  bool byteFallback = false;

  std::vector<Path> search(StringRef word) const {
    std::vector<Path> best(word.size() + 1);
    for (size_t start = 0, next = 0; start < word.size(); start = next) {
      next = start + firstCharacter(word.substr(start)).size();
      auto offer = [&](size_t end, int32_t id, double score) {
        score += best[start].score;
        if (best[end].id < 0 || score > best[end].score)
          best[end] = {score, id, start};
      };
      for (size_t end = next; end <= std::min(word.size(), start + longestToken); ++end)
        if (end == word.size() || !isContinuation(word[end]))
          if (auto entry = vocabulary.find(word.slice(start, end)); entry != vocabulary.end())
            offer(end, entry->second, scores[entry->second]);
      if (!vocabulary.contains(word.slice(start, next)))
        offer(next, unknown, unknownScore);
    }
    return best;
  }

  void operator()(StringRef word, std::vector<int64_t> &ids) const {
    std::vector<Path> best = search(word);
    std::vector<int64_t> backwards;
    for (size_t end = word.size(); end > 0;) {
      auto [score, id, start] = best[end];
      while (id == unknown && start > 0 && best[start].id == unknown)
        start = best[start].start;
      StringRef token = word.slice(start, end);
      bool fallsBack = byteFallback && !vocabulary.contains(token);
      if (auto bytes = spellBytes(fallsBack ? token : "", vocabulary); !bytes.empty())
        append_range(backwards, reverse(bytes));
      else
        backwards.push_back(id);
      end = start;
    }
    append_range(ids, reverse(backwards));
  }
};

} // namespace

Expected<WordEncoder> createUnigramEncoder(const io::Fields &model, const Vocabulary &vocabulary) {
  Unigram encoder{.vocabulary = vocabulary, .byteFallback = model.flag("byte_fallback")};
  for (const json::Value &entry : model.list("vocab")) {
    const json::Array *pair = entry.getAsArray();
    std::optional<double> score =
        pair && pair->size() == 2 ? pair->back().getAsNumber() : std::nullopt;
    if (!score)
      return io::failure("token {0} of the vocabulary has no score", encoder.scores.size());
    encoder.scores.push_back(roundAsHuggingFace(*score));
  }
  std::optional<int64_t> unknown = model.integer("unk_id");
  if (!unknown || *unknown < 0 || *unknown >= std::ssize(encoder.scores))
    return io::failure("the vocabulary lacks its unknown token");
  encoder.unknown = static_cast<int32_t>(*unknown);
  encoder.unknownScore = *min_element(encoder.scores) - unknownPenalty;
  for (StringRef token : vocabulary.keys())
    encoder.longestToken = std::max(encoder.longestToken, token.size());
  return encoder;
}

} // namespace mlc::tasks
