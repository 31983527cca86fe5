// A model that reads whole texts, such as BERT: for embedding, reranking and classifying.
#ifndef MLC_TASKS_ENCODING_TEXT_ENCODER_H
#define MLC_TASKS_ENCODING_TEXT_ENCODER_H

#include "tasks/encoding/classes.h"
#include "tasks/encoding/pooling.h"
#include "tasks/models/calls.h"
#include "tasks/models/text_setup.h"
#include "tasks/support/progress.h"

namespace mlc::tasks {

class TextEncoder {
public:
  static llvm::Expected<TextEncoder> load(const Folder &folder, const MlcOptions *options);

  // Each gives a row for each text.
  llvm::Expected<io::Tensor> embed(llvm::ArrayRef<llvm::StringRef> texts);
  llvm::Expected<io::Tensor> rerank(llvm::StringRef query, llvm::ArrayRef<llvm::StringRef> texts);
  llvm::Expected<io::Tensor> classify(llvm::ArrayRef<llvm::StringRef> texts);

  bool truncates = false;
  Progress progress;
  Classes classes;

private:
  // Makes a text's row from its part of a result, whose last axis has `width` numbers.
  using RowMaker = llvm::function_ref<llvm::Expected<std::vector<float>>(
      llvm::ArrayRef<float> values, int64_t width)>;

  llvm::Expected<Encoding> encode(llvm::ArrayRef<llvm::StringRef> parts, int64_t maxTokens) const;
  llvm::Expected<int32_t> findLogits() const;
  llvm::Expected<int32_t> findEmbedding() const;
  llvm::Error call(llvm::ArrayRef<const Encoding *> rows);
  llvm::Expected<io::Tensor> run(size_t count,
                                 llvm::function_ref<llvm::Expected<Encoding>(size_t)> encodeText,
                                 int32_t result, RowMaker makeRow);

  std::shared_ptr<const TextSetup> setup;
  Pooling pooling;
  Model model;
  Caller caller;
  // Of input_ids, and negative where the model leaves them open.
  int64_t fixedRows = -1, fixedLength = -1;
};

} // namespace mlc::tasks

#endif // MLC_TASKS_ENCODING_TEXT_ENCODER_H
