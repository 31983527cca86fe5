#ifndef MLC_COMPILER_PREPARE_INTEGER_RANGES_H
#define MLC_COMPILER_PREPARE_INTEGER_RANGES_H

#include "mlir/Interfaces/InferIntRangeInterface.h"

namespace mlc {

// Bounds on integers, from the operations that compute them. Unlike upstream's analysis, it looks
// only at the values that it is asked about.
class IntegerRanges {
public:
  mlir::ConstantIntRanges get(mlir::Value value, int depth = 0);

private:
  mlir::ConstantIntRanges infer(mlir::Value value, int depth);

  llvm::DenseMap<mlir::Value, mlir::ConstantIntRanges> known;
};

} // namespace mlc

#endif // MLC_COMPILER_PREPARE_INTEGER_RANGES_H
