#include "serve/engine/speech.h"

#include "serve/settings.h"

using namespace llvm;

namespace mlc::serve {

Error SpeechLane::start(SpeechJob &job) {
  job.hasStarted = true;
  int32_t rate = mlcTranscriberSampleRate(transcriber.get());
  Expected<Owned<DLTensor>> samples = take<DLTensor>([&](DLTensor **out) {
    return mlcSoundDecode(job.recording.data(), job.recording.size(), rate,
                          maxRecordingSeconds * rate, out);
  });
  if (!samples)
    return blame("file", samples.takeError());
  int64_t count = (*samples)->shape[0];
  job.seconds = static_cast<double>(count) / rate;
  return checkTask(
      mlcTranscriberStart(transcriber.get(), static_cast<const float *>((*samples)->data), count,
                          job.language.empty() ? nullptr : job.language.c_str(), job.timestamps));
}

Error SpeechLane::advance(SpeechJob &job) {
  const MlcSegment *segment = nullptr;
  if (Error error = checkTask(mlcTranscriberNext(transcriber.get(), &segment)))
    return error;
  if (segment) {
    job.segments.push_back(
        {segment->start, segment->end, {segment->text.data, segment->text.size}});
  } else {
    job.language = mlcTranscriberLanguage(transcriber.get());
    job.end(Error::success());
  }
  return Error::success();
}

void SpeechLane::takeTurn(const Jobs &jobs) {
  auto &job = static_cast<SpeechJob &>(*jobs.front());
  if (Error error = job.runCancellable(
          [&](bool cancelled) { mlcTranscriberSetCancelled(transcriber.get(), cancelled); },
          [&] { return job.hasStarted ? advance(job) : start(job); }))
    job.end(std::move(error));
}

} // namespace mlc::serve
