// Upstream copies a tensor that scf.while carries at every step, unless the loop updates it in
// place. As in scf.for, a buffer that only the loop can reach may be handed on as it is.
#include "compiler/bufferize/steps.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::bufferization;

namespace mlc {
namespace {

// Whether what `block` hands on at this place is the argument at the same one or a buffer that it
// made, and is handed on at no other.
bool handsOnOwnBuffer(Block *block, ValueRange handed, unsigned place,
                      const OneShotAnalysisState &state) {
  if (place >= block->getNumArguments() || place >= handed.size() ||
      block->getArgument(place).getType() != handed[place].getType())
    return false;
  bool isOwn = true;
  state.applyOnAliases(handed[place], [&](Value alias) {
    bool isInside = isa<BlockArgument>(alias) && alias.getParentBlock() == block
                        ? alias == block->getArgument(place)
                        : block->getParent()->isAncestor(alias.getParentRegion());
    isOwn &= isInside && state.isWritable(alias) &&
             llvm::count(handed, alias) == (alias == handed[place] ? 1 : 0);
  });
  return isOwn;
}

} // namespace

LogicalResult insertNeededCopies(ModuleOp module, const OneShotAnalysisState &analysis,
                                 const BufferizationState &state) {
  SmallVector<std::pair<scf::ConditionOp, BlockArgument>> spared;
  module.walk([&](scf::WhileOp loop) {
    scf::ConditionOp condition = loop.getConditionOp();
    for (BlockArgument carried : loop.getBeforeArguments()) {
      unsigned place = carried.getArgNumber();
      if (isa<TensorType>(carried.getType()) &&
          handsOnOwnBuffer(loop.getBeforeBody(), condition.getArgs(), place, analysis) &&
          handsOnOwnBuffer(loop.getAfterBody(), loop.getYieldOp().getResults(), place, analysis))
        spared.emplace_back(condition, carried);
    }
  });
  if (failed(insertTensorCopies(module, analysis, state)))
    return failure();
  for (auto [condition, carried] : spared)
    if (auto copy = condition.getArgs()[carried.getArgNumber()].getDefiningOp<AllocTensorOp>();
        copy && copy.getCopy() == carried)
      IRRewriter(copy).replaceOp(copy, carried);
  return success();
}

} // namespace mlc
