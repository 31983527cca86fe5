#include "compiler/target/dot.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlc {
namespace {

// Does what a row of the table says that its instruction does.
class PortableDot {
public:
  PortableDot(ImplicitLocOpBuilder &b, const DotInstruction &dot, int64_t lanes)
      : b(b), dot(dot), integers(VectorType::get(lanes, b.getI32Type())) {}

  Value emitInteger(Value sums, Value left, Value right) {
    auto multiply = [&](int term) -> Value {
      Value x = takeInteger(left, dot.left, term);
      return arith::MulIOp::create(b, x, takeInteger(right, dot.right, term));
    };
    for (int term = 0; term < dot.terms; term += 2) {
      Value first = multiply(term);
      Value pair = arith::AddIOp::create(b, first, multiply(term + 1));
      if (dot.saturatesPairs) {
        pair = arith::MaxSIOp::create(b, pair, splat(INT16_MIN));
        pair = arith::MinSIOp::create(b, pair, splat(INT16_MAX));
      }
      sums = arith::AddIOp::create(b, sums, pair);
    }
    return sums;
  }

  Value emitBf16(Value sums, Value left, Value right) {
    auto widen = [&](Value operand, int term) {
      auto words = cast<VectorType>(operand.getType()).clone(b.getI16Type());
      Value bits = takeInteger(arith::BitcastOp::create(b, words, operand),
                               DotInstruction::Number::I16, term);
      return flush(asFloats(arith::ShLIOp::create(b, bits, splat(16))));
    };
    auto multiply = [&](int term) {
      Value x = widen(left, term);
      return flush(arith::MulFOp::create(b, x, widen(right, term)));
    };
    if (dot.roundsPairsToOdd) {
      for (int term = 0; term < dot.terms; term += 2) {
        Value first = multiply(term), pair = addToOdd(first, multiply(term + 1));
        sums = addToOdd(flush(sums), pair);
      }
    } else {
      // The last term is first, with a rounding after each.
      for (int term = dot.terms; term-- > 0;) {
        Value x = widen(left, term), y = widen(right, term);
        sums = math::FmaOp::create(b, x, y, flush(sums));
      }
    }
    return flush(sums);
  }

private:
  Value splat(int32_t value) {
    return arith::ConstantOp::create(b, DenseElementsAttr::get(integers, value));
  }

  // One term of each lane, in 32 bits.
  Value takeInteger(Value operand, DotInstruction::Number number, int term) {
    auto places = llvm::map_to_vector(llvm::seq(integers.getNumElements()),
                                      [&](int64_t lane) { return lane * dot.terms + term; });
    Value taken = vector::ShuffleOp::create(b, operand, operand, places);
    if (number == DotInstruction::Number::U8)
      return arith::ExtUIOp::create(b, integers, taken);
    return arith::ExtSIOp::create(b, integers, taken);
  }

  Value asFloats(Value bits) {
    return arith::BitcastOp::create(b, integers.clone(b.getF32Type()), bits);
  }
  Value asBits(Value floats) { return arith::BitcastOp::create(b, integers, floats); }

  // Of a subnormal, only the sign may stay.
  Value flush(Value floats) {
    if (!dot.flushesSubnormals)
      return floats;
    constexpr int32_t exponentBits = 0x7f800000;
    Value bits = asBits(floats), exponent = arith::AndIOp::create(b, bits, splat(exponentBits));
    Value isTiny = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, exponent, splat(0));
    return asFloats(
        arith::SelectOp::create(b, isTiny, arith::AndIOp::create(b, bits, splat(INT32_MIN)), bits));
  }

  // An inexact sum is cut towards zero, and its last bit is set. Knuth's two-sum gives what
  // rounding to nearest lost.
  Value addToOdd(Value x, Value y) {
    auto subtract = [&](Value u, Value v) -> Value { return arith::SubFOp::create(b, u, v); };
    Value sum = arith::AddFOp::create(b, x, y), ofY = subtract(sum, x);
    Value lostOfX = subtract(x, subtract(sum, ofY));
    Value lost = arith::AddFOp::create(b, lostOfX, subtract(y, ofY));
    Value isInexact = arith::CmpFOp::create(b, arith::CmpFPredicate::ONE, lost, asFloats(splat(0)));
    Value bits = asBits(sum);
    Value wasRoundedOut =
        arith::ShRUIOp::create(b, arith::XOrIOp::create(b, bits, asBits(lost)), splat(31));
    Value odd = arith::OrIOp::create(b, arith::SubIOp::create(b, bits, wasRoundedOut), splat(1));
    return flush(asFloats(arith::SelectOp::create(b, isInexact, odd, bits)));
  }

  ImplicitLocOpBuilder &b;
  const DotInstruction &dot;
  VectorType integers;
};

// The parts of 64 bits in two vectors of one type are numbered in a row.
Value pickParts(ImplicitLocOpBuilder &b, Value first, Value second, ArrayRef<int64_t> parts) {
  Type element = cast<VectorType>(first.getType()).getElementType();
  int64_t length = 64 / element.getIntOrFloatBitWidth();
  SmallVector<int64_t> places;
  for (int64_t part : parts)
    llvm::append_range(places, llvm::seq(part * length, (part + 1) * length));
  return vector::ShuffleOp::create(b, first, second, places);
}

Value emitPortable(ImplicitLocOpBuilder &b, const Machine &machine, const DotInstruction &dot,
                   Value sums, Value left, Value right) {
  PortableDot portable(b, dot, machine.lanes);
  return dot.isInteger() ? portable.emitInteger(sums, left, right)
                         : portable.emitBf16(sums, left, right);
}

Value emitSquare(ImplicitLocOpBuilder &b, const Machine &machine, const DotInstruction &dot,
                 Value sums, Value rows, Value right, int64_t firstColumn) {
  int64_t first = firstColumn, second = first + 1;
  if (!machine.emulatesDots)
    return dot.emit(b, sums, rows, pickParts(b, right, right, {first, second}));
  Value left = pickParts(b, rows, rows, {0, 0, 1, 1});
  return emitPortable(b, machine, dot, sums, left,
                      pickParts(b, right, right, {first, second, first, second}));
}

} // namespace

const DotInstruction *findDot(const Machine &machine,
                              function_ref<bool(const DotInstruction &)> suits) {
  auto found = llvm::find_if(machine.dots, [&](const DotInstruction *dot) { return suits(*dot); });
  return found == machine.dots.end() ? nullptr : *found;
}

const DotInstruction *findBf16Dot(const Machine &machine) {
  return findDot(machine,
                 [](const DotInstruction &dot) { return !dot.isInteger() && !dot.isSquare; });
}

Value emitDot(ImplicitLocOpBuilder &b, const Machine &machine, const DotInstruction &dot,
              Value sums, Value left, Value right) {
  if (!dot.isSquare)
    return machine.emulatesDots ? emitPortable(b, machine, dot, sums, left, right)
                                : dot.emit(b, sums, left, right);
  // A row alone is the first of one square and the second of the other, beside zeros.
  Value zeros = arith::ConstantOp::create(b, b.getZeroAttr(left.getType()));
  constexpr int64_t row = 0, none = 4;
  sums = emitSquare(b, machine, dot, sums, pickParts(b, left, zeros, {row, none}), right, 0);
  return emitSquare(b, machine, dot, sums, pickParts(b, left, zeros, {none, row}), right, 2);
}

ValuePair emitSquares(ImplicitLocOpBuilder &b, const Machine &machine, const DotInstruction &dot,
                      ValuePair sums, ValuePair left, Value right) {
  Value rows = pickParts(b, left.first, left.second, {0, 4});
  return {emitSquare(b, machine, dot, sums.first, rows, right, 0),
          emitSquare(b, machine, dot, sums.second, rows, right, 2)};
}

ValuePair exchangeHalves(ImplicitLocOpBuilder &b, Value first, Value second) {
  return {pickParts(b, first, second, {0, 2}), pickParts(b, first, second, {1, 3})};
}

// Adds each two neighbouring lanes.
static Value addNeighbours(ImplicitLocOpBuilder &b, Value vector) {
  auto take = [&](int64_t first) -> Value {
    int64_t count = cast<VectorType>(vector.getType()).getNumElements() / 2;
    return vector::ShuffleOp::create(
        b, vector, vector,
        llvm::map_to_vector(llvm::seq(count), [&](int64_t lane) { return 2 * lane + first; }));
  };
  Value even = take(0);
  return arith::AddIOp::create(b, even, take(1));
}

Value emitPairs(ImplicitLocOpBuilder &b, const Machine &machine, const DotInstruction &dot,
                Value sums, Value left, Value right) {
  if (!machine.emulatesDots)
    return dot.emitPairs(b, sums, left, right);
  VectorType words = cast<VectorType>(left.getType()).clone(b.getI16Type());
  Value x = arith::ExtUIOp::create(b, words, left), y = arith::ExtSIOp::create(b, words, right);
  return arith::AddIOp::create(b, sums, addNeighbours(b, arith::MulIOp::create(b, x, y)));
}

Value emitPairTotals(ImplicitLocOpBuilder &b, const Machine &machine, const DotInstruction &dot,
                     Value pairs) {
  if (!machine.emulatesDots)
    return dot.emitPairTotals(b, pairs);
  return addNeighbours(
      b, arith::ExtSIOp::create(b, cast<VectorType>(pairs.getType()).clone(b.getI32Type()), pairs));
}

} // namespace mlc
