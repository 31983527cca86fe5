// A model that reads whole texts, such as BERT: for embedding, reranking and classifying.
#ifndef MLC_TASKS_ENCODING_TEXT_ENCODER_H
#define MLC_TASKS_ENCODING_TEXT_ENCODER_H

#include "tasks/encoding/batches.h"
#include "tasks/encoding/classes.h"
#include "tasks/encoding/pooling.h"
#include "tasks/models/calls.h"
#include "tasks/models/text_setup.h"
#include "tasks/support/progress.h"

namespace mlc::tasks {

class TextEncoder {
public:
  static llvm::Expected<TextEncoder> load(const Folder &folder, const MlcOptions *options);

  // Any number of threads may call this. Only reranking reads `query`.
  llvm::Expected<Encoding> tokenize(MlcEncoderJob job, llvm::StringRef query,
                                    llvm::StringRef text) const;
  // Each gives a row for each text.
  llvm::Expected<io::Tensor> run(MlcEncoderJob job, llvm::ArrayRef<Encoding> texts,
                                 int64_t maxTextsPerCall);
  llvm::Expected<io::Tensor> run(MlcEncoderJob job, llvm::StringRef query,
                                 llvm::ArrayRef<llvm::StringRef> texts);

  void setCancelled(bool cancelled) const;
  const MlcModel *getModel() const { return model.get(); }

  bool truncates = false;
  Progress progress;
  Classes classes;

private:
  llvm::Expected<Encoding> encode(llvm::ArrayRef<llvm::StringRef> parts, int64_t maxTokens) const;
  llvm::Expected<int32_t> findResultFor(MlcEncoderJob job) const;
  llvm::Expected<int32_t> findLogits() const;
  llvm::Expected<int32_t> findEmbedding() const;
  llvm::Error prepare(Caller &caller, const Call &call, llvm::ArrayRef<Encoding> texts) const;
  llvm::Expected<std::vector<float>> makeRow(MlcEncoderJob job, Caller &caller, int32_t result,
                                             size_t place, int64_t length) const;

  std::shared_ptr<const TextSetup> setup;
  Pooling pooling;
  Model model;
  // One for each call of a batch.
  std::vector<Caller> callers;
  // Of input_ids, and negative where the model leaves them open.
  int64_t fixedRows = -1, fixedLength = -1;
};

} // namespace mlc::tasks

#endif // MLC_TASKS_ENCODING_TEXT_ENCODER_H
