// Follows scalars from the body of one generic into the bodies of its producers.
#ifndef MLC_COMPILER_SIMPLIFY_ELEMENTS_H
#define MLC_COMPILER_SIMPLIFY_ELEMENTS_H

#include "compiler/simplify/generics.h"

namespace mlc {

// A reduction of one value of its body, by one operation, from a constant.
struct Reduction {
  mlir::linalg::GenericOp op;
  mlir::Operation *combiner = nullptr;
  mlir::Value term;
  llvm::APFloat start{0.0};
};

// Nothing unless `tensor` is such a reduction of floating-point numbers.
std::optional<Reduction> matchReduction(mlir::Value tensor);

// A scalar in the body of `op` or, if it is the element of an elementwise producer, in the body of
// that one.
struct Element {
  mlir::linalg::GenericOp op;
  mlir::Value value;
};
Element traceElement(mlir::linalg::GenericOp op, mlir::Value value);

// The input of `op` whose element `value` is, with its map.
std::optional<Input> getInputOf(mlir::linalg::GenericOp op, mlir::Value value);

// For a reduction of an input as it stands: the dimension of the input that each dimension of the
// result comes from, as a map.
std::optional<Input> getReducedInput(mlir::linalg::GenericOp op, mlir::Value term);

} // namespace mlc

#endif // MLC_COMPILER_SIMPLIFY_ELEMENTS_H
