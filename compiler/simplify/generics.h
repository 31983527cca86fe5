// Classifies, builds and edits linalg.generic operations on dense tensors.
#ifndef MLC_COMPILER_SIMPLIFY_GENERICS_H
#define MLC_COMPILER_SIMPLIFY_GENERICS_H

#include "compiler/simplify/sizes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlc {

// Whether every operand and result of `op` is a scalar or a ranked tensor without an encoding.
bool isDense(mlir::Operation *op);

// `op`, if it is a dense generic with results. No step touches any other.
mlir::linalg::GenericOp asGeneric(mlir::Operation *op);
mlir::linalg::GenericOp getProducer(mlir::Value value);

// The dense generics of `function`, producers first.
llvm::SmallVector<mlir::linalg::GenericOp> collectGenerics(mlir::func::FuncOp function);

// Parallel loops that write each element of one result once, without reading `outs`.
bool isElementwise(mlir::linalg::GenericOp op);
// An elementwise operation that only transposes or broadcasts its one input.
bool isView(mlir::linalg::GenericOp op);
// Whether the map of `operand` slides a window, strides or offsets.
bool isWindowed(mlir::linalg::GenericOp op, mlir::OpOperand &operand);
// A sum of products of two inputs, casts aside, in which an element is read more than once:
// every kind of matrix product and convolution.
bool isContraction(mlir::linalg::GenericOp op);
// A reduction that is no contraction and has no window.
bool isPlainReduction(mlir::linalg::GenericOp op);
// Whether the types agree on which loops are static, and no result is written through a window.
bool hasPlainLoops(mlir::linalg::GenericOp op);
// The operation that joins the only accumulator of `op` with a value that does not depend on it.
mlir::Operation *getCombiner(mlir::linalg::GenericOp op);
// The value that the body yields for its first result.
mlir::Value getYielded(mlir::linalg::GenericOp op);
// The operand of `op` whose element `value` is, if any.
mlir::OpOperand *getOperandOf(mlir::linalg::GenericOp op, mlir::Value value);
// Whether a scalar operation takes many times as long as an addition.
bool isExpensive(mlir::Operation *op);

// Whether a scalar operation may run before the checks that stand in front of it.
bool canRunEarly(mlir::Operation *op);

Shape getLoopSizes(mlir::linalg::GenericOp op, Sizes &sizes);
// Whether each of the `loops` indexes a dimension of some map by itself, which gives it its size.
bool definesLoops(llvm::ArrayRef<mlir::AffineMap> maps, unsigned loops);

// The element of `tensor` at `map` in the body of `op`, which gains an input if it has no such one.
mlir::Value addInput(mlir::linalg::GenericOp op, mlir::Value tensor, mlir::AffineMap map);
void eraseInput(mlir::linalg::GenericOp op, unsigned input);
// Erases dead operations in the body, then inputs that are repeated or unused.
void pruneInputs(mlir::linalg::GenericOp op);
// Gives `op` new loops. `oldLoops` maps them to the old ones; the caller sets the indexing maps.
void replaceLoops(mlir::linalg::GenericOp op, mlir::AffineMap oldLoops,
                  llvm::ArrayRef<mlir::utils::IteratorType> iterators,
                  mlir::ValueRange symbols = {});
void setIndexingMaps(mlir::linalg::GenericOp op, llvm::ArrayRef<mlir::AffineMap> maps);
// The value of `expr` over the loops of the generic in whose body `builder` stands.
mlir::Value createIndex(mlir::OpBuilder &builder, mlir::Location loc, mlir::AffineExpr expr,
                        unsigned loops, mlir::ValueRange symbols = {});

mlir::Value createEmpty(mlir::OpBuilder &builder, mlir::Location loc, Sizes &sizes,
                        llvm::ArrayRef<Size> shape, mlir::Type elementType);
mlir::Value createFill(mlir::OpBuilder &builder, mlir::Location loc, Sizes &sizes,
                       llvm::ArrayRef<Size> shape, mlir::Value scalar, mlir::Type elementType);

struct Input {
  mlir::Value tensor;
  mlir::AffineMap map;
};
using BodyBuilder = llvm::function_ref<mlir::Value(mlir::OpBuilder &, mlir::ValueRange)>;

// An elementwise operation whose loops are the dimensions of its result.
mlir::linalg::GenericOp createElementwise(mlir::OpBuilder &builder, mlir::Location loc,
                                          Sizes &sizes, llvm::ArrayRef<Size> shape,
                                          mlir::Type elementType, llvm::ArrayRef<Input> inputs,
                                          BodyBuilder body);

// Puts an elementwise operation between the only result of `op` and its users. `body` receives the
// result's element and then those of `others`, whose maps are over the result's dimensions.
mlir::linalg::GenericOp appendElementwise(mlir::linalg::GenericOp op, Sizes &sizes,
                                          mlir::Type elementType, llvm::ArrayRef<Input> others,
                                          BodyBuilder body);

// Erases every operation inside `parent` that has no use and no effect.
void eraseDeadOps(mlir::Operation *parent);

} // namespace mlc

#endif // MLC_COMPILER_SIMPLIFY_GENERICS_H
