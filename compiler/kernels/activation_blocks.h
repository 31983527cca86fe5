// The layout of an activation that is multiplied with a weight in blocks. Each row is a run of
// records, filled up with zeros to the end of the weight's last block. For a dot instruction, one
// is
//
//   [a signed byte for each term][their scale, in f32][their shift, in f32]
//
// where the shift is their scaled sum times minus the weight's `zeroUnit`. Otherwise a record is
// just its terms in f32.
#ifndef MLC_COMPILER_KERNELS_ACTIVATION_BLOCKS_H
#define MLC_COMPILER_KERNELS_ACTIVATION_BLOCKS_H

#include "compiler/plan/plan.h"
#include "compiler/support/invariant.h"
#include "compiler/target/dot.h"

namespace mlc {

struct ActivationBlocks {
  static ActivationBlocks of(const Plan &plan) {
    return {.terms = plan.activationTerms,
            .weightTerms = expect(plan.blocks, "the plan has blocks").terms,
            .isRounded = !plan.dot.empty()};
  }

  int64_t scaleOffset() const { return terms; }
  int64_t shiftOffset() const { return terms + floatBytes; }
  int64_t recordBytes() const { return isRounded ? terms + 2 * floatBytes : terms * floatBytes; }
  // The records that meet one block of the weight.
  int64_t recordsPerBlock() const { return weightTerms / terms; }
  int64_t countRecords(int64_t depth) const {
    return llvm::divideCeilSigned(depth, weightTerms) * recordsPerBlock();
  }

  int64_t terms, weightTerms;
  bool isRounded;
};

// What is taken from each code, and so from its zero, where `dot` reads signed bytes that could not
// hold it. A fixed zero loses it in the activation's shift, and a stored one as a tile reads it.
inline int64_t getCodeBias(const Blocks &blocks, const DotInstruction &dot) {
  return blocks.bits == 8 && dot.left == DotInstruction::Number::I8 ? -INT8_MIN : 0;
}

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_ACTIVATION_BLOCKS_H
