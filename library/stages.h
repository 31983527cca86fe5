// Looking into a compilation, for the `mlc` command. Stages come and go, so this is no part of the
// C API; it reports failures in the same way.
#ifndef MLC_LIBRARY_STAGES_H
#define MLC_LIBRARY_STAGES_H

#include "compiler/remark.h"
#include "runtime/mlc.h"

#include "llvm/Support/raw_ostream.h"

#include <string>
#include <vector>

namespace mlc {

// In the order that they run.
std::vector<std::string> listStages();

// Prints the IR after a stage.
MlcStatus printStage(const std::string &path, const MlcOptions *options, llvm::StringRef stage,
                     llvm::raw_ostream &out);

// What the compiler decides for a model, and why.
MlcStatus explainModel(const std::string &path, const MlcOptions *options,
                       std::vector<Remark> &remarks);

// mlcCompileToFile, and a table of how long each stage and pass took. An empty `output` is not
// written.
MlcStatus compileWithTiming(const std::string &path, const MlcOptions *options,
                            const std::string &output, llvm::raw_ostream &timing);

} // namespace mlc

#endif // MLC_LIBRARY_STAGES_H
