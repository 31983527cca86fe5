#include "io/error.h"
#include "tasks/api/boundary.h"
#include "tasks/generation/text_stream.h"
#include "tasks/models/calls.h"

using namespace llvm;
using namespace mlc;
using namespace mlc::tasks;

MlcStatus mlcTokenizerLoad(const char *name, MlcTokenizer **tokenizer) {
  return serveLoaded(name, tokenizer, TextSetup::load);
}

void mlcTokenizerFree(MlcTokenizer *tokenizer) { delete tokenizer; }

int64_t mlcTokenizerContextLength(const MlcTokenizer *tokenizer) {
  return tokenizer ? tokenizer->setup->config.contextLength : unlimited;
}

int64_t mlcTokenizerPaddingToken(const MlcTokenizer *tokenizer) {
  return tokenizer ? tokenizer->setup->config.paddingToken : 0;
}

bool mlcTokenizerHasChatTemplate(const MlcTokenizer *tokenizer) {
  return tokenizer && tokenizer->setup->chatTemplate;
}

MlcStatus mlcTokenizerEncode(const MlcTokenizer *tokenizer, const MlcText *texts, int32_t count,
                             int64_t maxTokens, DLTensor **tokens) {
  return serveTensor({tokenizer, texts}, tokens, [&]() -> Expected<io::Tensor> {
    if (count != 1 && count != 2)
      return io::failure("{0} texts are neither one nor a pair", count);
    const TextSetup &setup = *tokenizer->setup;
    return createTokens(setup.tokenizer.encode(
        view(texts, count), {maxTokens < 0 ? unlimited : maxTokens, setup.truncatesStart}));
  });
}

MlcStatus mlcTokenizerEncodeChat(const MlcTokenizer *tokenizer, const MlcMessage *messages,
                                 int64_t count, DLTensor **ids) {
  return serveTensor({tokenizer, arrayOf(messages, count)}, ids, [&]() -> Expected<io::Tensor> {
    std::vector<Message> copies;
    for (const MlcMessage &message : ArrayRef(messages, count))
      copies.push_back({view(message.role).str(), view(message.content).str()});
    Expected<Ids> encoded = tokenizer->setup->encodeChat(copies);
    return encoded ? createIntegers(std::ssize(*encoded), *encoded) : encoded.takeError();
  });
}

MlcStatus mlcTokenizerDecode(const MlcTokenizer *tokenizer, const int64_t *ids, int64_t count,
                             DLTensor **text) {
  return serveTensor({tokenizer, arrayOf(ids, count)}, text, [&]() -> Expected<io::Tensor> {
    TextStream stream(tokenizer->setup->tokenizer, {});
    for (int64_t id : ArrayRef(ids, count))
      if (Error error = stream.add(id))
        return error;
    std::string bytes = stream.take(/*isLast=*/true);
    return io::Tensor::fromBytes(io::ui8Type, std::ssize(bytes), bytes);
  });
}
