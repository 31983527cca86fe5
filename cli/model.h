// Loading and compiling a model as the command's flags say.
#ifndef MLC_CLI_MODEL_H
#define MLC_CLI_MODEL_H

#include "cli/failure.h"
#include "runtime/handles.h"

#include "llvm/ADT/STLFunctionalExtras.h"

#include <map>
#include <string>
#include <vector>

namespace mlc::cli {

// The flags of every command that loads a model. Each option in mlc.h says what its own means.
struct ModelFlags {
  struct State {
    std::string output, input;
  };
  struct Slice {
    std::string output;
    int32_t axis;
    int64_t start, size;
  };

  std::string path;
  int threads = 0;
  bool cache = true;
  bool optimize = true;
  bool separateTemporaries = false;
  MlcPrecision precision = MLC_PRECISION_F32;
  bool strictMath = false;
  std::string targetCpu;
  int32_t targetCores = 0;
  std::map<std::string, std::vector<int64_t>> shapes;
  std::vector<State> states;
  std::vector<Slice> slices;
};

llvm::Expected<Options> createOptions(const ModelFlags &flags);

// Adds an input that compilation needs to the options. Returns false if there is no such input.
using InputSupplier =
    llvm::function_ref<llvm::Expected<bool>(const MlcNeededInput &, MlcOptions *)>;

// Makes attempts at a compilation with the flags' options, until it lacks no input that `supply`
// has.
using Attempt = llvm::function_ref<MlcStatus(const MlcOptions *)>;
llvm::Error compileWithInputs(const ModelFlags &flags, InputSupplier supply, Attempt attempt);

// Shows the progress of a long compilation, if standard error is a terminal.
llvm::Expected<Model> loadModel(const ModelFlags &flags, InputSupplier supply = nullptr);
llvm::Error compileToFile(const ModelFlags &flags, const std::string &output);

// Downloads a model of the Hub, and makes the path a local one.
llvm::Error fetch(ModelFlags &flags, bool asOneFile);

llvm::Expected<Session> createSession(const MlcModel *model);

} // namespace mlc::cli

#endif // MLC_CLI_MODEL_H
