// One sequence of a language model: the tokens that it has read, and their cache.
#ifndef MLC_TASKS_GENERATION_DECODER_H
#define MLC_TASKS_GENERATION_DECODER_H

#include "tasks/generation/decoder_model.h"
#include "llvm/ADT/StringMap.h"

namespace mlc::tasks {

class Decoder {
public:
  static llvm::Expected<Decoder> create(std::shared_ptr<const DecoderModel> model);

  // Forgets what it has read, and runs the encoder on token ids or on features.
  llvm::Error encode(const io::Tensor &source);

  // Gives the logits of the token after `ids`, which are valid until the next call. It reads only
  // those that differ from what it has read before, and at least the last.
  llvm::Expected<llvm::ArrayRef<float>> predict(llvm::ArrayRef<int64_t> ids);
  // One of its calls, which reads at most `maxRead` tokens if the model allows that. Once the
  // caller has been called, `finishRead` gives the logits, or none while some of `ids` are left.
  llvm::Expected<Caller &> prepareRead(llvm::ArrayRef<int64_t> ids, size_t maxRead);
  llvm::Expected<llvm::ArrayRef<float>> finishRead(llvm::ArrayRef<int64_t> ids);

  // How many tokens it has read in all.
  int64_t countRead() const { return readInAll; }
  // Those that another prompt could start with.
  llvm::ArrayRef<int64_t> cachedTokens() const;
  llvm::Error copyCache(const Decoder &source);

  llvm::Error reset();
  void setCancelled(bool cancelled) const;
  int32_t threadCount() const;

private:
  llvm::Error keepOnly(size_t count);
  // Older exporters traced the cached half of a decoder with one token, and it is wrong for more.
  bool readsOneByOne() const { return model->isMerged || model->first; }
  Caller &nextCaller() { return tokens.empty() && first.model ? first : main; }
  llvm::Expected<io::Tensor> createInput(const MlcTensorInfo &info,
                                         llvm::ArrayRef<int64_t> ids) const;
  llvm::Error keepCaches(const Caller &from);

  std::shared_ptr<const DecoderModel> model;
  Caller main, first, encoder;
  std::vector<int64_t> tokens;
  // How many more the prepared call reads.
  size_t reading = 0;
  int64_t readInAll = 0;
  // The inputs that come from the encoder, by name. Until the first call, its caches may be stale.
  llvm::StringMap<io::Tensor> context;
};

} // namespace mlc::tasks

#endif // MLC_TASKS_GENERATION_DECODER_H
