#include "compiler/attention/band.h"

#include "compiler/emit/fast_math.h"
#include "compiler/target/dot.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlc {
namespace {

using Values = KernelBuilder::Values;

// It stands in for minus infinity as the greatest of no scores, and so can be subtracted.
constexpr float lowest = std::numeric_limits<float>::lowest();

// A register tile of `sums[row][vector] = sum of left(row, k) * right(k, vector)`. For a dot
// instruction, each f32 of those is the bits of two bf16.
struct TileProduct {
  Values emit(KernelBuilder &b, const Range &depth) const {
    Value zeros = b.number(VectorType::get(b.machine.lanes, b.getF32Type()), 0);
    Values sums(static_cast<size_t>(rows) * vectors, zeros);
    constexpr int64_t unroll = 4;
    Index groups = depth.size() / unroll;
    sums = b.loop({0, groups}, sums, [&](const Index &group, ValueRange carried) {
      Values next = carried;
      for (int64_t term = 0; term < unroll; ++term)
        addTerm(b, depth.begin + group * unroll + term, next);
      return next;
    });
    return b.loop({depth.begin + groups * unroll, depth.end}, sums,
                  [&](const Index &k, ValueRange carried) {
                    Values next = carried;
                    addTerm(b, k, next);
                    return next;
                  });
  }

  // The side with fewer values waits in registers while the other passes.
  void addTerm(KernelBuilder &b, const Index &k, Values &sums) const {
    Values lefts(rows), rights(vectors);
    auto add = [&](int row, int vector) {
      if (!lefts[row])
        lefts[row] = b.splat(left(row, k), b.machine.lanes);
      if (!rights[vector])
        rights[vector] = right(k, vector);
      Value &sum = sums[row * vectors + vector];
      sum =
          dot ? emitDot(b, b.machine, *dot, sum, asPairs(b, lefts[row]), asPairs(b, rights[vector]))
              : multiplyAdd(b, lefts[row], rights[vector], sum);
    };
    for (int cell = 0; cell < rows * vectors; ++cell)
      rows < vectors ? add(cell % rows, cell / rows) : add(cell / vectors, cell % vectors);
  }

  static Value asPairs(KernelBuilder &b, Value words) {
    return b.shared<LLVM::BitcastOp>(VectorType::get(int64_t{2} * b.machine.lanes, b.getBF16Type()),
                                     words);
  }

  const DotInstruction *dot;
  int rows, vectors;
  function_ref<Value(int row, const Index &k)> left;
  function_ref<Value(const Index &k, int vector)> right;
};

// A NaN in `x` is lost.
Value greater(KernelBuilder &b, Value x, Value y) {
  return arith::SelectOp::create(b, arith::CmpFOp::create(b, arith::CmpFPredicate::OGT, x, y), x,
                                 y);
}

Value add(KernelBuilder &b, Value x, Value y) { return arith::AddFOp::create(b, x, y); }

Value foldLanes(KernelBuilder &b, Value lanes, Value (*combine)(KernelBuilder &, Value, Value)) {
  return foldByHalves(b, lanes, [&](Value x, Value y) { return combine(b, x, y); });
}

} // namespace

AttentionBand::Shape AttentionBand::Shape::few(int64_t rows, const Machine &machine) {
  auto tileRows = static_cast<int>(chooseFewTileRows(rows));
  // A panel of keys must divide a chunk.
  int vectors = 2;
  while (2 * vectors * machine.lanes <= chunkKeys / 2 &&
         (2 * vectors + 1) * tileRows < machine.registers)
    vectors *= 2;
  return {static_cast<int64_t>(llvm::alignTo(rows, tileRows)), tileRows, vectors, /*isFew=*/true};
}

AttentionBand::Shape AttentionBand::Shape::many(const Machine &machine) {
  // Each band transposes the keys and copies the values again, which this many rows pay for.
  constexpr int64_t mostRows = 144;
  return {mostRows, machine.registers > 16 ? 8 : machine.hasFma ? 6 : 4, 2, /*isFew=*/false};
}

AttentionBand::AttentionBand(AttentionOperands &operands, const Shape &shape, Address scratch)
    : layout(shape.mostRows, operands.values.count, operands.b.machine), operands(operands),
      b(operands.b), shape(shape), lanes(b.machine.lanes),
      vector(VectorType::get(lanes, b.getF32Type())),
      dot(operands.spec.isInBf16 ? findBf16Dot(b.machine) : nullptr), terms(dot ? dot->terms : 1),
      panelKeys(int64_t{shape.tileVectors} * lanes),
      queryBytes(roundUp(operands.keys.count, lanes * terms).constant() * floatBytes / terms) {
  auto take = [&](int64_t bytes) {
    Address start = b.advance(scratch, scratchBytes);
    scratchBytes += roundUp(bytes, cacheLine).constant();
    return start;
  };
  queries = take(shape.mostRows * queryBytes);
  keyPanel = take(queryBytes * panelKeys);
  scores = take(shape.mostRows * chunkKeys * floatBytes);
  values = take(
      shape.isFew ? 0 : chunkKeys * roundUp(layout.rowBytes, panelKeys * floatBytes).constant());
  total = take(layout.bytes);
  latest = take(layout.values);
  totalFactors = take(layout.sums);
  latestFactors = take(layout.sums);
}

Value AttentionBand::loadVector(Address address) { return reload(b, address, vector, 1)[0]; }

Value AttentionBand::loadNumber(Address address) { return load(b, address, b.getF32Type()); }

// To the numbers that the products take: in bf16, a vector of their bits.
Value AttentionBand::narrow(Value numbers) {
  if (!dot)
    return numbers;
  // A CPU with the dot instruction has one to round with too, which loses only subnormals.
  Value rounded = b.machine.emulatesDots
                      ? narrowToBf16(b, numbers)
                      : LLVM::FPTruncOp::create(b, like(numbers, b.getBF16Type()), numbers);
  return arith::BitcastOp::create(b, like(numbers, b.getI16Type()), rounded);
}

Value AttentionBand::asWords(Value narrowed) {
  return dot ? LLVM::BitcastOp::create(b, vector, narrowed) : narrowed;
}

// A row's weights overwrite its scores, from the front.
Address AttentionBand::weightAt(const Index &row, const Index &key, const Index &chunk) {
  return b.advance(b.advance(scores, row * chunkKeys * floatBytes),
                   (key - chunk * chunkKeys) * (floatBytes / terms));
}

Address AttentionBand::scoreAt(const Index &row, const Index &key, const Index &chunk) {
  return b.advance(b.advance(scores, (row - chunk) * chunkKeys * floatBytes), key * floatBytes);
}

void AttentionBand::select(const Index &number, const Range &own) {
  batch = operands.locate(number);
  rows = own;
  seen = operands.findSeenKeys(batch, rows);
}

Range AttentionBand::chunks() const {
  return {seen.begin / chunkKeys, ceilDiv(seen.end, chunkKeys)};
}

// From the start of a panel to the end of a vector, or of all keys.
Range AttentionBand::keysOf(const Index &chunk) const {
  return {max(chunk * chunkKeys, seen.begin / panelKeys * panelKeys),
          min((chunk + 1) * chunkKeys, min(roundUp(seen.end, lanes), operands.countKeys()))};
}

// The last row fills up its tile.
void AttentionBand::loadQueries() {
  b.loop({0, countTiles() * shape.tileRows}, [&](const Index &row) {
    Address from = operands.queries.at(operands.locate(batch, min(rows.begin + row, rows.end - 1)));
    operands.queries.forEachVector([&](const Index &first, const Lanes &active) {
      spill(b, b.advance(queries, row * queryBytes + first * (floatBytes / terms)),
            narrow(operands.queries.load(from, first, active)));
    });
  });
}

// One share of the values of a vector of keys, for each vector of the keys' features.
void AttentionBand::prefetchValues(const Index &firstKey, const Index &share) {
  int64_t shares = llvm::divideCeilSigned(operands.keys.count, lanes);
  int64_t keysEach = llvm::divideCeilSigned(lanes, shares);
  for (int64_t key = 0; key < keysEach; ++key) {
    Address start = operands.values.at(batch, firstKey + share * keysEach + key);
    for (int64_t byte = 0; byte < operands.values.bytes(); byte += cacheLine)
      prefetch(b, b.advance(start, byte));
  }
}

// The last key fills up its panel.
void AttentionBand::transposeKeys(const Index &first) {
  b.loop({0, shape.tileVectors}, [&](const Index &part) {
    Index firstOwn = first + part * lanes;
    SmallVector<Address> starts;
    for (int lane = 0; lane < lanes; ++lane)
      starts.push_back(operands.keys.at(batch, min(firstOwn + lane, operands.countKeys() - 1)));
    b.forEachVector(
        operands.keys.count, static_cast<int>(lanes * terms),
        [&](const Index &feature, const Lanes &active) {
          if (shape.isFew)
            prefetchValues(firstOwn, feature / lanes);
          Values square = llvm::map_to_vector(starts, [&](Address start) {
            return asWords(narrow(operands.keys.load(start, feature, active)));
          });
          transpose(b, square);
          Address to =
              b.advance(keyPanel, (feature / terms * panelKeys + part * lanes) * floatBytes);
          for (auto [line, keys] : llvm::enumerate(square))
            spill(b, b.advance(to, static_cast<int64_t>(line) * panelKeys * floatBytes), keys);
        });
  });
}

void AttentionBand::multiplyKeys(const Range &keys, const Index &chunk) {
  b.loop({keys.begin / panelKeys, ceilDiv(keys.end, panelKeys)}, [&](const Index &panel) {
    Index first = panel * panelKeys;
    transposeKeys(first);
    b.loop({0, countTiles()}, [&](const Index &tile) {
      Index top = tile * shape.tileRows;
      Address ownQueries = b.advance(queries, top * queryBytes);
      auto left = [&](int row, const Index &k) {
        return loadNumber(b.advance(ownQueries, row * queryBytes + k * floatBytes));
      };
      auto right = [&](const Index &k, int part) {
        return loadVector(
            b.advance(keyPanel, (k * panelKeys + int64_t{part} * lanes) * floatBytes));
      };
      Values sums = TileProduct{dot, shape.tileRows, shape.tileVectors, left, right}.emit(
          b, {0, ceilDiv(operands.keys.count, terms)});
      for (int row = 0; row < shape.tileRows; ++row)
        spill(
            b, scoreAt(top + row, first, chunk),
            ArrayRef(sums).slice(static_cast<size_t>(row) * shape.tileVectors, shape.tileVectors));
    });
  });
}

// Turns the products into exp(score - the row's greatest), and writes the first parts of `outcome`.
void AttentionBand::exponentiate(const Range &keys, const Index &chunk, Address outcome) {
  Index whole = keys.end / lanes;
  b.loop({0, rows.size()}, [&](const Index &row) {
    Point point = operands.locate(batch, rows.begin + row);
    auto addScores = [&](const Index &part, const Lanes &active, Value greatest) {
      Address place = scoreAt(row, part * lanes, chunk);
      Value own = operands.score(loadVector(place), point, part * lanes, active);
      if (!active.isFull())
        own = arith::SelectOp::create(b, laneMask(b, active), own, b.number(vector, -INFINITY));
      spill(b, place, own);
      return Values{greater(b, own, greatest)};
    };
    Values greatest = b.loop({keys.begin / lanes, whole}, b.number(vector, lowest),
                             [&](const Index &part, ValueRange sofar) {
                               return addScores(part, Lanes::all(lanes), sofar[0]);
                             });
    if (!(operands.countKeys() % lanes).is(0))
      greatest = b.choose(
          b.less(whole * lanes, keys.end), vector,
          [&] { return addScores(whole, {lanes, keys.end - whole * lanes}, greatest[0]); },
          [&] { return greatest; });
    store(b, foldLanes(b, greatest[0], greater), b.advance(outcome, row * floatBytes));
  });
  b.loop({0, rows.size()}, [&](const Index &row) {
    Value greatest = b.splat(loadNumber(b.advance(outcome, row * floatBytes)), lanes);
    Values sums = b.loop({keys.begin / lanes, ceilDiv(keys.end, lanes)}, b.number(vector, 0),
                         [&](const Index &part, ValueRange sofar) {
                           Value own = loadVector(scoreAt(row, part * lanes, chunk));
                           Value weights = fastExp(b, arith::SubFOp::create(b, own, greatest));
                           spill(b, weightAt(row, part * lanes, chunk), narrow(weights));
                           return Values{add(b, sofar[0], weights)};
                         });
    store(b, foldLanes(b, sums[0], add), b.advance(outcome, layout.sums + row * floatBytes));
  });
}

// A few rows read the values where they are. For many, they are first copied into panels.
void AttentionBand::multiplyValues(const Range &keys, const Index &chunk, ValueSink sink) {
  const FeatureTensor &source = operands.values;
  int64_t panelBytes = panelKeys * floatBytes;
  // A word holds a feature of neighbouring keys. Zeros fill up the last.
  Range words{keys.begin / terms, ceilDiv(keys.end, terms)};
  int64_t chunkWords = chunkKeys / terms;
  auto copyAt = [&](const Index &word, const Index &feature) {
    Address panel = b.advance(values, (feature / panelKeys - chunk) * chunkWords * panelBytes +
                                          feature % panelKeys * floatBytes);
    return b.advance(panel, word * panelBytes);
  };
  if (!shape.isFew)
    b.loop(words, [&](const Index &word) {
      for (int64_t feature = 0; feature < source.count; feature += lanes) {
        auto load = [&](const Index &key) {
          return narrow(source.load(source.at(batch, key), feature,
                                    {lanes, std::min<int64_t>(lanes, source.count - feature)}));
        };
        Value own = load(word * terms);
        if (Index next = word * terms + 1; dot)
          own = interleave(b, {own, arith::SelectOp::create(b, b.less(next, keys.end),
                                                            load(min(next, keys.end - 1)),
                                                            b.number(own.getType(), 0))});
        spill(b, copyAt(word, feature), own);
      }
    });

  auto multiplyPanel = [&](const Index &first, int64_t width) {
    auto vectors = static_cast<int>(llvm::divideCeilSigned(width, lanes));
    // Meanwhile, the same part of the next chunk's keys comes in.
    Address ahead =
        b.advance(operands.keys.at(batch, chunkKeys), first * operands.keys.bytes() / source.count);
    b.loop({0, countTiles()}, [&](const Index &tile) {
      Index top = tile * shape.tileRows;
      Address weights = weightAt(top, 0, chunk);
      auto left = [&](int row, const Index &key) {
        return loadNumber(b.advance(weights, (row * chunkKeys + key) * floatBytes));
      };
      auto right = [&](const Index &key, int part) {
        int64_t offset = int64_t{part} * lanes;
        if (!shape.isFew)
          return loadVector(b.advance(copyAt(key, first), offset * floatBytes));
        for (int64_t byte = 0; part == 0 && byte * source.count < width * operands.keys.bytes();
             byte += cacheLine)
          prefetch(b, b.advance(ahead, key * operands.keys.keyStride() + byte));
        return source.load(source.at(batch, key), first + offset,
                           {lanes, std::min<int64_t>(lanes, width - offset)});
      };
      Values sums = TileProduct{dot, shape.tileRows, vectors, left, right}.emit(b, words);
      for (int cell = 0; cell < std::ssize(sums); ++cell)
        sink(top + cell / vectors, first + int64_t{cell % vectors} * lanes, sums[cell]);
    });
  };
  b.loop({0, source.count / panelKeys},
         [&](const Index &panel) { multiplyPanel(panel * panelKeys, panelKeys); });
  if (int64_t rest = source.count % panelKeys)
    multiplyPanel(source.count - rest, rest);
}

void AttentionBand::computeChunk(const Index &chunk, Address outcome) {
  Range keys = keysOf(chunk);
  multiplyKeys(keys, chunk);
  exponentiate(keys, chunk, outcome);
  multiplyValues(keys, chunk, [&](const Index &row, const Index &feature, Value sum) {
    spill(b, b.advance(outcome, layout.values + row * layout.rowBytes + feature * floatBytes), sum);
  });
}

void AttentionBand::start() {
  int64_t vectorBytes = getVectorBytes(vector);
  auto fill = [&](int64_t offset, const Index &bytes, double number) {
    b.loop({0, ceilDiv(bytes, vectorBytes)}, [&](const Index &i) {
      spill(b, b.advance(total, offset + i * vectorBytes), b.number(vector, number));
    });
  };
  Index filled = countTiles() * shape.tileRows;
  fill(0, filled * floatBytes, lowest);
  fill(layout.sums, filled * floatBytes, 0);
  fill(layout.values, filled * layout.rowBytes, 0);
}

void AttentionBand::mergeSums(Address outcome) {
  b.loop({0, ceilDiv(countTiles() * shape.tileRows, lanes)}, [&](const Index &part) {
    // The lanes beyond the rows have never been written.
    Value isRow = laneMask(b, {lanes, clamp(rows.size() - part * lanes, 0, lanes)});
    auto at = [&](Address start, int64_t offset = 0) {
      return b.advance(start, offset + part * lanes * floatBytes);
    };
    auto loadOwn = [&](int64_t offset, double otherwise) -> Value {
      return arith::SelectOp::create(b, isRow, loadVector(at(outcome, offset)),
                                     b.number(vector, otherwise));
    };
    Value before = loadVector(at(total)), own = loadOwn(0, lowest),
          greatest = greater(b, own, before);
    Value totalFactor = fastExp(b, arith::SubFOp::create(b, before, greatest));
    Value latestFactor = fastExp(b, arith::SubFOp::create(b, own, greatest));
    Value kept = arith::MulFOp::create(b, loadVector(at(total, layout.sums)), totalFactor);
    spill(b, at(total), greatest);
    spill(b, at(total, layout.sums), multiplyAdd(b, loadOwn(layout.sums, 0), latestFactor, kept));
    spill(b, at(totalFactors), totalFactor);
    spill(b, at(latestFactors), latestFactor);
  });
}

void AttentionBand::mergeValues(const Index &row, const Index &feature, Value sum) {
  auto factorIn = [&](Address factors) {
    return b.splat(loadNumber(b.advance(factors, row * floatBytes)), lanes);
  };
  Address place = b.advance(total, layout.values + row * layout.rowBytes + feature * floatBytes);
  Value kept = arith::MulFOp::create(b, loadVector(place), factorIn(totalFactors));
  spill(b, place, multiplyAdd(b, sum, factorIn(latestFactors), kept));
}

void AttentionBand::addChunk(const Index &chunk) {
  Range keys = keysOf(chunk);
  multiplyKeys(keys, chunk);
  exponentiate(keys, chunk, latest);
  mergeSums(latest);
  multiplyValues(keys, chunk, [&](const Index &row, const Index &feature, Value sum) {
    mergeValues(row, feature, sum);
  });
}

void AttentionBand::addOutcome(Address outcome) {
  mergeSums(outcome);
  b.loop({0, rows.size()}, [&](const Index &row) {
    operands.values.forEachVector([&](const Index &feature, const Lanes &) {
      mergeValues(row, feature,
                  loadVector(b.advance(outcome, layout.values + row * layout.rowBytes +
                                                    feature * floatBytes)));
    });
  });
}

void AttentionBand::finish() {
  b.loop({0, rows.size()}, [&](const Index &row) {
    Type f32 = b.getF32Type();
    Value sum = loadNumber(b.advance(total, layout.sums + row * floatBytes));
    Value inverse = b.splat(arith::DivFOp::create(b, b.number(f32, 1), sum), lanes);
    // The sum is 0 if all scores are minus infinity, and NaN if one is NaN or infinity.
    using enum arith::CmpFPredicate;
    SoftmaxGuard guard = operands.spec.guard;
    Value isGuarded = arith::CmpFOp::create(b,
                                            guard == SoftmaxGuard::AnyNan   ? UEQ
                                            : guard == SoftmaxGuard::NoKeys ? OEQ
                                                                            : AlwaysFalse,
                                            sum, b.number(f32, 0));
    Value isZero = arith::OrIOp::create(b, isGuarded, b.less(operands.countKeys(), 1));
    Address to = operands.result.at(operands.locate(batch, rows.begin + row));
    operands.result.forEachVector([&](const Index &feature, const Lanes &active) {
      Value weighted = loadVector(
          b.advance(total, layout.values + row * layout.rowBytes + feature * floatBytes));
      Value mean = arith::MulFOp::create(b, weighted, inverse);
      operands.result.store(arith::SelectOp::create(b, isZero, b.number(vector, 0), mean), to,
                            feature, active);
    });
  });
}

} // namespace mlc
