// The commands that do a whole job. Each prints its results, and returns what should be said on
// failure.
#ifndef MLC_CLI_TASK_COMMANDS_H
#define MLC_CLI_TASK_COMMANDS_H

#include "cli/model.h"

#include <optional>

namespace mlc::cli {

struct TaskFlags {
  bool warmup = false;
  bool json = false;
};

// Of embed, rerank and classify.
struct ScoreFlags : TaskFlags {
  std::vector<std::string> texts;
  std::string textFile;
  bool truncate = false;
  std::string output;
  std::string query;
  std::vector<std::string> pictures;
  int64_t top = 5;
};

llvm::Error embed(const ModelFlags &model, const ScoreFlags &flags);
llvm::Error rerank(const ModelFlags &model, const ScoreFlags &flags);
llvm::Error classify(const ModelFlags &model, const ScoreFlags &flags);

// Of generate and chat. The setters of MlcSampling say what most of them mean.
struct GenerateFlags : TaskFlags {
  // `generate` takes exactly one of these three.
  std::optional<std::string> prompt;
  std::string promptFile;
  std::vector<int64_t> promptIds;

  bool chat = false;
  std::optional<std::string> system;
  std::optional<int64_t> maxTokens;
  double temperature = 0;
  int64_t topK = 0;
  double topP = 1;
  std::optional<double> repetitionPenalty;
  std::vector<std::string> stops;
  std::optional<uint64_t> seed;
};

inline constexpr int64_t usualMaxTokens = 128, usualMaxReplyTokens = 1024;

llvm::Error generate(const ModelFlags &model, const GenerateFlags &flags);
// Replies to each line of standard input.
llvm::Error chat(const ModelFlags &model, const GenerateFlags &flags);

struct TranscribeFlags : TaskFlags {
  std::string recording;
  std::string language;
  bool timestamps = false;
};

llvm::Error transcribe(const ModelFlags &model, const TranscribeFlags &flags);

} // namespace mlc::cli

#endif // MLC_CLI_TASK_COMMANDS_H
