// The instructions that multiply several narrow numbers and add them into each 32-bit lane.
#ifndef MLC_COMPILER_TARGET_DOT_H
#define MLC_COMPILER_TARGET_DOT_H

#include "compiler/target/machine.h"

#include "mlir/IR/Builders.h"

namespace mlc {

// One row of a target's table. Its block is one row, by a vector of columns, by `terms`:
//
//   sums[column] += left[column * terms + t] * right[column * terms + t], for each t < terms
//
// One operand is a weight, which is packed so: the right, unless it is in blocks. The other repeats
// the row's terms, which fill 32 bits, in every lane. Integers are summed in i32, and bf16 in f32.
//
// A square one has terms of 64 bits and vectors of four lanes. It takes two rows by two columns,
// and its sums are the first row's two and then the second's. Two of them do the above for two
// rows.
struct DotInstruction {
  enum class Number : uint8_t { U8, I8, I16, BF16 };
  using Emitter = mlir::Value (*)(mlir::ImplicitLocOpBuilder &b, mlir::Value sums, mlir::Value left,
                                  mlir::Value right);

  // How many times as fast as in f32 a product runs with it, if arithmetic bounds both.
  double speedup() const { return static_cast<double>(terms) * (isSquare ? 2 : 1) / cost; }
  bool isInteger() const { return right != Number::BF16; }

  // What plans call it.
  llvm::StringRef name;
  Number left, right;
  int terms;
  // In vector instructions, for a vector of columns.
  int cost = 1;
  bool isSquare = false;
  // The vector registers that it needs beside its operands and the one that any product has.
  int temporaries = 0;
  // Each two neighbouring products are summed in 16 bits, with saturation. That is exact if no two
  // such weights sum to more than 128 either way.
  bool saturatesPairs = false;
  // Subnormal operands and sums count as zero.
  bool flushesSubnormals = false;
  // Each two products are summed first, and that and the sum are rounded to an odd last bit.
  bool roundsPairsToOdd = false;
  Emitter emit;
  // If it saturates pairs, its two halves: `sums` of 16 bits gain each pair of products, and two
  // neighbours of those become one of 32 bits. Small products can take the first several times.
  Emitter emitPairs = nullptr;
  mlir::Value (*emitPairTotals)(mlir::ImplicitLocOpBuilder &b, mlir::Value pairs) = nullptr;
};

// The fastest that suits. Null if the machine has none.
const DotInstruction *findDot(const Machine &machine,
                              llvm::function_ref<bool(const DotInstruction &)> suits);
// One that is not square.
const DotInstruction *findBf16Dot(const Machine &machine);

// The instruction, or the same arithmetic in portable operations if `machine` emulates it.
mlir::Value emitDot(mlir::ImplicitLocOpBuilder &b, const Machine &machine,
                    const DotInstruction &dot, mlir::Value sums, mlir::Value left,
                    mlir::Value right);

using ValuePair = std::pair<mlir::Value, mlir::Value>;

// For a square one. `left` is that of each of two rows, and `sums` is their two vectors as
// exchangeHalves leaves them.
ValuePair emitSquares(mlir::ImplicitLocOpBuilder &b, const Machine &machine,
                      const DotInstruction &dot, ValuePair sums, ValuePair left, mlir::Value right);
// The first halves of two vectors, and their second halves. It is its own inverse.
ValuePair exchangeHalves(mlir::ImplicitLocOpBuilder &b, mlir::Value first, mlir::Value second);

// The two halves of one that saturates pairs. No sum may overflow.
mlir::Value emitPairs(mlir::ImplicitLocOpBuilder &b, const Machine &machine,
                      const DotInstruction &dot, mlir::Value sums, mlir::Value left,
                      mlir::Value right);
mlir::Value emitPairTotals(mlir::ImplicitLocOpBuilder &b, const Machine &machine,
                           const DotInstruction &dot, mlir::Value pairs);

} // namespace mlc

#endif // MLC_COMPILER_TARGET_DOT_H
