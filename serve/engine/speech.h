// Transcribes one recording at a time, a window in each turn.
#ifndef MLC_SERVE_ENGINE_SPEECH_H
#define MLC_SERVE_ENGINE_SPEECH_H

#include "serve/engine/engine.h"
#include "serve/engine/turnstile.h"

namespace mlc::serve {

struct SpeechJob : Job {
  struct Segment {
    double start, end;
    std::string text;
  };

  Owned<DLTensor> samples;
  // If it is empty, the engine fills it in.
  std::string language;
  bool timestamps = false;

  // The engine sets these.
  bool hasStarted = false;
  std::vector<Segment> segments;
};

class SpeechLane : public Lane {
public:
  using Work = SpeechJob;

  explicit SpeechLane(Owned<MlcTranscriber> transcriber) : transcriber(std::move(transcriber)) {}

  int32_t sampleRate() const { return mlcTranscriberSampleRate(transcriber.get()); }

  // Samples may be far larger than their file, so only the request whose turn it is decodes its
  // own.
  Turnstile turnstile;

private:
  void takeTurn(const Jobs &jobs) override;
  llvm::Error start(SpeechJob &job);
  llvm::Error advance(SpeechJob &job);

  Owned<MlcTranscriber> transcriber;
};

} // namespace mlc::serve

#endif // MLC_SERVE_ENGINE_SPEECH_H
