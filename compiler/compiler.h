// The compiler's entry points: a module of upstream dialects in, machine code and weights out.
#ifndef MLC_COMPILER_COMPILER_H
#define MLC_COMPILER_COMPILER_H

#include "compiler/options.h"
#include "compiler/remark.h"
#include "runtime/abi.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace mlc {

// A context with every dialect that a model may use. Make one for each model: it holds the weights.
std::unique_ptr<mlir::MLIRContext> createContext();

// A fault of mlc's own. Every other error from this header blames the model or the options.
class CompilerBug : public llvm::ErrorInfo<CompilerBug, llvm::StringError> {
public:
  using ErrorInfo::ErrorInfo;
  static char ID; // NOLINT(readability-identifier-naming): LLVM looks for this name.
};

// What a caller wants beside the code. None of it changes the code.
struct CompileRequest {
  // Becomes MlcModule::identity.
  uint64_t identity = 0;
  // Fills CompiledModel::objects.
  bool keepObjects = false;
  // Receives a table of the time that each stage and pass took.
  llvm::raw_ostream *timing = nullptr;
  // Receives what was decided, and why.
  std::vector<Remark> *remarks = nullptr;
  // Adds the steps that only check what a stage promises.
  bool checksStages = false;
  // Called as each stage starts.
  std::function<void(llvm::StringRef stage)> onStage;
};

struct CompiledModel {
  // Ready to call if the host has `module->cpuFeatures`. Null for another architecture.
  const MlcModule *module = nullptr;
  // Until ownWeights, they live in the module's MLIRContext or in the files that it maps.
  std::vector<const void *> weights;
  std::vector<uint64_t> weightSizes;
  // The very code that `module` runs, as position-independent ELF objects. Linked together they
  // define `mlc_module`, and need the runtime, libm and compiler-rt's builtins.
  std::vector<std::string> objects;
  // Owns `module` and its code.
  std::shared_ptr<void> code;
  // Owns `weights`, after ownWeights.
  std::shared_ptr<void> weightMemory;
};

// Compiles a verified module from a context made by createContext, and leaves it unusable.
llvm::Expected<CompiledModel> compile(mlir::ModuleOp module, const CompileOptions &options,
                                      const CompileRequest &request = {});

// Makes a model independent of the context that it was compiled in, and so of its files.
void ownWeights(CompiledModel &model, mlir::MLIRContext &context);

// The names that emitStage takes, in the order that the stages run.
std::vector<llvm::StringRef> stageNames();

// Prints the IR without its large constants.
void printModule(mlir::ModuleOp module, llvm::raw_ostream &out);

// Runs the pipeline as far as it takes to fill `request.remarks`.
llvm::Error explain(mlir::ModuleOp module, const CompileOptions &options,
                    const CompileRequest &request);

// Runs the pipeline up to and including `stage`, and prints the IR.
llvm::Error emitStage(mlir::ModuleOp module, const CompileOptions &options, llvm::StringRef stage,
                      llvm::raw_ostream &out, const CompileRequest &request = {});

} // namespace mlc

#endif // MLC_COMPILER_COMPILER_H
