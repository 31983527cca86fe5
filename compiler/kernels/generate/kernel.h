// A kernel function bound to the buffers that it is launched on.
#ifndef MLC_COMPILER_KERNELS_GENERATE_KERNEL_H
#define MLC_COMPILER_KERNELS_GENERATE_KERNEL_H

#include "compiler/kernels/generate/nest.h"
#include "compiler/kernels/launch/dispatch.h"
#include "compiler/kernels/link.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace mlc {

// A part of one axis, and of a tensor.
struct Span {
  Index origin;
  Index size;
};
using Box = llvm::SmallVector<Span>;

// Where a part of a tensor is: `view` starts at the element `origins`.
struct Window {
  View view;
  llvm::SmallVector<Index> origins;
};

// The scratch memory that a link's crossed product needs for its rows. 0 for any other.
int64_t measurePreparedRows(const Link &link, const Machine &machine);

// Serves both where the kernel is generated and where it is launched, which needs only sizes.
class Kernel {
public:
  Kernel(KernelBuilder &b, const Call &call);

  llvm::SmallVector<Index> sizesOf(mlir::Value tensor);
  Box wholeOf(mlir::Value tensor);
  Index indexOf(mlir::OpFoldResult value);
  mlir::Value scalarOf(mlir::Value value);

  // The spans of a link's loops when it computes `box` of its result.
  Box loopsOf(const Link &link, const Box &box);

  // Where a tensor that `map` reads from the nest's loops comes from.
  Source makeSource(Nest &nest, mlir::Value value, mlir::AffineMap map);

  // Nests that write `box` of a result into its window.
  Nest makeNest(const Link &link, const Box &box);
  // Copies `source` at `box` moved back by `shift`. A scalar `source` fills.
  Nest makeCopy(mlir::Value source, mlir::Value result, const Box &box,
                llvm::ArrayRef<Index> shift = {});

  KernelBuilder &b;
  // Producers first.
  llvm::SmallVector<Link> links;
  // Arguments and results have theirs from the start; others are added as they get memory.
  llvm::DenseMap<mlir::Value, Window> windows;
  llvm::DenseMap<mlir::Value, Address> packedWeights;
  Captures captures;
  // See Nest::turn.
  Index turn;
  // See Crossing::rows. All links share it.
  Address preparedRows;

private:
  using Dimension = std::pair<mlir::Value, unsigned>;

  Index sizeOf(Dimension dimension);
  Source makePackedSource(Nest &nest, mlir::linalg::GenericOp reduction, const Plan &plan,
                          const Packing &packing);
  void cross(Nest &nest, mlir::linalg::GenericOp reduction, const Packing &packing);
  Source makeBlockSource(Nest &nest, mlir::Value bytes, mlir::AffineMap map,
                         const ActivationBlocks &layout);

  // Dimensions that a loop spans together take one value, so that their strides compare equal.
  llvm::EquivalenceClasses<Dimension> equalDimensions;
  llvm::DenseMap<Dimension, Index> givenSizes;
};

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_GENERATE_KERNEL_H
