#include "io/error.h"
#include "tasks/tokenizer/subwords.h"
#include "tasks/tokenizer/unicode.h"
#include "llvm/ADT/DenseMap.h"

#include <queue>

using namespace llvm;

namespace mlc::tasks {
namespace {

constexpr int32_t none = -1;

struct Merge {
  int32_t rank;
  int32_t result;
};

using Merges = DenseMap<std::pair<int64_t, int64_t>, Merge>;

// A link of the word's list. One that was merged into its left neighbour has no id.
struct Symbol {
  int32_t id;
  int32_t previous;
  int32_t next;
};

struct BytePairs {
  const Vocabulary &vocabulary;
  Merges merges;
  std::string prefix;
  std::string suffix;
  int32_t unknown;
  bool fuseUnknown;
  bool byteFallback;
  bool ignoreMerges;

  std::vector<Symbol> spell(StringRef word) const {
    std::vector<Symbol> symbols;
    auto add = [&](int32_t id) {
      auto index = static_cast<int32_t>(symbols.size());
      symbols.push_back({id, index - 1, index + 1});
    };
    bool owesUnknown = false;
    auto settle = [&] {
      if (std::exchange(owesUnknown, false))
        add(unknown);
    };
    for (StringRef rest = word; !rest.empty();) {
      StringRef character = firstCharacter(rest);
      std::string token = (rest.size() < word.size() ? prefix : "") + character.str();
      rest = rest.drop_front(character.size());
      token += rest.empty() ? suffix : "";
      if (auto entry = vocabulary.find(token); entry != vocabulary.end()) {
        settle();
        add(entry->second);
      } else if (auto bytes = spellBytes(byteFallback ? token : "", vocabulary); !bytes.empty()) {
        // Hugging Face puts these ahead of an unknown token that is owed.
        for_each(bytes, add);
      } else {
        if (!fuseUnknown)
          settle();
        owesUnknown = unknown != none;
      }
    }
    settle();
    if (!symbols.empty())
      symbols.back().next = none;
    return symbols;
  }

  // Applies the merge of lowest rank, leftmost first, until none is left.
  void operator()(StringRef word, std::vector<int64_t> &ids) const {
    if (ignoreMerges && vocabulary.contains(word)) {
      ids.push_back(vocabulary.at(word));
      return;
    }
    std::vector<Symbol> symbols = spell(word);
    auto mergeAt = [&](int32_t left) -> const Merge * {
      if (left == none || symbols[left].next == none)
        return nullptr;
      auto entry = merges.find({symbols[left].id, symbols[symbols[left].next].id});
      return entry == merges.end() ? nullptr : &entry->second;
    };
    using Candidate = std::pair<int32_t, int32_t>;
    std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
    auto offer = [&](int32_t left) {
      if (const Merge *merge = mergeAt(left))
        candidates.emplace(merge->rank, left);
    };
    for (size_t index = 0; index < symbols.size(); ++index)
      offer(static_cast<int32_t>(index));
    while (!candidates.empty()) {
      auto [rank, index] = candidates.top();
      candidates.pop();
      const Merge *merge = mergeAt(index);
      if (!merge || merge->rank != rank)
        continue;
      Symbol &left = symbols[index];
      Symbol &right = symbols[left.next];
      left = {merge->result, left.previous, right.next};
      right.id = none;
      if (left.next != none)
        symbols[left.next].previous = index;
      offer(left.previous);
      offer(index);
    }
    for (const Symbol &symbol : symbols)
      if (symbol.id != none)
        ids.push_back(symbol.id);
  }
};

// Older files write "a b", and newer ones ["a", "b"].
std::pair<StringRef, StringRef> halvesOf(const json::Value &merge) {
  if (const json::Array *pair = merge.getAsArray(); pair && pair->size() == 2)
    return {pair->front().getAsString().value_or(""), pair->back().getAsString().value_or("")};
  return merge.getAsString().value_or("").split(' ');
}

} // namespace

Expected<WordEncoder> createBytePairEncoder(const io::Fields &model, const Vocabulary &vocabulary) {
  if (model["dropout"].getAsNumber().value_or(0) != 0)
    return io::failure("BPE with dropout is not supported");
  auto idOf = [&](StringRef token) {
    auto entry = vocabulary.find(token);
    return entry == vocabulary.end() ? none : entry->second;
  };
  BytePairs encoder{.vocabulary = vocabulary,
                    .merges = Merges(model.list("merges").size()),
                    .prefix = model.text("continuing_subword_prefix").str(),
                    .suffix = model.text("end_of_word_suffix").str(),
                    .unknown = idOf(model.text("unk_token")),
                    .fuseUnknown = model.flag("fuse_unk"),
                    .byteFallback = model.flag("byte_fallback"),
                    .ignoreMerges = model.flag("ignore_merges")};
  for (auto [rank, merge] : enumerate(model.list("merges"))) {
    auto [left, right] = halvesOf(merge);
    std::pair halves(idOf(left), idOf(right));
    int32_t result = idOf((left + right.substr(encoder.prefix.size())).str());
    if (halves.first == none || halves.second == none || result == none)
      return io::failure("the merge '{0} {1}' is not in the vocabulary", left, right);
    encoder.merges[halves] = {static_cast<int32_t>(rank), result};
  }
  return encoder;
}

} // namespace mlc::tasks
