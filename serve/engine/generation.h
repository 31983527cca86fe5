// Continuous batching: each turn is one step of every running sequence, and sequences join and
// leave between turns.
#ifndef MLC_SERVE_ENGINE_GENERATION_H
#define MLC_SERVE_ENGINE_GENERATION_H

#include "serve/engine/engine.h"

namespace mlc::serve {

// One text to generate.
struct Choice {
  std::vector<int64_t> prompt;
  Owned<MlcSampling> sampling;

  // The engine counts these.
  int64_t cachedTokens = 0, generatedTokens = 0;
};

// The next part of a choice's text. Only its last has a stop.
struct Piece {
  size_t choice;
  std::string text;
  MlcStop stop;
};

class GenerationJob : public Job {
public:
  // Waits for pieces, and gives none once there will be no more. Unless the job streams, they all
  // come at once.
  llvm::Expected<std::vector<Piece>> next(const HasLeft &hasLeft);

  MlcPromptKind kind = MLC_PROMPT_TEXT;
  std::vector<Choice> choices;
  bool streams = false;

private:
  friend class GenerationLane;

  void add(Piece piece);

  std::vector<Piece> pieces;
  // Of the choices.
  size_t started = 0, ended = 0;
};

class GenerationLane : public Lane {
public:
  using Work = GenerationJob;

  static llvm::Expected<std::unique_ptr<GenerationLane>> create(const MlcGenerator *generator,
                                                                int64_t sequences);

private:
  // A sequence. Between choices it keeps its cache, for a prompt that starts alike.
  struct Slot {
    Owned<MlcSequence> sequence;
    // Null while the slot is free.
    std::shared_ptr<GenerationJob> job;
    size_t choice = 0;
    int64_t lastTurn = 0;

    Choice &chosen() const { return job->choices[choice]; }
    bool isReadingPrompt() const { return job && chosen().generatedTokens == 0; }
  };

  void takeTurn(const Jobs &jobs) override;
  bool admit(const Jobs &jobs);
  bool shouldWait(llvm::ArrayRef<int64_t> prompt) const;
  Slot &chooseSlot(llvm::ArrayRef<int64_t> prompt);
  llvm::Error start(Slot &slot);
  static void deliver(Slot &slot, const MlcStep &step);

  std::vector<Slot> slots;
  int64_t turn = 0;
};

} // namespace mlc::serve

#endif // MLC_SERVE_ENGINE_GENERATION_H
