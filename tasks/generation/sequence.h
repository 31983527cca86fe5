// Generating text, a token at a time.
#ifndef MLC_TASKS_GENERATION_SEQUENCE_H
#define MLC_TASKS_GENERATION_SEQUENCE_H

#include "tasks/generation/decoder.h"
#include "tasks/generation/rules.h"
#include "tasks/generation/sampler.h"
#include "tasks/generation/text_stream.h"
#include "tasks/mlc_tasks.h"
#include "tasks/models/text_setup.h"

namespace mlc::tasks {

// What all sequences of a model share.
struct Generator {
  // Without `text`, sequences give ids alone.
  static llvm::Expected<Generator> load(const Folder &folder, std::shared_ptr<const TextSetup> text,
                                        const MlcOptions *options);

  std::shared_ptr<const DecoderModel> model;
  std::shared_ptr<const TextSetup> text;
  Rules rules;
  int64_t contextLength = unlimited;
  // What the decoder of an encoder-decoder starts from.
  int64_t startToken = 0;
};

// The functions in mlc_tasks.h that set these say what each means.
struct Sampling {
  int64_t maxTokens = 128;
  double temperature = 0;
  int64_t topK = 0;
  double topP = 1;
  std::optional<double> repetitionPenalty;
  Preferences preferences;
  std::optional<uint64_t> seed;
  std::vector<std::string> stops;
};

class Sequence {
public:
  static llvm::Expected<Sequence> create(const Generator &generator);

  llvm::Error reset();
  llvm::Error start(llvm::ArrayRef<int64_t> prompt, MlcPromptKind kind, const Sampling &sampling);
  // The result is valid until the next call.
  llvm::Expected<const MlcStep &> step();
  // Makes one call of each. A step is null while its sequence has more of its prompt to read.
  static std::vector<llvm::Expected<const MlcStep *>>
  stepTogether(llvm::ArrayRef<Sequence *> sequences, size_t maxRead);

  llvm::ArrayRef<int64_t> cachedTokens() const { return decoder.cachedTokens(); }
  llvm::Error copyCache(const Sequence &source);
  void setCancelled(bool cancelled) const { decoder.setCancelled(cancelled); }

private:
  // What lasts from one `start` to the next.
  struct Run {
    Rules rules;
    Sampler sampler;
    int64_t maxTokens;
    // What the decoder reads: the prompt or the start token, and then what was generated.
    Ids ids;
    // For the encoder, until the first step.
    Ids source;
    std::optional<TextStream> stream;
    // The special tokens that stop strings spell, which the stream never sees.
    Ids stopTokens;
    int64_t generated = 0;
    // The decoder's count at the latest step.
    int64_t readBefore = 0;
  };

  llvm::Error checkPrompt(llvm::ArrayRef<int64_t> prompt) const;
  llvm::Expected<Caller &> prepareStep(size_t maxRead);
  llvm::Expected<const MlcStep *> finishStep(Run &run);
  MlcStop findStop(const Run &run) const;

  Generator generator;
  Decoder decoder;
  std::optional<Run> current;
  std::vector<float> logits;
  std::string text;
  MlcStep latest{};
};

} // namespace mlc::tasks

#endif // MLC_TASKS_GENERATION_SEQUENCE_H
