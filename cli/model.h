// Loading and compiling a model as the command's flags say.
#ifndef MLC_CLI_MODEL_H
#define MLC_CLI_MODEL_H

#include "cli/failure.h"
#include "compiler/options.h"
#include "runtime/handles.h"

#include "llvm/ADT/STLFunctionalExtras.h"

#include <string>

namespace mlc::cli {

// The flags of every command that loads a model.
struct ModelFlags {
  std::string path;
  CompileOptions compile;
  int threads = 0;
  bool cache = true;
};

llvm::Expected<Options> createOptions(const ModelFlags &flags);

// Adds an input that compilation needs to the options. Returns false if there is no such input.
using InputSupplier =
    llvm::function_ref<llvm::Expected<bool>(const MlcNeededInput &, MlcOptions *)>;

// Shows the progress of a long compilation, if standard error is a terminal.
llvm::Expected<Model> loadModel(const ModelFlags &flags, InputSupplier supply = nullptr);
llvm::Error compileToFile(const ModelFlags &flags, const std::string &output);

llvm::Expected<Session> createSession(const MlcModel *model);

} // namespace mlc::cli

#endif // MLC_CLI_MODEL_H
