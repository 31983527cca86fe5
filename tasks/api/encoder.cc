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

MlcStatus mlcEncoderEmbed(MlcEncoder *encoder, const MlcText *texts, int64_t count,
                          DLTensor **vectors) {
  return serveTensor({encoder, arrayOf(texts, count)}, vectors,
                     [&] { return encoder->embed(view(texts, count)); });
}

MlcStatus mlcEncoderRerank(MlcEncoder *encoder, MlcText query, const MlcText *texts, int64_t count,
                           DLTensor **scores) {
  return serveTensor({encoder, arrayOf(texts, count)}, scores,
                     [&] { return encoder->rerank(view(query), view(texts, count)); });
}

MlcStatus mlcEncoderClassify(MlcEncoder *encoder, const MlcText *texts, int64_t count,
                             DLTensor **scores) {
  return serveTensor({encoder, arrayOf(texts, count)}, scores,
                     [&] { return encoder->classify(view(texts, count)); });
}

const char *mlcEncoderLabel(const MlcEncoder *encoder, int64_t index) {
  return encoder ? encoder->classes.labelOf(index) : nullptr;
}
