// Index arithmetic, addresses and loops for generated kernels. What is known at compile time folds
// away, so one piece of generator code serves static and dynamic shapes.
#ifndef MLC_COMPILER_EMIT_BUILDER_H
#define MLC_COMPILER_EMIT_BUILDER_H

#include "compiler/target/machine.h"

#include "mlir/IR/Builders.h"

#include <map>

namespace mlc {

class KernelBuilder;

// The i64 `scale * value + offset`. The offset stays apart so that it ends as a displacement.
class Index {
public:
  // Stops the compiler at ShapedType::kDynamic, which is no number.
  Index(int64_t constant = 0);
  Index(KernelBuilder &builder, mlir::Value value);

  bool isConstant() const { return !value; }
  bool is(int64_t constant) const { return isConstant() && offset == constant; }
  // Stops the compiler if it is none.
  int64_t constant() const;
  // The constant, or a guess made with nominalSize.
  int64_t estimate() const { return isConstant() ? offset : nominalSize * std::abs(scale); }

  // True only if the two are equal whatever happens at run time.
  bool operator==(const Index &other) const {
    return value == other.value && scale == other.scale && offset == other.offset;
  }

  friend Index operator+(const Index &a, const Index &b);
  friend Index operator*(const Index &a, const Index &b);
  // The operands are not negative. A divisor of 0 counts as 1, so that empty shapes do not trap.
  friend Index operator/(const Index &a, const Index &b);
  friend Index min(const Index &a, const Index &b);
  friend Index max(const Index &a, const Index &b);
  friend class KernelBuilder;

private:
  KernelBuilder *builder = nullptr;
  mlir::Value value;
  int64_t scale = 0;
  int64_t offset = 0;
};

// Declared again, so that they are found for two plain numbers too.
Index operator+(const Index &a, const Index &b);
Index operator*(const Index &a, const Index &b);
Index operator/(const Index &a, const Index &b);
Index min(const Index &a, const Index &b);
Index max(const Index &a, const Index &b);
inline Index operator-(const Index &a, const Index &b) { return a + b * -1; }
inline Index operator%(const Index &a, const Index &b) { return a - a / b * b; }
inline Index ceilDiv(const Index &a, const Index &b) { return (a + b - 1) / b; }
inline Index roundUp(const Index &a, const Index &b) { return ceilDiv(a, b) * b; }
inline Index clamp(const Index &a, const Index &low, const Index &high) {
  return min(max(a, low), high);
}

struct Range {
  Index begin;
  Index end;
  Index size() const { return end - begin; }
};

// A byte address.
struct Address {
  mlir::Value pointer;
  int64_t displacement = 0;
};

// The lanes of a vector that take part: the first `active` of `count`. One lane is a scalar.
struct Lanes {
  int count = 1;
  Index active = 1;

  static Lanes all(int count) { return {count, count}; }
  bool isFull() const { return active.is(count); }
};

class KernelBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using Values = llvm::SmallVector<mlir::Value>;

  KernelBuilder(mlir::Location loc, const mlir::OpBuilder &at, const Machine &machine)
      : ImplicitLocOpBuilder(loc, at), machine(machine) {}

  const Machine &machine;

  // Takes a signed integer or an `index`.
  Index toIndex(mlir::Value value);
  mlir::Value i64(const Index &index);
  mlir::Value indexValue(const Index &index);
  // A scalar or a splat of an integer or float type.
  mlir::Value number(mlir::Type type, double value);
  mlir::Value constant(mlir::TypedAttr value);
  // A vector is returned as it is.
  mlir::Value splat(mlir::Value value, int lanes);

  mlir::Value less(const Index &a, const Index &b);
  // On conditions. All but `countIf`, which gives 0 or 1, take vectors too.
  mlir::Value both(mlir::Value x, mlir::Value y);
  mlir::Value either(mlir::Value x, mlir::Value y);
  mlir::Value negate(mlir::Value condition);
  mlir::Value any(mlir::Value vector);
  Index countIf(mlir::Value condition);
  Index select(mlir::Value condition, const Index &a, const Index &b);

  Address advance(Address address, const Index &bytes);
  mlir::Value pointer(Address address);

  // Builds `Op` unless the same one, built by this function, is in scope.
  template <typename Op, typename... Operands>
  mlir::Value shared(mlir::Type type, Operands... operands) {
    return shared(mlir::OperationName(Op::getOperationName(), context), type, {operands...});
  }

  // Control flow. A loop that is known to run at most once, or a known condition, leaves no trace.
  void loop(const Range &range, llvm::function_ref<void(Index)> body);
  Values loop(const Range &range, mlir::ValueRange carried,
              llvm::function_ref<Values(Index, mlir::ValueRange)> body);
  Values loopWhile(mlir::ValueRange carried,
                   llvm::function_ref<mlir::Value(mlir::ValueRange)> goesOn,
                   llvm::function_ref<Values(mlir::ValueRange)> body);
  // Walks `count` elements in whole vectors, and then in one with the rest.
  void forEachVector(const Index &count, int lanes,
                     llvm::function_ref<void(const Index &first, const Lanes &)> body);
  Values choose(mlir::Value condition, mlir::TypeRange results, llvm::function_ref<Values()> then,
                llvm::function_ref<Values()> otherwise);
  void when(mlir::Value condition, llvm::function_ref<void()> then,
            llvm::function_ref<void()> otherwise = nullptr);
  // Walks a range of a row-major grid with rows of `width`: one call for each row that it touches.
  void forEachRun(const Range &range, const Index &width,
                  llvm::function_ref<void(Index row, Range columns)> body);

  // Calls code that all of a model's kernels share, and that is therefore compiled once. Its name
  // stands for all that `define` depends on. `define` runs later, and calls no other subroutine.
  using Definition = std::function<void(KernelBuilder &, mlir::ValueRange arguments)>;
  void call(const std::string &name, mlir::ValueRange arguments, Definition define);
  struct Subroutine {
    mlir::FunctionType type;
    Definition define;
  };
  std::map<std::string, Subroutine> subroutines;

private:
  using Key = std::tuple<const void *, const void *, const void *, const void *>;
  class Scope;

  mlir::Value shared(mlir::OperationName name, mlir::Type type, mlir::ValueRange operands);
  mlir::Value remember(const Key &key, llvm::function_ref<mlir::Value()> build);

  llvm::DenseMap<Key, mlir::Value> known;
  llvm::SmallVector<Key> knownOrder;
};

// The part of `total` work items that falls to one piece.
inline Range share(const Index &total, const Index &piece, const Index &pieces) {
  if (pieces.is(1))
    return {0, total};
  return {total * piece / pieces, total * (piece + 1) / pieces};
}

// The coordinates of a row-major position.
llvm::SmallVector<Index> delinearize(Index position, llvm::ArrayRef<Index> sizes);
Index product(llvm::ArrayRef<Index> sizes);
llvm::SmallVector<Index> rowMajorStrides(llvm::ArrayRef<Index> sizes, const Index &elementBytes);

} // namespace mlc

#endif // MLC_COMPILER_EMIT_BUILDER_H
