// Moves operations into kernel functions, and launches those in their place.
#ifndef MLC_COMPILER_KERNELS_FORM_OUTLINE_H
#define MLC_COMPILER_KERNELS_FORM_OUTLINE_H

#include "compiler/kernels/form/chains.h"
#include "compiler/kernels/form/weights.h"
#include "compiler/kernels/launch/kernel_table.h"

namespace mlc {

class Outliner {
public:
  explicit Outliner(mlir::ModuleOp module) : kernels(module) {}

  WeightPacker packer;
  KernelTable kernels;

  // Leaves a chain of tiny operations alone.
  void outline(const Chain &chain);

  // The same for a linalg.copy or linalg.fill on buffers.
  void outlineBufferWrite(mlir::linalg::LinalgOp op);
};

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_FORM_OUTLINE_H
