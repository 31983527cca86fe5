// Transcribes one recording at a time, a segment in each turn.
#ifndef MLC_SERVE_ENGINE_SPEECH_H
#define MLC_SERVE_ENGINE_SPEECH_H

#include "serve/engine/engine.h"

namespace mlc::serve {

struct SpeechJob : Job {
  struct Segment {
    double start, end;
    std::string text;
  };

  // A file's bytes. It is decoded only in its turn, since samples may be far larger.
  std::string recording;
  // If it is empty, the engine fills it in.
  std::string language;
  bool timestamps = false;

  // The engine sets these.
  bool hasStarted = false;
  double seconds = 0;
  std::vector<Segment> segments;
};

class SpeechLane : public Lane {
public:
  using Work = SpeechJob;

  explicit SpeechLane(Owned<MlcTranscriber> transcriber) : transcriber(std::move(transcriber)) {}

private:
  void takeTurn(const Jobs &jobs) override;
  llvm::Error start(SpeechJob &job);
  llvm::Error advance(SpeechJob &job);

  Owned<MlcTranscriber> transcriber;
};

} // namespace mlc::serve

#endif // MLC_SERVE_ENGINE_SPEECH_H
