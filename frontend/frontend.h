// Turns a model file into a module of upstream dialects and routines.
#ifndef MLC_FRONTEND_FRONTEND_H
#define MLC_FRONTEND_FRONTEND_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace mlc {

// The value of an input: dense, row-major and of the input's own element type, a byte for a bool.
struct BoundValue {
  std::vector<int64_t> shape;
  std::string bytes;
};

// Both maps are by input name, and only shape the import of ONNX: in MLIR every rank and axis is
// already known, and the compiler pins shapes itself.
struct LoadOptions {
  // -1 leaves a size as the model has it.
  std::map<std::string, std::vector<int64_t>> shapes;
  // A bound input stays in the signature. A call that gives it another value fails.
  std::map<std::string, BoundValue> values;
};

// The public functions of `module` are the entry points. Their arguments and results carry
// `mlc.name`, `mlc.dim_names` and, where a signless integer is unsigned outside, `mlc.unsigned`.
// A classifier's module has `mlc.labels` and `mlc.score_names`, which are as in mlc.h.
// Large weights are resources that point into mapped files, which the context keeps open.
struct LoadedModel {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  // Every file that was read: the model, then its external weights.
  std::vector<std::string> files;
};

// Loading stopped because a rank or an axis depends on inputs. Add them to the options and load
// again; a later node may then ask for more.
class InputsNeededError : public llvm::ErrorInfo<InputsNeededError> {
public:
  struct Need {
    std::string name;
    // Whether it belongs in LoadOptions::values. If not, LoadOptions::shapes is enough.
    bool value = false;
    // -1 if the model does not say.
    int64_t rank = -1;
  };

  static char ID; // NOLINT(readability-identifier-naming): llvm::ErrorInfo fixes the name.

  std::string reason;
  std::vector<Need> needs;
  // The names of all of the model's inputs, in order.
  std::vector<std::string> inputs;

  void log(llvm::raw_ostream &out) const override;
  std::error_code convertToErrorCode() const override { return llvm::inconvertibleErrorCode(); }
};

// Reads ONNX (binary, or its text syntax as .onnxtxt) or MLIR (text or bytecode), and registers the
// dialects that it needs with `context`. Every error is a fault of the model or the options.
llvm::Expected<LoadedModel> loadModel(mlir::MLIRContext &context, llvm::StringRef path,
                                      const LoadOptions &options = {});
// The same from a file's bytes, whose identifier stands for its path. They start on a 64-byte
// boundary, and a NUL follows them.
llvm::Expected<LoadedModel> loadModel(mlir::MLIRContext &context,
                                      const std::shared_ptr<llvm::MemoryBuffer> &file,
                                      const LoadOptions &options);

// Whether a file's name says that it holds ONNX, which is data.
bool isNamedAsOnnx(llvm::StringRef path);

} // namespace mlc

#endif // MLC_FRONTEND_FRONTEND_H
