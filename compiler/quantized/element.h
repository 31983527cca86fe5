// One element of a constant tensor, as an expression of its indices.
#ifndef MLC_COMPILER_QUANTIZED_ELEMENT_H
#define MLC_COMPILER_QUANTIZED_ELEMENT_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlc {

using AffineIndices = llvm::SmallVector<mlir::AffineExpr>;

// A scalar that is followed no further than to what computes or stores it.
struct TracedScalar {
  // Null unless it is that kind of operation.
  template <typename... Ops>
  mlir::Operation *as() const {
    mlir::Operation *op = value ? value.getDefiningOp() : nullptr;
    return llvm::isa_and_present<Ops...>(op) ? op : nullptr;
  }

  // The result of a scalar operation, or else a tensor that is not computed by one. Null if the
  // trace was lost.
  mlir::Value value;
  // The loops of the generic that holds the operation, or the indices in the tensor.
  AffineIndices indices;
};

struct Interval {
  int64_t least = 0, most = 0;
};

class ElementTracer {
public:
  // The unknowns are the indices of a tensor of this shape.
  explicit ElementTracer(llvm::ArrayRef<int64_t> shape) : shape(shape) {}

  TracedScalar elementOf(mlir::Value tensor, AffineIndices indices) const;
  TracedScalar operandOf(const TracedScalar &scalar, unsigned number) const;

  // An integer that depends on the indices alone, and never overflows its type. Else null.
  mlir::AffineExpr asIndex(const TracedScalar &scalar) const;
  // What it is sure to stay within.
  std::optional<Interval> boundsOf(mlir::AffineExpr expr) const;

private:
  TracedScalar follow(mlir::Value scalar, const AffineIndices &loops) const;
  mlir::AffineExpr computeIndex(const TracedScalar &scalar) const;
  bool isWithin(mlir::AffineExpr expr, int64_t least, int64_t most) const;

  llvm::ArrayRef<int64_t> shape;
};

// The row-major position of an element.
mlir::AffineExpr linearizeIndices(mlir::MLIRContext *context,
                                  llvm::ArrayRef<mlir::AffineExpr> indices,
                                  llvm::ArrayRef<int64_t> shape);

} // namespace mlc

#endif // MLC_COMPILER_QUANTIZED_ELEMENT_H
