// How sentence-transformers makes one vector of a text, as the files of its folder say.
#ifndef MLC_TASKS_ENCODING_POOLING_H
#define MLC_TASKS_ENCODING_POOLING_H

#include "tasks/models/folder.h"

namespace mlc::tasks {

enum class PoolingMode : uint8_t { First, Greatest, Mean, SumOverRoot, WeightedMean, Last };

struct Pooling {
  static llvm::Expected<Pooling> read(const Folder &folder);

  // `tokens` has `width` numbers for each token. The vectors of all modes are joined.
  std::vector<float> apply(llvm::ArrayRef<float> tokens, int64_t width) const;

  std::vector<PoolingMode> modes = {PoolingMode::Mean};
  // Why the folder needs a model that pools for itself, or empty.
  std::string whyUnusable;
  // These three are for what goes into the model.
  int64_t maxTokens = unlimited;
  bool lowercases = false;
  std::string prompt;
};

// Scales a vector to length 1, unless it is 0.
void normalize(llvm::MutableArrayRef<float> vector);

} // namespace mlc::tasks

#endif // MLC_TASKS_ENCODING_POOLING_H
