#include "io/error.h"
#include "tasks/api/boundary.h"
#include "tasks/media/sound.h"
#include "tasks/speech/transcriber.h"

using namespace llvm;
using namespace mlc;
using namespace mlc::tasks;

struct MlcTranscriber : Transcriber {
  std::optional<Segment> latest;
  MlcSegment shown;
};

static Expected<io::Tensor> toTensor(Expected<std::vector<float>> recording) {
  return recording ? createFloats(std::ssize(*recording), *recording) : recording.takeError();
}

MlcStatus mlcSoundRead(const char *path, int32_t rate, DLTensor **samples) {
  return serveTensor({path}, samples, [&] { return toTensor(readRecording(path, rate)); });
}

MlcStatus mlcSoundDecode(const void *bytes, size_t size, int32_t rate, int64_t maxSamples,
                         DLTensor **samples) {
  return serveTensor({arrayOf(bytes, size > 0)}, samples, [&] {
    return toTensor(decodeRecording({static_cast<const char *>(bytes), size}, rate,
                                    maxSamples < 0 ? unlimited : maxSamples));
  });
}

MlcStatus mlcTranscriberLoad(const char *name, const MlcOptions *options,
                             MlcTranscriber **transcriber) {
  return serveLoaded(name, transcriber,
                     [&](const Folder &folder) { return Transcriber::load(folder, options); });
}

void mlcTranscriberFree(MlcTranscriber *transcriber) { delete transcriber; }

void mlcTranscriberSetCancelled(MlcTranscriber *transcriber, bool cancelled) {
  if (transcriber)
    transcriber->setCancelled(cancelled);
}

int32_t mlcTranscriberSampleRate(const MlcTranscriber *transcriber) {
  return transcriber ? static_cast<int32_t>(transcriber->sampleRate()) : 0;
}

MlcStatus mlcTranscriberStart(MlcTranscriber *transcriber, const float *samples, int64_t count,
                              const char *language, bool timestamps) {
  return serve({transcriber, arrayOf(samples, count)},
               [&] { return transcriber->start(ArrayRef(samples, count), language, timestamps); });
}

MlcStatus mlcTranscriberNext(MlcTranscriber *transcriber, const MlcSegment **segment) {
  return serve({transcriber, segment}, [&]() -> Error {
    *segment = nullptr;
    if (Error error = transcriber->next().moveInto(transcriber->latest))
      return error;
    if (const std::optional<Segment> &latest = transcriber->latest) {
      transcriber->shown = {
          latest->start, latest->end, {latest->text.c_str(), latest->text.size()}};
      *segment = &transcriber->shown;
    }
    return Error::success();
  });
}

MlcStatus mlcTranscriberAdvance(MlcTranscriber *transcriber, bool *isReady) {
  return serve({transcriber, isReady}, [&] {
    Error error = transcriber->isReady() ? Error::success() : transcriber->transcribeWindow();
    *isReady = transcriber->isReady();
    return error;
  });
}

const char *mlcTranscriberLanguage(const MlcTranscriber *transcriber) {
  return transcriber ? transcriber->getLanguage().c_str() : "";
}
