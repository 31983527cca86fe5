// A language model with Optimum's signature, whose KV cache is the session's state.
#ifndef MLC_CLI_TEXT_DECODER_H
#define MLC_CLI_TEXT_DECODER_H

#include "cli/io/tensor.h"
#include "cli/model.h"

namespace mlc::text {

class Decoder {
public:
  static llvm::Expected<Decoder> load(cli::ModelFlags flags);

  // Reads one or more tokens after those that it has read, and gives the logits of the next. They
  // are valid until the next call.
  llvm::Expected<llvm::ArrayRef<float>> read(llvm::ArrayRef<int64_t> ids);
  // Forgets what it has read.
  llvm::Error reset();

  int64_t length() const { return position; }
  // Negative if the model does not say.
  int64_t vocabularySize() const;

private:
  llvm::Error checkSignature();
  llvm::Expected<io::Tensor> createInput(const MlcTensorInfo &info,
                                         llvm::ArrayRef<int64_t> ids) const;
  size_t countTokensPerCall() const;
  llvm::Error call(llvm::ArrayRef<int64_t> ids);

  Model model;
  Session session;
  int32_t logitsIndex = -1;
  // It has a branch for the prompt, and one that uses the cache.
  bool isMerged = false;
  int64_t position = 0;
  io::Tensor logits;
};

} // namespace mlc::text

#endif // MLC_CLI_TEXT_DECODER_H
