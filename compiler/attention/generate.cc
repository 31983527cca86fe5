// How attention's work is shared among the pieces.
#include "compiler/attention/band.h"
#include "compiler/attention/passes.h"
#include "compiler/kernels/generate/traversal.h"
#include "compiler/support/steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace mlc {
namespace {

class AttentionEmitter {
public:
  AttentionEmitter(KernelBuilder &b, const Call &call, Address scratch)
      : b(b), operands(b, call), part(operands.spec.part),
        knownRows(std::max<int64_t>(operands.spec.knownRows, 1)),
        fewShape(AttentionBand::Shape::few(knownRows, b.machine)),
        manyShape(AttentionBand::Shape::many(b.machine)), few(operands, fewShape, scratch),
        many(operands, manyShape, scratch) {}

  Work measure() {
    Index batches = operands.countBatches(), keys = operands.countKeys();
    Index flops =
        batches * operands.countRows() * keys * (2 * (operands.keys.count + operands.values.count));
    Index bytes = batches * keys * (operands.keys.bytes() + operands.values.bytes());
    Work work{.scratchBytes = part == AttentionPart::Whole ? 0 : few.scratchBytes};
    if (part == AttentionPart::Chunks) {
      work.flops = b.select(hasFewRows(), flops, 0);
      work.bytes = b.select(hasFewRows(), bytes, 0);
    } else {
      Index outcomeBytes = batches * countChunks() * few.layout.bytes;
      work.flops = b.select(hasFewRows(), outcomeBytes, flops);
      work.bytes = b.select(hasFewRows(), outcomeBytes, bytes);
      work.scratchBytes = max(work.scratchBytes, many.scratchBytes);
    }
    work.pieces = countPieces(work, b.machine);
    return work;
  }

  std::string emit(const Piece &piece) {
    if (part == AttentionPart::Chunks)
      b.when(hasFewRows(), [&] { computeChunks(piece); });
    else
      b.when(hasFewRows(), [&] { mergeChunks(piece); }, [&] { computeBands(piece); });
    const AttentionBand::Shape &shape = part == AttentionPart::Chunks ? fewShape : manyShape;
    return llvm::formatv("attention {0}x{1}", shape.tileRows, shape.tileVectors * b.machine.lanes);
  }

private:
  Value hasFewRows() {
    if (part == AttentionPart::Whole)
      return b.constant(b.getBoolAttr(false));
    Index rows = operands.countRows();
    return b.createOrFold<arith::AndIOp>(b.less(0, rows), b.less(rows, knownRows + 1));
  }

  Index countChunks() const { return ceilDiv(operands.countKeys(), chunkKeys); }

  Address outcomeOf(const Index &batch, const Index &chunk) {
    return b.advance(operands.outcomes, (batch * countChunks() + chunk) * few.layout.bytes);
  }

  // Each piece takes a run of each head's chunks. They take turns at the longer runs.
  void computeChunks(const Piece &piece) {
    b.loop({0, operands.countBatches()}, [&](const Index &batch) {
      few.select(batch, {0, knownRows});
      Range all = few.chunks(),
            own = share(all.size(), (piece.number + batch) % piece.count, piece.count);
      b.when(b.less(own.begin, own.end), [&] { few.loadQueries(); });
      b.loop({all.begin + own.begin, all.begin + own.end},
             [&](const Index &chunk) { few.computeChunk(chunk, outcomeOf(batch, chunk)); });
    });
  }

  void mergeChunks(const Piece &piece) {
    b.loop(share(operands.countBatches(), piece.number, piece.count), [&](const Index &batch) {
      few.select(batch, {0, knownRows});
      few.start();
      b.loop(few.chunks(), [&](const Index &chunk) { few.addOutcome(outcomeOf(batch, chunk)); });
      few.finish();
    });
  }

  // Under a causal mask later bands take longer, so the pieces are dealt them in turn, to and fro.
  void computeBands(const Piece &piece) {
    Index rows = operands.countRows(), batches = operands.countBatches();
    Index bands = ceilDiv(rows, manyShape.mostRows);
    // With few heads, there are as many bands as let the pieces have equal numbers.
    constexpr int64_t enoughForEach = 8;
    Value isUneven = arith::AndIOp::create(b, b.less(0, batches * bands % piece.count),
                                           b.less(batches * bands, piece.count * enoughForEach));
    bands = b.select(isUneven, roundUp(bands, ceilDiv(piece.count, batches) + 1), bands);
    Index height = roundUp(ceilDiv(rows, bands), manyShape.tileRows);
    bands = ceilDiv(rows, height);

    Index all = batches * bands;
    b.loop({0, ceilDiv(all, piece.count)}, [&](const Index &round) {
      Index number = round * piece.count + alternate(b, round, {0, piece.count}, piece.number);
      b.when(b.less(number, all), [&] {
        Index first = number % bands * height;
        many.select(number / bands, {first, min(first + height, rows)});
        many.loadQueries();
        many.start();
        b.loop(many.chunks(), [&](const Index &chunk) { many.addChunk(chunk); });
        many.finish();
      });
    });
  }

  KernelBuilder &b;
  AttentionOperands operands;
  AttentionPart part;
  int64_t knownRows;
  AttentionBand::Shape fewShape, manyShape;
  AttentionBand few, many;
};

class AttentionGenerator : public KernelGenerator {
  bool takes(func::FuncOp function) const override {
    return AttentionSpec::of(function).has_value();
  }

  Work measure(KernelBuilder &b, const Call &call, LaunchOp) const override {
    return AttentionEmitter(b, call, {}).measure();
  }

  std::string emit(KernelBuilder &b, const Call &call, const Piece &piece) const override {
    return AttentionEmitter(b, call, piece.scratch).emit(piece);
  }
};

} // namespace

void addAttentionGenerationPasses(OpPassManager &pm, const Machine &machine) {
  addStep(pm, "generate-attention", [&machine](ModuleOp module) {
    dispatchLaunches(module, machine, AttentionGenerator());
    return success();
  });
}

} // namespace mlc
