#include "compiler/kernels/generate/crossed_rows.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlc {
namespace {

using Values = KernelBuilder::Values;

Value add(KernelBuilder &b, Value x, Value y) { return arith::AddFOp::create(b, x, y); }
Value multiply(KernelBuilder &b, Value x, Value y) { return arith::MulFOp::create(b, x, y); }

void storeVector(KernelBuilder &b, Value vector, Address address) {
  store(b, vector, address, Lanes::all(b.machine.lanes), floatBytes);
}
Value getZeros(KernelBuilder &b) { return b.splat(b.number(b.getF32Type(), 0), b.machine.lanes); }
Address locateTerm(KernelBuilder &b, Address row, const Index &term) {
  return b.advance(row, term * floatBytes + CrossedLayout::rowTermsAt);
}

// The first of a row's three passes multiplies its terms by their factors, and leaves the sums of
// their sizes in the row's first line.
class RowCopier {
public:
  RowCopier(KernelBuilder &b, const Crossing &crossing, Address to)
      : b(b), crossing(crossing), to(to), lanes(b.machine.lanes), zeros(getZeros(b)) {}

  void copyFrom(Address row) {
    const CrossedLayout &layout = crossing.layout;
    int64_t end = roundUp(layout.steps(), lanes).constant() * CrossedLayout::termsPerStep;
    for (; end > layout.depth; end -= lanes)
      storeVector(b, zeros, locateTerm(b, to, end - lanes));
    storeVector(b, copy(crossing.depth, row, 0, zeros), to);
  }

private:
  // The terms from number `first` on.
  Value copy(ArrayRef<Crossing::Loop> loops, Address from, const Index &first, Value sizes) {
    const Crossing::Loop &loop = loops.front();
    auto copyInner = [&](const Index &i, ValueRange sums) {
      int64_t inner = 1;
      for (const Crossing::Loop &each : loops.drop_front())
        inner *= each.size;
      return Values{
          copy(loops.drop_front(), b.advance(from, i * loop.stride), first + i * inner, sums[0])};
    };
    if (loops.size() > 1)
      return b.loop({0, loop.size}, sizes, copyInner)[0];
    auto copyVector = [&](const Index &i, const Lanes &part, Value sum) {
      Value given = load(b, b.advance(from, i * loop.stride), b.getF32Type(), part, loop.stride);
      Value factors = loadFloats(b, b.advance(crossing.factors, (first + i) * floatBytes));
      Value terms = multiply(b, b.splat(given, lanes), factors);
      if (!part.isFull())
        terms = arith::SelectOp::create(b, laneMask(b, part), terms, zeros);
      storeVector(b, terms, locateTerm(b, to, first + i));
      return add(b, sum, math::AbsFOp::create(b, terms));
    };
    int64_t whole = loop.size / lanes, rest = loop.size % lanes;
    sizes = b.loop({0, whole}, sizes, [&](const Index &vector, ValueRange sums) {
      return Values{copyVector(vector * lanes, Lanes::all(lanes), sums[0])};
    })[0];
    return rest ? copyVector(whole * lanes, {lanes, rest}, sizes) : sizes;
  }

  KernelBuilder &b;
  const Crossing &crossing;
  Address to;
  int lanes;
  Value zeros;
};

// The other two passes, each of which waits for the one before. Their sums are taken with
// additions, whose latency is half that of a multiply-add.
class RowScaler {
public:
  RowScaler(KernelBuilder &b, Address row, const Index &depth)
      : b(b), row(row), depth(depth), steps(ceilDiv(depth, CrossedLayout::termsPerStep)),
        lanes(b.machine.lanes), scale(b.advance(row, CrossedLayout::rowScaleAt)) {}

  void chooseScale() {
    Value sizes = total(loadFloats(b, row));
    Value rough = clamp(exponentOf(multiply(b, sizes, divide(1, depth))), mostShift - mostExponent,
                        mostExponent - mostShift);
    auto [excess, squares] = sumExcess(powerOfTwo(negate(rough)));
    Value shift = chooseShift(squares), exponent = arith::AddIOp::create(b, rough, shift);
    // A row of zeros gives exactly that.
    Value isZero = arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, sizes, number(0));
    store(b, arith::SelectOp::create(b, isZero, sizes, powerOfTwo(exponent)), scale);
    store(b, multiply(b, excess, powerOfTwo(negate(arith::AddIOp::create(b, shift, shift)))),
          b.advance(row, CrossedLayout::rowExcessAt));
  }

  void divideByScale() {
    Value exponent = exponentOf(load(b, scale, b.getF32Type()));
    Value inverse = b.splat(powerOfTwo(negate(exponent)), lanes);
    b.loop({0, ceilDiv(depth, lanes)}, [&](const Index &vector) {
      storeVector(b, multiply(b, loadTerms(vector * lanes), inverse),
                  locateTerm(b, row, vector * lanes));
    });
  }

private:
  static constexpr int fractionBits = 23, exponentBias = 127, mostExponent = 126, mostShift = 8;

  Value number(double value) { return b.number(b.getF32Type(), value); }
  Value integer(int value) { return b.number(b.getI32Type(), value); }
  Value negate(Value x) { return arith::SubIOp::create(b, integer(0), x); }
  Value clamp(Value x, int least, int most) {
    return arith::MinSIOp::create(b, arith::MaxSIOp::create(b, x, integer(least)), integer(most));
  }
  Value divide(double x, const Index &count) {
    return arith::DivFOp::create(b, number(x),
                                 arith::SIToFPOp::create(b, b.getF32Type(), b.i64(count)));
  }
  // The logarithm, rounded down.
  Value exponentOf(Value x) {
    Value bits = arith::BitcastOp::create(b, b.getI32Type(), x);
    return arith::SubIOp::create(b, arith::ShRUIOp::create(b, bits, integer(fractionBits)),
                                 integer(exponentBias));
  }
  Value powerOfTwo(Value exponent) {
    Value biased = arith::AddIOp::create(b, exponent, integer(exponentBias));
    return arith::BitcastOp::create(b, b.getF32Type(),
                                    arith::ShLIOp::create(b, biased, integer(fractionBits)));
  }
  Value total(Value vector) {
    return foldByHalves(b, vector, [&](Value x, Value y) { return add(b, x, y); });
  }
  Value loadTerms(const Index &first) { return loadFloats(b, locateTerm(b, row, first)); }

  // One term of each of the steps in three vectors. Those all lie in different lanes.
  Value pickTerms(const Index &first, int place) {
    Value terms = loadTerms(first);
    for (int vector = 1; vector < CrossedLayout::termsPerStep; ++vector) {
      auto order = llvm::map_to_vector(llvm::seq<int64_t>(lanes), [&](int64_t lane) {
        return (vector * lanes + lane) % CrossedLayout::termsPerStep == place ? lanes + lane : lane;
      });
      terms = vector::ShuffleOp::create(b, terms, loadTerms(first + vector * lanes), order);
    }
    auto aligned = llvm::map_to_vector(llvm::seq<int64_t>(lanes),
                                       [&](int64_t lane) { return (lane + place) % lanes; });
    return vector::ShuffleOp::create(b, terms, terms, aligned);
  }

  // Of the products of the row's own crossed terms, which each of its sums gains: their sum, and
  // that of their squares.
  std::pair<Value, Value> sumExcess(Value factor) {
    factor = b.splat(factor, lanes);
    auto addSteps = [&](const Index &i, ValueRange sums) {
      Index first = i * lanes * CrossedLayout::termsPerStep;
      Value products = multiply(b, multiply(b, pickTerms(first, 0), factor),
                                multiply(b, pickTerms(first, 1), factor));
      return Values{add(b, sums[0], products), add(b, sums[1], multiply(b, products, products))};
    };
    Values sums = b.loop({0, ceilDiv(steps, lanes)}, Values(2, getZeros(b)), addSteps);
    return {total(sums[0]), total(sums[1])};
  }

  // The error is least where those products are as large as a column's own, which are about 1. That
  // takes the fourth root of their mean square. It is far from the terms' mean if few are large.
  Value chooseShift(Value squares) {
    Value rounded = exponentOf(multiply(b, squares, divide(4, steps)));
    return clamp(arith::ShRSIOp::create(b, rounded, integer(2)), -mostShift, mostShift);
  }

  KernelBuilder &b;
  Address row;
  Index depth, steps;
  int lanes;
  Address scale;
};

// A subroutine of the first row, the bytes and the terms of each, and their number.
void scaleRows(KernelBuilder &b, ValueRange arguments) {
  Address first{arguments[0]};
  Index rowBytes = b.toIndex(arguments[1]), depth = b.toIndex(arguments[2]);
  Range rows{0, b.toIndex(arguments[3])};
  auto scaler = [&](const Index &row) {
    return RowScaler(b, b.advance(first, row * rowBytes), depth);
  };
  b.loop(rows, [&](const Index &row) { scaler(row).chooseScale(); });
  b.loop(rows, [&](const Index &row) { scaler(row).divideByScale(); });
}

} // namespace

void prepareCrossedRows(KernelBuilder &b, const Crossing &crossing, const Index &count,
                        function_ref<Address(const Index &)> locate) {
  // Each pass takes as many rows as stay in the first cache, so that their waits overlap.
  int64_t rowBytes = crossing.layout.rowBytes();
  int64_t rowsPerPass = std::max<int64_t>(b.machine.l1 / 4 / rowBytes, 1);
  auto locatePrepared = [&](const Index &row) { return b.advance(crossing.rows, row * rowBytes); };
  b.loop({0, ceilDiv(count, rowsPerPass)}, [&](const Index &number) {
    Range rows{number * rowsPerPass,
               rowsPerPass == 1 ? number + 1 : min((number + 1) * rowsPerPass, count)};
    b.loop(rows, [&](const Index &row) {
      RowCopier(b, crossing, locatePrepared(row)).copyFrom(locate(row));
    });
    b.call("scale_crossed_rows",
           {b.pointer(locatePrepared(rows.begin)), b.i64(rowBytes), b.i64(crossing.layout.depth),
            b.i64(rows.size())},
           scaleRows);
  });
}

} // namespace mlc
