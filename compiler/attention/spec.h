// What formation tells generation about attention's kernel. Its function holds three operations,
// with loops as in match.h: the product of the queries and the keys, the function that makes the
// scores, and their product with the values. The softmax between the last two is left unsaid.
#ifndef MLC_COMPILER_ATTENTION_SPEC_H
#define MLC_COMPILER_ATTENTION_SPEC_H

#include "compiler/dialect/dialect.h"
#include "compiler/emit/builder.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlc {

// The softmax runs over each so many keys by itself, and the chunks are then merged in order. They
// start at fixed keys, so a query's bits depend neither on the threads nor on the other queries.
constexpr int64_t chunkKeys = 128;

struct AttentionSpec {
  static std::optional<AttentionSpec> of(mlir::func::FuncOp kernel) {
    auto stored = kernel->getAttrOfType<AttentionAttr>(attrName);
    if (!stored)
      return std::nullopt;
    return AttentionSpec{
        stored.getPart(),      stored.getGuard(),    static_cast<unsigned>(stored.getBatchLoops()),
        stored.getKnownRows(), stored.getHasRange(), stored.getIsInBf16()};
  }
  void attach(mlir::func::FuncOp kernel) const {
    kernel->setAttr(attrName, AttentionAttr::get(kernel.getContext(), part, guard, batchLoops,
                                                 knownRows, hasRange, isInBf16));
  }

  static constexpr llvm::StringLiteral attrName = "mlc.attention";

  // Attention that may have only a few rows, as when decoding, is two kernels, whose last argument
  // is the chunks' outcomes. If each row loop of open size has one index, threads share the keys:
  // Chunks writes the outcomes, and MergeOrWhole merges them. Otherwise Chunks does nothing, and
  // MergeOrWhole does all, as Whole always does.
  AttentionPart part = AttentionPart::Whole;
  SoftmaxGuard guard = SoftmaxGuard::None;
  unsigned batchLoops = 0;
  // The product of the row loops whose size is static.
  int64_t knownRows = 1;
  // The last two inputs of the scores are those of findSeenKeys.
  bool hasRange = false;
  // The factors of both products are rounded, for the machine's dot instruction. Only for Whole.
  bool isInBf16 = false;
};

// The outcome of the softmax over some keys, in f32, for so many rows:
//
//   [each row's greatest score][its sum of exp(score - greatest)][rows][the values so weighted]
struct OutcomeLayout {
  OutcomeLayout(int64_t rows, int64_t valueFeatures, const Machine &machine)
      : sums(roundUp(rows, machine.lanes).constant() * floatBytes), values(2 * sums),
        rowBytes(roundUp(valueFeatures, machine.lanes).constant() * floatBytes),
        bytes(values + rows * rowBytes) {}

  // The offsets of the last two parts.
  int64_t sums, values;
  int64_t rowBytes, bytes;
};

// The rows of a register tile, when there are only so many in all. A multiple of them is computed.
inline int64_t chooseFewTileRows(int64_t rows) {
  constexpr int64_t most = 6;
  return llvm::divideCeilSigned(rows, llvm::divideCeilSigned(rows, most));
}

} // namespace mlc

#endif // MLC_COMPILER_ATTENTION_SPEC_H
