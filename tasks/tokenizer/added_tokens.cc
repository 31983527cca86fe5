#include "tasks/tokenizer/added_tokens.h"

#include "tasks/tokenizer/unicode.h"

using namespace llvm;

namespace mlc::tasks {
namespace {

StringRef lastCharacter(StringRef text) {
  size_t size = 1;
  while (size < text.size() && isContinuation(text[text.size() - size]))
    ++size;
  return text.take_back(size);
}

bool is(const Pattern &kind, StringRef character) {
  return !character.empty() && cantFail(kind.cut(character)).front().matches;
}

bool isSpace(StringRef character) {
  static const Pattern space = cantFail(Pattern::compile(R"(\s)"));
  return is(space, character);
}

bool isWord(StringRef character) {
  static const Pattern word = cantFail(Pattern::compile(("[" + wordCharacters + "]").str()));
  return is(word, character);
}

} // namespace

void AddedTokens::add(AddedToken token) {
  if (!token.content.empty())
    byFirstByte[static_cast<uint8_t>(token.content.front())].push_back(std::move(token));
}

const AddedToken *AddedTokens::longestAt(StringRef text) const {
  const AddedToken *longest = nullptr;
  for (const AddedToken &token : byFirstByte[static_cast<uint8_t>(text.front())])
    if (text.starts_with(token.content) &&
        (!longest || token.content.size() > longest->content.size()))
      longest = &token;
  return longest;
}

Error AddedTokens::encode(StringRef text, std::vector<int64_t> &ids,
                          function_ref<Error(StringRef)> between) const {
  size_t done = 0;
  for (size_t start = 0; start < text.size();) {
    const AddedToken *token = longestAt(text.substr(start));
    size_t end = start + (token ? token->content.size() : 1);
    if (token && !(token->singleWord && (isWord(lastCharacter(text.take_front(start))) ||
                                         isWord(firstCharacter(text.substr(end)))))) {
      StringRef before = text.slice(done, start);
      while (token->stripsLeft && isSpace(lastCharacter(before)))
        before = before.drop_back(lastCharacter(before).size());
      done = end;
      while (token->stripsRight && isSpace(firstCharacter(text.substr(done))))
        done += firstCharacter(text.substr(done)).size();
      if (Error error = between(before))
        return error;
      ids.push_back(token->id);
    }
    start = end;
  }
  return between(text.substr(done));
}

} // namespace mlc::tasks
