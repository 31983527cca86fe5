// Speech to text with Whisper, a window of the recording at a time.
#ifndef MLC_TASKS_SPEECH_TRANSCRIBER_H
#define MLC_TASKS_SPEECH_TRANSCRIBER_H

#include "tasks/generation/decoder.h"
#include "tasks/generation/rules.h"
#include "tasks/models/text_setup.h"
#include "tasks/speech/log_mel.h"
#include "tasks/speech/timestamps.h"

#include <deque>

namespace mlc::tasks {

struct Segment {
  // In seconds.
  double start, end;
  std::string text;
};

class Transcriber {
public:
  static llvm::Expected<Transcriber> load(const Folder &folder, const MlcOptions *options);

  int64_t sampleRate() const { return sizes.rate; }

  // An empty `language` is detected.
  llvm::Error start(llvm::ArrayRef<float> samples, llvm::StringRef language, bool wantsTimes);
  // Nothing once the recording is used up.
  llvm::Expected<std::optional<Segment>> next();

  // Whether `next` has no need of another window.
  bool isReady() const;
  llvm::Error transcribeWindow();

  void setCancelled(bool cancelled) const {
    logMel.setCancelled(cancelled);
    decoder.setCancelled(cancelled);
  }

  // Of the recording. Empty until it is known.
  const std::string &getLanguage() const { return language; }

private:
  llvm::Error readConfig(const Folder &folder);
  llvm::Expected<std::string> checkLanguage(llvm::StringRef code) const;
  llvm::Error listen(int64_t frames);
  llvm::Expected<Ids> createPrompt();
  llvm::Expected<Ids> decodeWindow();

  std::shared_ptr<const TextSetup> text;
  SpectrogramSizes sizes{};
  Rules rules;
  Timestamps timestamps;
  // These are empty for a model that knows only English.
  std::map<std::string, int64_t> languageTokens;
  Ids taskTokens;
  LogMel logMel;
  Decoder decoder;

  // Of the recording at hand.
  std::vector<float> spectrogram;
  double seconds = 0;
  std::string language;
  bool isTimed = false;
  int64_t nextFrame = 0;
  std::deque<Segment> segments;
};

} // namespace mlc::tasks

#endif // MLC_TASKS_SPEECH_TRANSCRIBER_H
