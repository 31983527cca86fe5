// Kernels that walk the rows of a CSR or sorted COO matrix. A piece takes whole rows, so no two
// pieces write the same result, and the order of each sum does not depend on their number.
#include "compiler/constants/constants.h"
#include "compiler/emit/fast_math.h"
#include "compiler/emit/sums.h"
#include "compiler/sparse/kernels/kernel.h"
#include "compiler/sparse/storage.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlc::sparse {
namespace {

// How many cache lines of dense rows are asked for before they are needed.
constexpr int64_t linesInFlight = 64;
constexpr int64_t maxLookAhead = MLC_SPARSE_SLACK / sizeof(int64_t) / 2;

class Matrix {
public:
  explicit Matrix(const Kernel &kernel)
      : element(kernel.factors.front().element), elementBytes(getElementBytes(element)),
        lanes(static_cast<int>(kernel.b.machine.lanes * sizeof(float) / elementBytes)),
        kernel(kernel), b(kernel.b), type(kernel.spec.getSparseType()) {
    isCsr = type.levels[0].format == MLC_LEVEL_DENSE;
    rows = field(sizeField(0));
    entries = field(lengthField(valuesField));
    outer = b.advance(kernel.storage, field(isCsr ? positionsField(1) : coordinatesField(0)));
    inner = b.advance(kernel.storage, field(coordinatesField(1)));
    values = b.advance(kernel.storage, field(valuesField));
  }

  Index field(int64_t offset) const { return loadIndex(b.advance(kernel.storage, offset), 8, 0); }
  Address columnAddress(const Index &entry) const {
    return b.advance(inner, entry * type.coordinateBytes);
  }
  Index column(const Index &entry) const { return loadIndex(inner, type.coordinateBytes, entry); }
  Address valueAddress(const Index &entry) const { return b.advance(values, entry * elementBytes); }
  Value value(const Index &entry) const { return load(b, valueAddress(entry), element); }

  // Calls `body` with each row of this piece and the range of its entries.
  void forEachRow(function_ref<void(Index row, Range entries)> body) const {
    Range own{firstRowOf(kernel.piece.number), firstRowOf(kernel.piece.number + 1)};
    b.loop(own, b.i64(startOf(own.begin)), [&](const Index &row, ValueRange start) {
      Index begin = b.toIndex(start[0]);
      Index end = isCsr ? startOf(row + 1) : skipRow(row, begin);
      body(row, {begin, end});
      return Values{b.i64(end)};
    });
  }

  // Asks for the `bytes` at `base` in the dense row that a later entry will need. Past the last
  // entry lies the storage's slack, and a prefetch of any address is harmless.
  void prefetchRow(const Index &entry, Address base, const Index &stride, int64_t bytes) const {
    int64_t lines = llvm::divideCeilSigned(bytes, cacheLine);
    int64_t ahead = std::clamp<int64_t>(linesInFlight / lines, 1, maxLookAhead);
    Address row = b.advance(base, column(entry + ahead) * stride);
    for (int64_t line = 0; line < lines; ++line)
      prefetch(b, b.advance(row, line * cacheLine));
    if (!stride.isConstant() || stride.constant() % cacheLine != 0)
      prefetch(b, b.advance(row, bytes - 1));
  }

  Value zeros(int count) const {
    return b.number(count == 1 ? element : VectorType::get(count, element), 0);
  }

  const Type element;
  const int64_t elementBytes;
  const int lanes;

private:
  Index loadIndex(Address array, int bytes, const Index &i) const {
    Value narrow = load(b, b.advance(array, i * bytes), b.getIntegerType(8 * bytes));
    return b.toIndex(bytes == 8 ? narrow : arith::ExtUIOp::create(b, b.getI64Type(), narrow));
  }

  // The first of 0 to `count` at which `key`, which never decreases, reaches `wanted`.
  Index search(const Index &count, const Index &wanted, function_ref<Index(Index)> key) const {
    Index halvings = 64 - b.toIndex(math::CountLeadingZerosOp::create(b, b.i64(count)));
    Values bounds = {b.i64(0), b.i64(count)};
    bounds = b.loop({0, halvings}, bounds, [&](const Index &, ValueRange known) {
      Index low = b.toIndex(known[0]), high = b.toIndex(known[1]), middle = (low + high) / 2;
      Value before = b.less(key(min(middle, count - 1)), wanted);
      return Values{b.i64(b.select(before, min(middle + 1, high), low)),
                    b.i64(b.select(before, high, middle))};
    });
    return b.toIndex(bounds[0]);
  }

  Index startOf(const Index &row) const {
    if (isCsr)
      return loadIndex(outer, type.positionBytes, row);
    return search(entries, row, [&](const Index &entry) {
      return loadIndex(outer, type.coordinateBytes, entry);
    });
  }

  // Pieces get equal shares of the entries and rows together.
  Index firstRowOf(const Index &piece) const {
    return search(rows, (entries + rows) * piece / kernel.piece.count,
                  [&](const Index &row) { return startOf(row) + row; });
  }

  // The first entry from `begin` on that is not in `row`. It compares a vector of them at a time,
  // since most rows end within it and a branch for each entry would be mispredicted.
  Index skipRow(const Index &row, const Index &begin) const {
    constexpr int width = 16;
    Type i64 = b.getI64Type(), coordinate = b.getIntegerType(8 * type.coordinateBytes);
    // A row whose number is too large for a coordinate is empty, like all after it.
    Value wanted = b.splat(b.createOrFold<arith::TruncIOp>(coordinate, b.i64(row)), width);
    Value base = b.pointer(outer), end = b.i64(entries), full = b.i64(width);
    auto scan = scf::WhileOp::create(
        b, i64, b.i64(begin),
        [&](OpBuilder &builder, Location loc, ValueRange at) {
          ImplicitLocOpBuilder in(loc, builder);
          Value next = LLVM::GEPOp::create(in, base.getType(), coordinate, base, at[0]);
          Value differs =
              arith::CmpIOp::create(in, arith::CmpIPredicate::ne, wanted,
                                    LLVM::LoadOp::create(in, wanted.getType(), next, 1));
          Value bits = LLVM::BitcastOp::create(in, in.getIntegerType(width), differs);
          Value same =
              arith::ExtUIOp::create(in, i64, math::CountTrailingZerosOp::create(in, bits));
          same = arith::MinSIOp::create(in, same, arith::SubIOp::create(in, end, at[0]));
          scf::ConditionOp::create(in,
                                   arith::CmpIOp::create(in, arith::CmpIPredicate::eq, same, full),
                                   ValueRange{arith::AddIOp::create(in, at[0], same)});
        },
        [](OpBuilder &builder, Location loc, ValueRange at) {
          scf::YieldOp::create(builder, loc, at);
        });
    return b.toIndex(scan.getResult(0));
  }

  const Kernel &kernel;
  KernelBuilder &b;
  MlcSparseType type;
  bool isCsr;
  Index rows;
  Index entries;
  // CSR's positions or COO's rows, and the columns.
  Address outer;
  Address inner;
  Address values;
};

// Covers `size` elements with calls that each take up to `most` vectors from `first` on.
void forEachChunk(KernelBuilder &b, const Index &size, int lanes, int64_t most,
                  function_ref<void(Index first, ArrayRef<Lanes> vectors)> body) {
  int64_t chunk = most * lanes;
  b.loop({0, size / chunk},
         [&](const Index &i) { body(i * chunk, SmallVector<Lanes>(most, Lanes::all(lanes))); });
  Index done = size / chunk * chunk;
  if (!size.isConstant())
    return b.loop({0, ceilDiv(size - done, lanes)}, [&](const Index &i) {
      Index first = done + i * lanes;
      body(first, Lanes{lanes, min(size - first, lanes)});
    });
  SmallVector<Lanes> rest;
  for (int64_t first = done.constant(); first < size.constant(); first += lanes)
    rest.push_back({lanes, std::min<int64_t>(size.constant() - first, lanes)});
  if (!rest.empty())
    body(done, rest);
}

Value sumOf(KernelBuilder &b, Values terms) {
  while (terms.size() > 1)
    terms.insert(terms.begin(),
                 arith::AddFOp::create(b, terms.pop_back_val(), terms.pop_back_val()));
  return terms.front();
}

// Whether to write the result past the caches, which saves reading each line first. It takes whole
// aligned lines, and a result so large that it would not have stayed in them. Null if never.
Value shouldStream(const Kernel &kernel, const Matrix &matrix) {
  constexpr int64_t leastBytes = 32 << 20;
  KernelBuilder &b = kernel.b;
  const View &output = kernel.output;
  int64_t row = kernel.spec.rows.front(), column = kernel.spec.columns.front();
  Index rowBytes = kernel.sizes[column] * matrix.elementBytes;
  if (kernel.spec.columns.size() != 1 || output.element != matrix.element ||
      !rowBytes.isConstant() || rowBytes.constant() % cacheLine != 0 ||
      !output.strides[column].is(matrix.elementBytes) || output.strides[row] != rowBytes)
    return nullptr;
  Index address = b.toIndex(LLVM::PtrToIntOp::create(b, b.getI64Type(), b.pointer(output.base)));
  Value aligned = b.less(address % cacheLine, 1);
  return arith::AndIOp::create(b, aligned, b.less(leastBytes, kernel.sizes[row] * rowBytes));
}

} // namespace

void emitSpmv(const Kernel &kernel) {
  // Gathers are slower than scalar loads on many CPUs. Pairs save a tenth of the time where the
  // loads bound it.
  constexpr int pair = 2;
  constexpr int64_t chains = 2, roundEntries = pair * chains, streamAhead = 256;
  KernelBuilder &b = kernel.b;
  Matrix matrix(kernel);
  const View &x = kernel.factors.front();
  auto lookUp = [&](const Index &entry) {
    return load(b, b.advance(x.base, matrix.column(entry) * x.strides[kernel.spec.depth.front()]),
                x.element);
  };
  auto addPair = [&](const Index &first, Value sums) {
    Value factors = matrix.zeros(pair);
    for (int64_t lane = 0; lane < pair; ++lane)
      factors = vector::InsertOp::create(b, lookUp(first + lane), factors, lane);
    return multiplyAdd(b, reload(b, matrix.valueAddress(first), sums.getType(), 1)[0], factors,
                       sums);
  };
  matrix.forEachRow([&](const Index &row, const Range &entries) {
    Index rounds = entries.size() / roundEntries;
    Values sums = sumInBlocks(b, {0, rounds}, Values(chains, matrix.zeros(pair)),
                              [&](const Index &round, ValueRange partial) {
                                Index first = entries.begin + round * roundEntries;
                                prefetch(b, matrix.valueAddress(first + streamAhead));
                                prefetch(b, matrix.columnAddress(first + streamAhead));
                                return llvm::map_to_vector(llvm::seq(chains), [&](int64_t chain) {
                                  return addPair(first + chain * pair, partial[chain]);
                                });
                              });
    Value total =
        foldByHalves(b, sumOf(b, sums), [&](Value u, Value v) { return sumOf(b, {u, v}); });
    sums = b.loop({entries.begin + rounds * roundEntries, entries.end}, total,
                  [&](const Index &entry, ValueRange sum) {
                    return Values{multiplyAdd(b, matrix.value(entry), lookUp(entry), sum[0])};
                  });
    Point point(kernel.sizes.size());
    point[kernel.spec.rows.front()] = row;
    kernel.finish(sums[0], point, {});
  });
}

void emitSpmm(const Kernel &kernel) {
  KernelBuilder &b = kernel.b;
  const KernelSpec &spec = kernel.spec;
  Matrix matrix(kernel);
  const View &x = kernel.factors.front();
  int64_t inner = spec.columns.back();
  ArrayRef<unsigned> outer = ArrayRef(spec.columns).drop_back();
  const Index &width = kernel.sizes[inner], &rowStride = x.strides[spec.depth.front()];
  // One pass over a row's entries is worth a spilled accumulator.
  int64_t most = width.isConstant() ? b.machine.registers : 4;
  if (width.isConstant() && width.constant() > most * matrix.lanes)
    most /= 2;

  Value streams = shouldStream(kernel, matrix);

  auto emitChunk = [&](Point point, const Range &entries, ArrayRef<Lanes> vectors) {
    Address base = kernel.addressOf(x, point);
    auto addEntry = [&](const Index &entry, ValueRange sums) {
      if (x.strides[inner].is(matrix.elementBytes))
        matrix.prefetchRow(entry, base, rowStride,
                           std::ssize(vectors) * matrix.lanes * matrix.elementBytes);
      Value weight = b.splat(matrix.value(entry), matrix.lanes);
      Address at = b.advance(base, matrix.column(entry) * rowStride);
      Values next;
      for (auto [lanes, sum] : llvm::zip(vectors, sums)) {
        Value loaded = b.splat(load(b, at, x.element, lanes, x.strides[inner]), matrix.lanes);
        next.push_back(multiplyAdd(b, weight, loaded, sum));
        at = b.advance(at, x.strides[inner] * matrix.lanes);
      }
      return next;
    };
    Values sums =
        sumInBlocks(b, entries, Values(vectors.size(), matrix.zeros(matrix.lanes)), addEntry);
    for (auto [lanes, sum] : llvm::zip(vectors, sums)) {
      kernel.finish(sum, point, lanes, streams);
      point[inner] = point[inner] + matrix.lanes;
    }
  };
  matrix.forEachRow([&](const Index &row, const Range &entries) {
    b.loop({0, kernel.sizeOf(outer)}, [&](const Index &position) {
      Point point(kernel.sizes.size());
      point[spec.rows.front()] = row;
      kernel.place(point, outer, position);
      forEachChunk(b, width, matrix.lanes, most, [&](const Index &first, ArrayRef<Lanes> vectors) {
        point[inner] = first;
        emitChunk(point, entries, vectors);
      });
    });
  });
  if (streams)
    LLVM::FenceOp::create(b, LLVM::AtomicOrdering::seq_cst);
}

// The output is the sparse input's bytes with other values.
void emitSddmm(const Kernel &kernel) {
  constexpr int64_t chains = 4, mostPrefetched = 1024;
  KernelBuilder &b = kernel.b;
  const KernelSpec &spec = kernel.spec;
  Matrix matrix(kernel);
  Index valuesStart = matrix.field(valuesField);
  Index valuesEnd = valuesStart + matrix.field(lengthField(valuesField)) * matrix.elementBytes;
  Index end = matrix.field(offsetof(MlcSparseTensor, byteSize));
  for (const Range &kept : {Range{0, valuesStart}, Range{valuesEnd, end}}) {
    Range own = share(kept.size(), kernel.piece.number, kernel.piece.count);
    Value to = b.pointer(b.advance(kernel.output.base, kept.begin + own.begin));
    Value from = b.pointer(b.advance(kernel.storage, kept.begin + own.begin));
    LLVM::MemcpyOp::create(b, to, from, b.i64(own.size()), /*isVolatile=*/false);
  }

  int64_t depthLoop = spec.depth.front();
  const Index &depth = kernel.sizes[depthLoop];
  const View &right = kernel.factors[1];
  auto addTerms = [&](Point point, const Index &first, const Lanes &lanes, Value sum) {
    point[depthLoop] = first;
    auto read = [&](const View &view) {
      Value loaded =
          load(b, kernel.addressOf(view, point), view.element, lanes, view.strides[depthLoop]);
      return b.splat(loaded, lanes.count);
    };
    Value next = multiplyAdd(b, read(kernel.factors[0]), read(right), sum);
    return lanes.isFull() ? next : arith::SelectOp::create(b, laneMask(b, lanes), next, sum);
  };
  auto dot = [&](const Point &point) {
    int lanes = matrix.lanes;
    Index rounds = depth / (chains * lanes), whole = depth / lanes;
    Values sums = sumInBlocks(b, {0, rounds}, Values(chains, matrix.zeros(lanes)),
                              [&](const Index &round, ValueRange partial) {
                                return llvm::map_to_vector(llvm::seq(chains), [&](int64_t chain) {
                                  return addTerms(point, (round * chains + chain) * lanes,
                                                  Lanes::all(lanes), partial[chain]);
                                });
                              });
    Value sum =
        b.loop({rounds * chains, whole}, sumOf(b, sums), [&](const Index &i, ValueRange so) {
          return Values{addTerms(point, i * lanes, Lanes::all(lanes), so[0])};
        })[0];
    if (Index rest = depth - whole * lanes; !rest.is(0))
      sum = addTerms(point, whole * lanes, {lanes, rest}, sum);
    for (int64_t half = lanes / 2; half > 0; half /= 2) {
      auto swapped =
          llvm::map_to_vector(llvm::seq<int64_t>(lanes), [&](int64_t i) { return i ^ half; });
      sum = arith::AddFOp::create(b, sum, vector::ShuffleOp::create(b, sum, sum, swapped));
    }
    return vector::ExtractOp::create(b, sum, 0);
  };
  matrix.forEachRow([&](const Index &row, const Range &entries) {
    b.loop(entries, [&](const Index &entry) {
      matrix.prefetchRow(
          entry, right.base, right.strides[spec.columns.front()],
          std::clamp<int64_t>(depth.estimate() * matrix.elementBytes, 1, mostPrefetched));
      Point point(kernel.sizes.size());
      point[spec.rows.front()] = row;
      point[spec.columns.front()] = matrix.column(entry);
      Value sum = dot(point);
      store(b, arith::MulFOp::create(b, sum, matrix.value(entry)),
            b.advance(kernel.output.base, valuesStart + entry * matrix.elementBytes));
    });
  });
}

} // namespace mlc::sparse
