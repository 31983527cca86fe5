// A language model with Optimum's signature, and the encoder that it may read from.
#ifndef MLC_TASKS_GENERATION_DECODER_MODEL_H
#define MLC_TASKS_GENERATION_DECODER_MODEL_H

#include "tasks/models/calls.h"
#include "tasks/models/folder.h"

namespace mlc::tasks {

// Any number of threads may use it, each through a Decoder.
struct DecoderModel {
  static llvm::Expected<std::shared_ptr<const DecoderModel>> load(const ModelFiles &files,
                                                                  const MlcOptions *options);

  // Negative if the model does not say.
  int64_t vocabularySize() const;

  // Its cache of the tokens so far is a session's state.
  Model main;
  // These two may be null. They are as in ModelFiles.
  Model first;
  Model encoder;
  // Whether `main` has a branch for the first call, and one that uses the cache.
  bool isMerged = false;
};

inline constexpr llvm::StringLiteral pastPrefix = "past_key_values.", presentPrefix = "present.";

// Whether an input is keys or values of the encoder's result, which the first call computes.
bool isEncoderCache(llvm::StringRef input);

} // namespace mlc::tasks

#endif // MLC_TASKS_GENERATION_DECODER_MODEL_H
