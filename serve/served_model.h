// A model under its name, with a lane for each thing that it can do.
#ifndef MLC_SERVE_SERVED_MODEL_H
#define MLC_SERVE_SERVED_MODEL_H

#include "serve/engine/encoding.h"
#include "serve/engine/generation.h"
#include "serve/engine/speech.h"
#include "serve/engine/tensors.h"
#include "serve/settings.h"

namespace mlc::serve {

struct ServedModel {
  // `path` is a local one. The model is loaded for the first of these that it suits: transcribing,
  // generating, encoding, and plain calls. An encoder takes plain calls too.
  static llvm::Expected<std::unique_ptr<ServedModel>> load(std::string name,
                                                           const std::string &path,
                                                           const MlcOptions *options,
                                                           const Settings &settings);

  bool chats() const { return generation && mlcTokenizerHasChatTemplate(tokenizer.get()); }

  std::string name;
  // In seconds since 1970.
  int64_t loadedAt = 0;
  // If it takes only plain calls, why.
  std::vector<std::string> remarks;

  std::unique_ptr<SpeechLane> speech;

  std::unique_ptr<GenerationLane> generation;
  Owned<MlcTokenizer> tokenizer;
  // Of the model, or the server's if that is less.
  int64_t contextLength = 0;
  // Then a prompt has a context of its own.
  bool hasEncoder = false;

  std::unique_ptr<EncodingLane> encoding;
  bool embeds = false, reranks = false;
  // Of an embedding, or 0 if the model leaves that open.
  int64_t dimensions = 0;

  std::unique_ptr<TensorLane> tensors;

  std::atomic<int64_t> unfinishedRequests = 0;
  // For the metrics.
  std::atomic<int64_t> promptTokens = 0, cachedTokens = 0, generatedTokens = 0;
};

} // namespace mlc::serve

#endif // MLC_SERVE_SERVED_MODEL_H
