// The commands of `mlc`. Each prints its results, and returns what should be said on failure.
#ifndef MLC_CLI_COMMANDS_H
#define MLC_CLI_COMMANDS_H

#include "cli/inputs.h"
#include "cli/model.h"
#include "cli/results.h"

namespace mlc::cli {

// As a float of any width, these bytes are a NaN, a huge number and its opposite.
inline constexpr uint8_t nanFill = 0xff, highFill = 0x7b, lowFill = 0xfb;

struct RunFlags {
  // Without it there is one call, and its results gain no axis.
  std::optional<int64_t> steps;
  std::string loadState;
  std::string saveState;
  bool stats = false;
  bool verify = false;
  // The byte that fills new memory, if the run is guarded.
  std::optional<uint8_t> guard;
};

llvm::Error run(const ModelFlags &model, const InputFlags &inputs, const ResultFlags &resultFlags,
                const RunFlags &given);

struct BenchFlags {
  double seconds = 1;
  bool profile = false;
  bool timesPieces = false;
  bool json = false;
};

llvm::Error bench(const ModelFlags &model, const InputFlags &inputs, const BenchFlags &flags);

// Each folder is one of ONNX's test folders, or holds some.
llvm::Error test(const ModelFlags &model, llvm::ArrayRef<std::string> folders);

struct InspectFlags {
  bool json = false;
  bool explain = false;
};

llvm::Error inspect(const ModelFlags &model, const InputFlags &inputs, const InspectFlags &flags);

struct CompileFlags {
  std::string output;
  std::string stage;
  bool timing = false;
};

llvm::Error compile(const ModelFlags &model, const CompileFlags &flags);

// Shows what the cache holds, or removes it.
llvm::Error cache(bool clear);

// An UncachedListener for every command that loads a model.
void warnUncached(llvm::StringRef modelPath, llvm::StringRef reason);

} // namespace mlc::cli

#endif // MLC_CLI_COMMANDS_H
