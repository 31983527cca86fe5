#include "compiler/kernels/generate/crossed_kernel.h"

#include "compiler/emit/fast_math.h"
#include "compiler/target/crossed_step.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlc {
namespace {

using Values = KernelBuilder::Values;

Value add(KernelBuilder &b, Value x, Value y) { return arith::AddFOp::create(b, x, y); }
Value multiply(KernelBuilder &b, Value x, Value y) { return arith::MulFOp::create(b, x, y); }

Value loadVector(KernelBuilder &b, Address address) {
  return load(b, address, b.getF32Type(), Lanes::all(b.machine.lanes), floatBytes);
}
Value broadcast(KernelBuilder &b, Address address) {
  return b.splat(load(b, address, b.getF32Type()), b.machine.lanes);
}

// A row takes three passes, each of which waits for the one before. Its sums are taken with
// additions, whose latency is half that of a multiply-add.
class RowPreparer {
public:
  RowPreparer(KernelBuilder &b, const Crossing &crossing, Address to)
      : b(b), crossing(crossing), layout(crossing.layout), to(to), lanes(b.machine.lanes),
        zeros(b.splat(number(0), lanes)), scale(b.advance(to, layout.rowScaleAt())) {}

  // Leaves the sum of the terms' sizes in the place of the scale.
  void copyFrom(Address row) {
    int64_t end = roundUp(layout.steps(), lanes).constant() * CrossedLayout::termsPerStep;
    for (; end > layout.depth; end -= lanes)
      storeVector(zeros, end - lanes);
    store(b, total(copy(crossing.depth, row, 0, zeros)), scale);
  }

  void chooseScale() {
    Value sizes = load(b, scale, b.getF32Type());
    Value rough = clamp(exponentOf(sizes, 1.0 / static_cast<double>(layout.depth)),
                        mostShift - mostExponent, mostExponent - mostShift);
    auto [excess, squares] = sumExcess(powerOfTwo(negate(rough)));
    Value shift = chooseShift(squares), exponent = arith::AddIOp::create(b, rough, shift);
    // A row of zeros gives exactly that.
    Value isZero = arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, sizes, number(0));
    store(b, arith::SelectOp::create(b, isZero, sizes, powerOfTwo(exponent)), scale);
    store(b, multiply(b, excess, powerOfTwo(negate(arith::AddIOp::create(b, shift, shift)))),
          b.advance(to, layout.rowExcessAt()));
  }

  void divideByScale() {
    Value exponent = exponentOf(load(b, scale, b.getF32Type()), 1);
    Value inverse = b.splat(powerOfTwo(negate(exponent)), lanes);
    b.loop({0, ceilDiv(layout.depth, lanes)}, [&](const Index &vector) {
      storeVector(multiply(b, loadTerms(vector * lanes), inverse), vector * lanes);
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
  // The logarithm of `x * factor`, rounded down.
  Value exponentOf(Value x, double factor) {
    Value bits = arith::BitcastOp::create(b, b.getI32Type(), multiply(b, x, number(factor)));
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
  Value loadTerms(const Index &first) { return loadVector(b, b.advance(to, first * floatBytes)); }
  void storeVector(Value terms, const Index &first) {
    store(b, terms, b.advance(to, first * floatBytes), Lanes::all(lanes), floatBytes);
  }

  // Multiplies the terms from number `first` on by their factors, and sums their sizes.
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
      Value factors = loadVector(b, b.advance(crossing.factors, (first + i) * floatBytes));
      Value terms = multiply(b, b.splat(given, lanes), factors);
      if (!part.isFull())
        terms = arith::SelectOp::create(b, laneMask(b, part), terms, zeros);
      storeVector(terms, first + i);
      return add(b, sum, math::AbsFOp::create(b, terms));
    };
    int64_t whole = loop.size / lanes, rest = loop.size % lanes;
    sizes = b.loop({0, whole}, sizes, [&](const Index &vector, ValueRange sums) {
      return Values{copyVector(vector * lanes, Lanes::all(lanes), sums[0])};
    })[0];
    return rest ? copyVector(whole * lanes, {lanes, rest}, sizes) : sizes;
  }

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
    Values sums = b.loop({0, ceilDiv(layout.steps(), lanes)}, {zeros, zeros}, addSteps);
    return {total(sums[0]), total(sums[1])};
  }

  // The error is least where those products are as large as a column's own, which are about 1. That
  // takes the fourth root of their mean square. It is far from the terms' mean if few are large.
  Value chooseShift(Value squares) {
    Value rounded = exponentOf(squares, 4.0 / static_cast<double>(layout.steps()));
    return clamp(arith::ShRSIOp::create(b, rounded, integer(2)), -mostShift, mostShift);
  }

  KernelBuilder &b;
  const Crossing &crossing;
  const CrossedLayout &layout;
  Address to;
  int lanes;
  Value zeros;
  Address scale;
};

// The first step's lines are where the weight's access points.
Address locateLine(TileAccess &access, const Cell &cell, const Index &line) {
  return access.b.advance(access.addressOf(access.nest.panels->access, cell),
                          (line - CrossedLayout::FirstTerm) *
                              access.nest.crossing->layout.lineBytes());
}

Address locateRow(TileAccess &access, size_t cell) {
  auto row = static_cast<int64_t>(cell) / access.tile.vectors;
  return access.b.advance(access.tile.preparedRows, row * access.nest.crossing->layout.rowBytes());
}

// The same arithmetic as CrossedStep's, in whatever order LLVM likes.
Values addPortableStep(TileAccess &access, ArrayRef<Cell> cells, const Index &step,
                       ValueRange sums) {
  KernelBuilder &b = access.b;
  Values next;
  for (auto [i, cell] : llvm::enumerate(cells)) {
    Values row, column;
    for (int64_t place = 0; place < CrossedLayout::termsPerStep; ++place) {
      Index term = step * CrossedLayout::termsPerStep + place;
      row.push_back(broadcast(b, b.advance(locateRow(access, i), term * floatBytes)));
      column.push_back(loadVector(b, locateLine(access, cell, term + CrossedLayout::FirstTerm)));
    }
    next.push_back(multiplyAdd(b, add(b, row[0], column[1]), add(b, row[1], column[0]),
                               multiplyAdd(b, row[2], column[2], sums[i])));
  }
  return next;
}

} // namespace

void prepareCrossedRows(KernelBuilder &b, const Crossing &crossing, const Index &count,
                        function_ref<Address(const Index &)> locate) {
  // Each pass takes as many rows as stay in the first cache, so that their waits overlap.
  int64_t rowBytes = crossing.layout.rowBytes();
  int64_t group = std::max<int64_t>(b.machine.l1 / 4 / rowBytes, 1);
  b.loop({0, ceilDiv(count, group)}, [&](const Index &number) {
    Range rows{number * group, group == 1 ? number + 1 : min((number + 1) * group, count)};
    auto preparer = [&](const Index &row) {
      return RowPreparer(b, crossing, b.advance(crossing.rows, row * rowBytes));
    };
    b.loop(rows, [&](const Index &row) { preparer(row).copyFrom(locate(row)); });
    b.loop(rows, [&](const Index &row) { preparer(row).chooseScale(); });
    b.loop(rows, [&](const Index &row) { preparer(row).divideByScale(); });
  });
}

Values startCrossedSums(TileAccess &access, ArrayRef<Cell> cells) {
  return llvm::map_to_vector(cells, [&](const Cell &cell) {
    return loadVector(access.b, locateLine(access, cell, CrossedLayout::Starts));
  });
}

Values addCrossedStep(TileAccess &access, ArrayRef<Cell> cells, const Index &step,
                      ValueRange sums) {
  KernelBuilder &b = access.b;
  // A single row, which reads several panels, waits for memory in any order.
  if (b.machine.emulatesDots || access.plan.rows.empty())
    return addPortableStep(access, cells, step, sums);
  const CrossedLayout &layout = access.nest.crossing->layout;
  Index term = step * CrossedLayout::termsPerStep;
  return architecture::emitCrossedStep(
      b, {.rows = {.pointer = b.pointer(b.advance(access.tile.preparedRows, term * floatBytes)),
                   .count = access.tile.rows,
                   .stride = layout.rowBytes(),
                   .termStride = floatBytes},
          .vectors = {.pointer =
                          b.pointer(locateLine(access, cells[0], term + CrossedLayout::FirstTerm)),
                      .count = access.tile.vectors,
                      .stride = b.machine.lanes * floatBytes,
                      .termStride = layout.lineBytes()},
          .sums = sums});
}

Values finishCrossedSums(TileAccess &access, ArrayRef<Cell> cells, ValueRange sums) {
  KernelBuilder &b = access.b;
  const CrossedLayout &layout = access.nest.crossing->layout;
  Values finished;
  access.forgetLoads();
  for (auto [i, cell] : llvm::enumerate(cells)) {
    Address row = locateRow(access, i);
    Value sum =
        arith::SubFOp::create(b, sums[i], broadcast(b, b.advance(row, layout.rowExcessAt())));
    Value scale = multiply(b, broadcast(b, b.advance(row, layout.rowScaleAt())),
                           loadVector(b, locateLine(access, cell, CrossedLayout::Scales)));
    Value initial = b.splat(access.read(access.nest.initials[0], cell), b.machine.lanes);
    finished.push_back(multiplyAdd(b, sum, scale, initial));
  }
  return finished;
}

} // namespace mlc
