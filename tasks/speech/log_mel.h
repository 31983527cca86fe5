// The spectrogram that Whisper hears, as transformers' feature extractor makes it.
#ifndef MLC_TASKS_SPEECH_LOG_MEL_H
#define MLC_TASKS_SPEECH_LOG_MEL_H

#include "io/fields.h"
#include "tasks/models/calls.h"

namespace mlc::tasks {

struct SpectrogramSizes {
  // From a preprocessor_config.json.
  static llvm::Expected<SpectrogramSizes> read(const io::Fields &config);

  // The first three are in samples.
  int64_t rate, window, hop;
  int64_t bands;
  // How many the model takes at once.
  int64_t frames;
};

class LogMel {
public:
  // Only the options' use of the cache is followed: it always computes in f32.
  static llvm::Expected<LogMel> compile(const SpectrogramSizes &sizes, const MlcOptions *options,
                                        int32_t threads);

  // Frames x bands, of a whole recording. Silence makes a short one as long as the model's input.
  llvm::Expected<std::vector<float>> compute(llvm::ArrayRef<float> samples);
  void setCancelled(bool cancelled) const { caller.setCancelled(cancelled); }

private:
  SpectrogramSizes sizes{};
  Model model;
  Caller caller;
};

} // namespace mlc::tasks

#endif // MLC_TASKS_SPEECH_LOG_MEL_H
