// Packs the weight of a dense product as its plan says.
#ifndef MLC_COMPILER_KERNELS_FORM_WEIGHTS_H
#define MLC_COMPILER_KERNELS_FORM_WEIGHTS_H

#include "compiler/kernels/link.h"
#include "compiler/weights/packer.h"

namespace mlc {

// An !mlc.packed.
mlir::Value packWeight(mlir::linalg::GenericOp product, const Packing &packing,
                       WeightPacker &packer);

// A weight may also be a table that rows are looked up in, as a tied embedding is. Makes the
// lookups read the packed weight, if the plain one then need not be kept. Other lookups of
// quantised numbers then read the model's own bits.
void lookUpInPackedWeights(mlir::Block &block, llvm::ArrayRef<Link> links, WeightPacker &packer);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_FORM_WEIGHTS_H
