// A weight may also be a table that rows are looked up in, as a tied embedding is.
#ifndef MLC_COMPILER_KERNELS_FORM_TABLES_H
#define MLC_COMPILER_KERNELS_FORM_TABLES_H

#include "compiler/kernels/form/weights.h"

namespace mlc {

// Makes the lookups read the packed weight of `reduction`, if the plain one then need not be kept.
void lookUpInPackedWeight(mlir::linalg::GenericOp reduction, WeightPacker &packer);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_FORM_TABLES_H
