// What forming kernels and generating them share: a kernel is a chain of links.
#ifndef MLC_COMPILER_KERNELS_LINK_H
#define MLC_COMPILER_KERNELS_LINK_H

#include "compiler/plan/plan.h"
#include "compiler/support/loop_sizes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlc {

// Marks a reduction whose one user runs on its accumulators.
constexpr llvm::StringLiteral fusedAttrName = "mlc.fused";
// Marks a copy that lays out the right operand of a product for the register tile.
constexpr llvm::StringLiteral factorCopyAttrName = "mlc.factor_copy";

// Marks the argument that counts the turns of the loop that a kernel is launched in.
constexpr llvm::StringLiteral turnAttrName = "mlc.turn";

// One loop nest of a kernel: a pad, or a reduction, an elementwise operation, or both. Loop `i` of
// both runs along axis `i` of the first result, and the reduction loops come last.
struct Link {
  static Link endingAt(mlir::Operation *last);

  mlir::Operation *last() const;
  llvm::SmallVector<mlir::linalg::GenericOp, 2> generics() const;
  llvm::SmallVector<mlir::Operation *, 2> operations() const;
  mlir::Location loc() const;
  bool isWinograd() const { return Plan::isWinograd(reduction); }
  bool isCrossed() const {
    return Packing::of(reduction).value_or(Packing()).format.encoding == Encoding::Crossed;
  }
  mlir::Value result() const { return last()->getResult(0); }
  // The reduction as a product of matrices, whose columns are those that vectors lie along.
  std::optional<MatrixProduct> product() const;

  mlir::linalg::GenericOp reduction;
  mlir::linalg::GenericOp elementwise;
  mlir::tensor::PadOp pad;
};

inline bool isFactorCopy(const Link &link) { return link.last()->hasAttr(factorCopyAttrName); }

int64_t nominalBytes(mlir::Value tensor);

// The axis that several uses each read at a constant index, as a recurrent cell reads its gates.
// Any part of their result needs the whole of that axis.
std::optional<unsigned> findGateAxis(mlir::Value tensor);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_LINK_H
