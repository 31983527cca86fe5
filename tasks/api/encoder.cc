#include "io/error.h"
#include "tasks/api/boundary.h"
#include "tasks/encoding/text_encoder.h"

using namespace llvm;
using namespace mlc;
using namespace mlc::tasks;

struct MlcEncoder : TextEncoder {};

MlcStatus mlcEncoderLoad(const char *name, const MlcOptions *options, MlcEncoder **encoder) {
  return serveLoaded(name, encoder,
                     [&](const Folder &folder) { return TextEncoder::load(folder, options); });
}

void mlcEncoderFree(MlcEncoder *encoder) { delete encoder; }

void mlcEncoderSetTruncation(MlcEncoder *encoder, bool enabled) {
  if (encoder)
    encoder->truncates = enabled;
}

void mlcEncoderSetProgress(MlcEncoder *encoder, MlcProgress progress, void *user) {
  if (encoder)
    encoder->progress = {progress, user};
}

void mlcEncoderSetCancelled(MlcEncoder *encoder, bool cancelled) {
  if (encoder)
    encoder->setCancelled(cancelled);
}

const MlcModel *mlcEncoderModel(const MlcEncoder *encoder) {
  return encoder ? encoder->getModel() : nullptr;
}

MlcStatus mlcEncoderEmbed(MlcEncoder *encoder, const MlcText *texts, int64_t count,
                          DLTensor **vectors) {
  return serveTensor({encoder, arrayOf(texts, count)}, vectors,
                     [&] { return encoder->run(MLC_JOB_EMBED, "", view(texts, count)); });
}

MlcStatus mlcEncoderRerank(MlcEncoder *encoder, MlcText query, const MlcText *texts, int64_t count,
                           DLTensor **scores) {
  return serveTensor({encoder, arrayOf(texts, count)}, scores,
                     [&] { return encoder->run(MLC_JOB_RERANK, view(query), view(texts, count)); });
}

MlcStatus mlcEncoderClassify(MlcEncoder *encoder, const MlcText *texts, int64_t count,
                             DLTensor **scores) {
  return serveTensor({encoder, arrayOf(texts, count)}, scores,
                     [&] { return encoder->run(MLC_JOB_CLASSIFY, "", view(texts, count)); });
}

const char *mlcEncoderLabel(const MlcEncoder *encoder, int64_t index) {
  return encoder ? encoder->classes.labelOf(index) : nullptr;
}

static Error checkJob(MlcEncoderJob job) {
  return is_contained({MLC_JOB_EMBED, MLC_JOB_RERANK, MLC_JOB_CLASSIFY}, job)
             ? Error::success()
             : io::failure("{0} is not an encoder's job", static_cast<int>(job));
}

MlcStatus mlcEncoderTokenize(const MlcEncoder *encoder, MlcEncoderJob job, MlcText query,
                             MlcText text, DLTensor **tokens) {
  return serveTensor({encoder}, tokens, [&]() -> Expected<io::Tensor> {
    if (Error error = checkJob(job))
      return error;
    return createTokens(encoder->tokenize(job, view(query), view(text)));
  });
}

MlcStatus mlcEncoderRun(MlcEncoder *encoder, MlcEncoderJob job, const DLTensor *const *tokens,
                        int64_t count, DLTensor **rows) {
  return serveTensor({encoder, arrayOf(tokens, count)}, rows, [&]() -> Expected<io::Tensor> {
    if (Error error = checkJob(job))
      return error;
    std::vector<Encoding> texts;
    for (const DLTensor *given : ArrayRef(tokens, count)) {
      if (!given || given->dtype != io::i64Type || given->ndim != 2 || given->shape[0] != 2)
        return blameInput(std::ssize(texts), io::failure("a text's tokens are two rows of i64"));
      Expected<io::Tensor> both = io::Tensor::copyOf(*given);
      if (!both)
        return both.takeError();
      texts.push_back({.ids = both->slice(0).elements<int64_t>().vec(),
                       .types = both->slice(1).elements<int64_t>().vec()});
    }
    return encoder->run(job, texts, /*maxTextsPerCall=*/1);
  });
}
