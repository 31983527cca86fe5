#include "compiler/kernels/launch/independence.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlc {

// Whether nothing between the two can tell that `launch` was put off until `next`.
static bool canWaitFor(LaunchOp launch, LaunchOp next) {
  Operation *op = launch->getNextNode();
  while (op && (isMemoryEffectFree(op) || isa<memref::AllocOp>(op)))
    op = op->getNextNode();
  return op == next;
}

// Whether its outputs are new buffers that nothing else uses, or makes a view of, up to `last`.
static bool hasOutputsToItself(LaunchOp launch, LaunchOp last) {
  Block *block = last->getBlock();
  return llvm::all_of(launch.getOutputs(), [&](Value output) {
    return output.getDefiningOp<memref::AllocOp>() && output.getParentBlock() == block &&
           llvm::all_of(output.getUsers(), [&](Operation *user) {
             Operation *place = block->findAncestorOpInBlock(*user);
             return user == launch || (place && last->isBeforeInBlock(place));
           });
  });
}

DenseSet<Operation *> findLaunchesBesideNext(ArrayRef<LaunchOp> launches) {
  // Each piece of a joined run looks through all of its launches.
  constexpr size_t longestRun = 8;
  DenseSet<Operation *> found;
  for (size_t first = 0, last = 1; last < launches.size(); ++last) {
    ArrayRef<LaunchOp> run = launches.slice(first, last - first + 1);
    if (run.size() <= longestRun && canWaitFor(launches[last - 1], run.back()) &&
        llvm::all_of(run, [&](LaunchOp launch) { return hasOutputsToItself(launch, run.back()); }))
      found.insert(launches[last - 1]);
    else
      first = last;
  }
  return found;
}

} // namespace mlc
