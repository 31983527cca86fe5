#include "serve/engine/speech.h"

using namespace llvm;

namespace mlc::serve {

Error SpeechLane::start(SpeechJob &job) {
  job.hasStarted = true;
  return checkTask(mlcTranscriberStart(
      transcriber.get(), static_cast<const float *>(job.samples->data), job.samples->shape[0],
      job.language.empty() ? nullptr : job.language.c_str(), job.timestamps));
}

Error SpeechLane::advance(SpeechJob &job) {
  bool isReady = false;
  if (Error error = checkTask(mlcTranscriberAdvance(transcriber.get(), &isReady));
      error || !isReady)
    return error;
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
