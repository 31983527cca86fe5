// Symbolic sizes of tensors, which compare equal however the program computed them.
#ifndef MLC_COMPILER_SIMPLIFY_SIZES_H
#define MLC_COMPILER_SIMPLIFY_SIZES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Builders.h"

#include <map>
#include <optional>
#include <vector>

namespace mlc {

// A number times run-time quantities, each of them an index into the table of one `Sizes`.
struct Size {
  int64_t factor = 1;
  // Sorted.
  std::vector<unsigned> unknowns;

  bool isStatic() const { return unknowns.empty(); }
  bool is(int64_t value) const { return isStatic() && factor == value; }
  // The size as a tensor type spells it.
  int64_t extent() const { return isStatic() ? factor : mlir::ShapedType::kDynamic; }
  Size operator*(const Size &other) const;
  // Nothing unless the division is exact whatever the unknowns are.
  std::optional<Size> dividedBy(const Size &divisor) const;
  auto operator<=>(const Size &) const = default;
};

using Shape = llvm::SmallVector<Size>;

// Whether `op` computes or checks a scalar without reading the elements of any tensor.
bool isScalarOp(mlir::Operation *op);

// The sizes in one function. No value that was asked about may be erased while this lives.
class Sizes {
public:
  // A function's prologue is its leading constants, scalar operations and checks. With
  // `afterPrologue`, sizes that it asserts equal are equal, and nothing may be built inside it.
  explicit Sizes(mlir::func::FuncOp function, bool afterPrologue = true);

  // Appends `op` to what is known of the prologue.
  void learn(mlir::Operation *op);

  Size of(mlir::OpFoldResult integer);
  // Static exactly if the tensor's type says so.
  Size of(mlir::Value tensor, unsigned dim);
  Shape shapeOf(mlir::Value tensor);
  Size add(const Size &left, const Size &right);

  // Whether `size` can be computed anywhere after the prologue.
  bool isKnownOnEntry(const Size &size) const;
  bool isNonNegative(const Size &size) const;

  mlir::OpFoldResult build(mlir::OpBuilder &builder, mlir::Location loc, const Size &size);
  llvm::SmallVector<mlir::OpFoldResult> build(mlir::OpBuilder &builder, mlir::Location loc,
                                              llvm::ArrayRef<Size> shape);

private:
  // The dimension `dim` of a tensor, an integer value, or else the sum of `terms`.
  struct Unknown {
    mlir::Value value;
    unsigned dim = 0;
    std::vector<Size> terms;
  };

  Size opaque(mlir::Value value, unsigned dim = 0);
  Size resolveAliases(const Size &size);
  std::vector<Size> termsOf(const Size &size) const;
  std::optional<Size> analyze(mlir::Value integer);
  std::optional<Size> analyze(mlir::AffineExpr expr, unsigned dims, mlir::ValueRange operands);
  std::optional<Size> analyze(mlir::Value tensor, unsigned dim);
  std::optional<Size> analyzeCarried(mlir::Value init, mlir::Value carried, mlir::Value yielded,
                                     unsigned dim);
  std::optional<Size> divide(const Size &dividend, const Size &divisor) const;
  mlir::Value build(mlir::OpBuilder &builder, mlir::Location loc, const Unknown &unknown);

  mlir::Block *entry;
  llvm::DenseSet<mlir::Operation *> prologue;
  std::vector<Unknown> unknowns;
  llvm::DenseMap<std::pair<mlir::Value, unsigned>, unsigned> opaqueIds;
  std::map<std::vector<Size>, unsigned> sumIds;
  std::map<unsigned, Size> aliases;
  llvm::DenseMap<mlir::Value, Size> integers;
  // Loop-carried tensors whose size is being looked for, during which nothing is remembered.
  llvm::DenseSet<mlir::Value> openLoops;
};

} // namespace mlc

#endif // MLC_COMPILER_SIMPLIFY_SIZES_H
