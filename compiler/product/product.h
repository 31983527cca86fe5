// The one matcher of products: matrix products, convolutions and their kin.
#ifndef MLC_COMPILER_PRODUCT_PRODUCT_H
#define MLC_COMPILER_PRODUCT_PRODUCT_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlc {

// The numbers of some of an operation's loops, outermost first.
using Loops = llvm::SmallVector<unsigned, 4>;

// The loops that a map uses, in the order of its results.
Loops getLoops(mlir::AffineMap map);
Loops without(llvm::ArrayRef<unsigned> loops, llvm::ArrayRef<unsigned> others);
// Whether `loops` are those of `first` and `second`, in any order.
bool isPermutationOf(llvm::ArrayRef<unsigned> loops, llvm::ArrayRef<unsigned> first,
                     llvm::ArrayRef<unsigned> second);

// A tensor whose elements the body of a product reads.
struct Factor {
  // What happens to an element on its way to the multiplication.
  enum class Cast : uint8_t { None, Extend, ExtendUnsigned, Other };

  mlir::Value tensor() const { return operand->get(); }
  mlir::Type element() const;
  mlir::AffineMap map() const;
  bool uses(unsigned loop) const { return map().isFunctionOfDim(loop); }
  // Whether it is an activation whose elements a kernel finds in memory.
  bool isInMemory() const;

  mlir::OpOperand *operand;
  Cast cast = Cast::None;
};

struct MatrixProduct;

// A reduction with one result that reads two or more tensors.
struct Product {
  static std::optional<Product> match(mlir::linalg::GenericOp op);

  // A multiply-add with no casts.
  bool isPlain() const;
  bool startsAtZero() const;
  mlir::Type sumType() const;
  // From the loops to the result.
  mlir::AffineMap resultMap() const;
  // From the loops to the tensor that reaches memory: the result of the only user, if that is
  // elementwise, and else the product's own.
  mlir::AffineMap storedMap() const;

  // As matrices, if it has two factors and only one of them varies along the parallel loop
  // `column`.
  std::optional<MatrixProduct> along(unsigned column) const;
  // The same for the last parallel loop, of an operation whose reduction loops come last.
  std::optional<MatrixProduct> alongLastLoop() const;
  // As matrices, if it has two factors and only one of them is a weight, which has an element for
  // each term of a sum. The weight is on the right.
  std::optional<MatrixProduct> withWeight(llvm::function_ref<bool(mlir::Value)> isWeight) const;

  // Its accessors are not const.
  mutable mlir::linalg::GenericOp op;
  llvm::SmallVector<Factor, 2> factors;
  // The body is `sum += a * b * ...`, with each input once, and nothing else but casts of those.
  // Otherwise it may be anything, such as a distance.
  bool isMultiplyAdd = false;
};

// result[batch, rows, columns] += left[batch, rows, depth] * right[batch, depth, columns]
//
// Each of the four stands for any number of loops. A convolution's rows are its pixels, and its
// depth is its window and its input channels.
struct MatrixProduct : Product {
  Loops rows() const;
  Loops columns() const;
  // In the order that kernels sum them.
  Loops depth() const;
  // The points of some loops, with open sizes at their nominal value.
  int64_t count(llvm::ArrayRef<unsigned> loops) const;
  // Whether an index of a factor moves with the depth.
  bool isSummed(mlir::AffineExpr index) const;

  Factor left, right;
};

// The reduction loops of any operation, in the order that reads its first input that is no constant
// through memory.
Loops orderReductionLoops(mlir::linalg::GenericOp op);

// Whether `op` only multiplies two tensors, element by element.
bool isElementwiseProduct(mlir::linalg::GenericOp op);

} // namespace mlc

#endif // MLC_COMPILER_PRODUCT_PRODUCT_H
