// What the stages learn about a model beside its code. It becomes the MlcModule.
#ifndef MLC_COMPILER_SUPPORT_MODEL_INFO_H
#define MLC_COMPILER_SUPPORT_MODEL_INFO_H

#include "runtime/abi.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Location.h"
#include "llvm/ADT/StringMap.h"

#include <optional>
#include <string>
#include <vector>

namespace mlc {

struct ValueInfo {
  std::string name;
  MlcElementType element{};
  bool ranked = true;
  std::vector<int64_t> shape;
  std::vector<std::string> dimNames;
  std::string sparse;
};

struct FunctionInfo {
  std::string name;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> results;
};

struct GlobalInfo {
  ValueInfo value;
  std::vector<int64_t> initialShape;
  int64_t initialWeight = -1;
  // f16 or bf16, if the code keeps an f32 global so. It must then have no initial weight.
  std::optional<MlcElementType> storedElement;
};

struct KernelInfo {
  std::string name;
  std::string detail;
  // Empty unless its runs can be stacked.
  std::vector<MlcWordInfo> words;
};

class ModelInfo {
public:
  std::vector<FunctionInfo> functions;
  std::vector<GlobalInfo> globals;
  std::vector<KernelInfo> kernels;
  std::vector<std::string> errors;
  std::vector<std::string> labels, scoreNames;
  std::vector<llvm::ArrayRef<char>> weights;

  // The status that generated code returns to report `message` at `loc`.
  MlcErrorSite addError(mlir::Location loc, llvm::StringRef message);

  // The index of the weight that holds a dense, splat, sparse or resource attribute.
  mlir::FailureOr<int64_t> addWeight(mlir::Location loc, mlir::Attribute value);

private:
  llvm::StringMap<MlcErrorSite> errorSites;
  llvm::DenseMap<mlir::Attribute, int64_t> weightsByAttribute;
  llvm::DenseMap<std::pair<const char *, size_t>, int64_t> weightsByBytes;
};

// Describes a value of a signature from its type and its `mlc.*` attributes.
mlir::FailureOr<ValueInfo> describeValue(mlir::Location loc, mlir::Type type,
                                         mlir::DictionaryAttr attributes);

// "file:line:column: " and "node name: ", as far as `loc` has them, then the message, and under it
// the source line that the frontend quoted in the location.
std::string describeError(mlir::Location loc, llvm::StringRef message);

// Symbols of generated code. Their prefixes keep a model's names apart from libc's.
constexpr llvm::StringLiteral functionPrefix = "model.";
constexpr llvm::StringLiteral kernelPrefix = "kernel.";

// Marks a function or a unit with plain loops over elements.
constexpr llvm::StringLiteral loopsAttrName = "mlc.loops";

} // namespace mlc

#endif // MLC_COMPILER_SUPPORT_MODEL_INFO_H
