#include "compiler/kernels/generate/block_kernel.h"

#include "compiler/constants/constants.h"
#include "compiler/emit/fast_math.h"
#include "compiler/support/invariant.h"
#include "compiler/target/dot.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace mlc {
namespace {

using Values = KernelBuilder::Values;

// One block of some rows by the vectors of one panel. Lists of values are in row-major order.
class BlockTile {
public:
  // `rows` are the activation's records, and `record` is the weight's. The first vector starts at
  // the panel's column `place`.
  BlockTile(KernelBuilder &b, const Panels &panels, SmallVector<Address> rows, Address record,
            const Index &place, int vectors)
      : b(b), dot(panels.dot), blocks(expect(panels.format.blocks, "the format has blocks")),
        layout(blocks.layOut(panels.format.panel)),
        activation(expect(panels.activation, "a weight in blocks meets an activation in blocks")),
        rows(std::move(rows)), record(record), place(place), vectors(vectors),
        lanes(b.machine.lanes), reals(VectorType::get(lanes, b.getF32Type())),
        words(reals.clone(b.getI32Type())),
        bytes(VectorType::get(4 * int64_t{lanes}, b.getI8Type())) {}

  Values addTo(ValueRange totals) {
    if (!dot)
      return addRealBlock(totals);
    return b.loop({0, activation.recordsPerBlock()}, totals,
                  [&](const Index &part, ValueRange sums) { return addRoundedPart(part, sums); });
  }

private:
  Values forEachVector(function_ref<Value(int)> make) const {
    return llvm::map_to_vector(llvm::seq(vectors), make);
  }

  Value loadColumns(const Index &offset, Type element, int vector) {
    int64_t size = getElementBytes(element);
    return load(b, b.advance(record, offset + (place + int64_t{vector} * lanes) * size), element,
                Lanes::all(lanes), size);
  }

  Values loadScales() {
    return forEachVector([&](int i) -> Value {
      if (blocks.scale.isFloat())
        return widenToF32(b, loadColumns(0, blocks.scale, i));
      Value bits = arith::ExtUIOp::create(b, words, loadColumns(0, b.getI8Type(), i));
      bits = arith::ShLIOp::create(b, bits, b.number(words, ShortScale::droppedBits));
      bits = arith::AddIOp::create(b, bits, b.number(words, ShortScale::bias));
      return arith::BitcastOp::create(b, reals, bits);
    });
  }

  // As they are stored, in parts of a code. Null if the zero is fixed.
  Value loadZeroParts(int vector) {
    if (!blocks.zero)
      return nullptr;
    if (blocks.zero.isF32())
      return loadColumns(layout.zerosOffset(), blocks.zero, vector);
    Value parts = loadColumns(layout.zerosOffset(), b.getI8Type(), vector);
    return arith::SIToFPOp::create(b, reals, arith::ExtUIOp::create(b, words, parts));
  }

  Value loadZeros(int vector) {
    Value unit = b.number(reals, blocks.zeroUnit()), parts = loadZeroParts(vector);
    return parts ? b.createOrFold<arith::MulFOp>(parts, unit) : unit;
  }

  Values loadWords(const Index &step) {
    return forEachVector([&](int i) {
      return loadColumns(layout.codesOffset() + step * layout.stepBytes(), b.getI32Type(), i);
    });
  }

  // The bits of `mask`, from `first` on.
  Value takeBits(Value from, int64_t first, uint32_t mask) {
    from = b.createOrFold<arith::ShRUIOp>(from, b.number(words, static_cast<double>(first)));
    if (mask == UINT32_MAX >> first)
      return from;
    return arith::AndIOp::create(b, from, b.number(words, mask));
  }

  Value broadcast(Address row, const Index &offset, Type element) {
    return b.splat(load(b, b.advance(row, offset), element), lanes);
  }

  // A single row has few enough values to be unrolled. More would be reordered until they spill.
  Values forEachStep(int64_t steps, Value zeros, function_ref<void(Index, Values &)> add) {
    Values sums(rows.size() * vectors, zeros);
    constexpr int64_t mostUnrolled = 8;
    int64_t unrolled = rows.size() == 1 && dot && steps <= mostUnrolled ? steps : 0;
    for (int64_t step = 0; step < unrolled; ++step)
      add(step, sums);
    return b.loop({unrolled, steps}, sums, [&](const Index &step, ValueRange carried) {
      Values next = carried;
      add(step, next);
      return next;
    });
  }

  double codeBias() const { return static_cast<double>(getCodeBias(blocks, *dot)); }

  // The integer sums of one of the activation's records.
  Values multiplyCodes(const Index &part) {
    bool staysInPairs = dot->saturatesPairs && layout.bits == 4;
    Type type = staysInPairs ? VectorType::get(2 * int64_t{lanes}, b.getI16Type()) : words;
    int64_t steps = activation.terms / layout.stepTerms();
    Values sums = forEachStep(steps, b.number(type, 0), [&](const Index &step, Values &sums) {
      Values loaded = loadWords(part * steps + step);
      for (int64_t half = 0; half * dot->terms < layout.stepTerms(); ++half) {
        Values codes = forEachVector([&](int i) -> Value {
          Value own = layout.bits == 4 ? takeBits(loaded[i], 4 * half, 0x0f0f0f0f) : loaded[i];
          own = LLVM::BitcastOp::create(b, bytes, own);
          return b.createOrFold<arith::XOrIOp>(own, b.number(bytes, -codeBias()));
        });
        Index offset =
            part * activation.recordBytes() + step * layout.stepTerms() + half * dot->terms;
        for (auto [row, address] : llvm::enumerate(rows)) {
          Value terms =
              LLVM::BitcastOp::create(b, bytes, broadcast(address, offset, b.getI32Type()));
          for (auto [vector, code] : llvm::enumerate(codes)) {
            Value &sum = sums[row * vectors + vector];
            // The row's terms are on the left wherever the signs allow it.
            sum = dot->left == dot->right
                      ? emitDot(b, b.machine, *dot, sum, terms, code)
                      : (staysInPairs ? emitPairs : emitDot)(b, b.machine, *dot, sum, code, terms);
          }
        }
      }
    });
    if (staysInPairs)
      for (Value &sum : sums)
        sum = emitPairTotals(b, b.machine, *dot, sum);
    return sums;
  }

  Values addRoundedPart(const Index &part, Values totals) {
    Values sums = multiplyCodes(part);
    Index start = part * activation.recordBytes();
    Values scales = loadScales();
    for (auto [vector, scale] : llvm::enumerate(scales)) {
      Value zeroParts = loadZeroParts(static_cast<int>(vector));
      if (zeroParts && codeBias() != 0)
        zeroParts = arith::SubFOp::create(b, zeroParts, b.number(reals, codeBias()));
      for (auto [row, address] : llvm::enumerate(rows)) {
        size_t cell = row * vectors + vector;
        Value shift = broadcast(address, start + activation.shiftOffset(), b.getF32Type());
        Value ownScale = broadcast(address, start + activation.scaleOffset(), b.getF32Type());
        if (zeroParts)
          shift = arith::MulFOp::create(b, zeroParts, shift);
        Value block =
            multiplyAdd(b, arith::SIToFPOp::create(b, reals, sums[cell]), ownScale, shift);
        totals[cell] = multiplyAdd(b, block, scale, totals[cell]);
      }
    }
    return totals;
  }

  Values addRealBlock(Values totals) {
    Values zeros = forEachVector([&](int i) { return loadZeros(i); });
    int64_t steps = layout.terms / layout.stepTerms();
    Values sums = forEachStep(steps, b.number(reals, 0), [&](const Index &step, Values &sums) {
      Values loaded = loadWords(step);
      for (int64_t term = 0; term < layout.stepTerms(); ++term) {
        int64_t bit = term % BlockLayout::wordBytes * 8 + term / BlockLayout::wordBytes * 4;
        Values levels = forEachVector([&](int i) -> Value {
          Value code = takeBits(loaded[i], bit, (1U << layout.bits) - 1);
          return arith::SubFOp::create(b, arith::SIToFPOp::create(b, reals, code), zeros[i]);
        });
        for (auto [row, address] : llvm::enumerate(rows)) {
          Value x =
              broadcast(address, (step * layout.stepTerms() + term) * floatBytes, b.getF32Type());
          for (auto [vector, level] : llvm::enumerate(levels))
            sums[row * vectors + vector] = multiplyAdd(b, x, level, sums[row * vectors + vector]);
        }
      }
    });
    Values scales = loadScales();
    for (auto [cell, total] : llvm::enumerate(totals))
      total = multiplyAdd(b, sums[cell], scales[cell % vectors], total);
    return totals;
  }

  KernelBuilder &b;
  const DotInstruction *dot;
  Blocks blocks;
  BlockLayout layout;
  ActivationBlocks activation;
  SmallVector<Address> rows;
  Address record;
  Index place;
  int vectors, lanes;
  VectorType reals, words, bytes;
};

} // namespace

Values sumBlocks(TileAccess &access, ArrayRef<Cell> cells, ValueRange totals) {
  KernelBuilder &b = access.b;
  const Nest &nest = access.nest;
  const Tile &tile = access.tile;
  Panels panels = expect(nest.panels, "a weight in blocks is packed");
  unsigned left = nest.factors[nest.factors[0] == panels.access];
  const Index &rowStride = nest.accesses[left].strides.back();
  int64_t recordBytes = nest.accesses[panels.access].strides.back().constant();
  auto panelVectors = static_cast<int>(panels.format.panel / b.machine.lanes);

  SmallVector<Address> rows, starts;
  for (int row = 0; row < tile.rows; ++row)
    rows.push_back(access.addressOf(left, cells[row * tile.vectors]));
  // Only a tile that is narrower than a panel can start inside one.
  Index place = tile.vectors < panelVectors ? cells[0].column % panels.format.panel : 0;
  for (int first = 0; first < tile.vectors; first += panelVectors)
    starts.push_back(
        b.advance(access.addressOf(panels.access, cells[first]), place * -BlockLayout::wordBytes));

  // With many rows, a tile's share of each record is a single line.
  Index prefetchBytes = tile.prefetchStride * tile.prefetches;
  Index prefetchLines = ceilDiv(prefetchBytes, cacheLine);
  return b.loop({0, nest.sizes.back()}, totals, [&](const Index &block, ValueRange carried) {
    b.loop({0, prefetchLines}, [&](const Index &line) {
      prefetch(b, b.advance(tile.prefetchStart, block * prefetchBytes + line * cacheLine));
    });
    auto records =
        llvm::map_to_vector(rows, [&](Address row) { return b.advance(row, block * rowStride); });
    Values next = carried;
    for (auto [number, start] : llvm::enumerate(starts)) {
      Address record = b.advance(start, block * recordBytes);
      // A single row leaves the CPU too much to do for each line to run far enough ahead by itself.
      constexpr int64_t ahead = 1024;
      for (int64_t line = 0; access.plan.rows.empty() && line < recordBytes; line += cacheLine)
        prefetch(b, b.advance(record, ahead + line));

      int first = static_cast<int>(number) * panelVectors;
      int vectors = std::min(panelVectors, tile.vectors - first);
      SmallVector<int> own;
      for (int row = 0; row < tile.rows; ++row)
        llvm::append_range(
            own, llvm::seq(row * tile.vectors + first, row * tile.vectors + first + vectors));
      Values sums = llvm::map_to_vector(own, [&](int cell) { return next[cell]; });
      sums = BlockTile(b, panels, records, record, place, vectors).addTo(sums);
      for (auto [cell, sum] : llvm::zip_equal(own, sums))
        next[cell] = sum;
    }
    return next;
  });
}

} // namespace mlc
