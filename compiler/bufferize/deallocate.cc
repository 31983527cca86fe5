// Releases every allocation right after its last use. Most never leave the block that makes them,
// and are decided here in linear time; upstream's ownership passes get only the rest.
#include "compiler/bufferize/buffers.h"
#include "compiler/bufferize/steps.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"

using namespace mlir;

namespace mlc {
namespace {

constexpr auto localAttrName = bufferization::BufferizationDialect::kManualDeallocation;

template <typename Op>
SmallVector<Op> collect(ModuleOp module) {
  SmallVector<Op> ops;
  for (auto function : module.getOps<func::FuncOp>())
    function.walk([&](Op op) { ops.push_back(op); });
  return ops;
}

struct Move {
  Operation *op = nullptr;
  UseSpan uses;
};

} // namespace

LogicalResult markLocalAllocations(ModuleOp module) {
  BufferViewFlowAnalysis aliases(module);
  for (memref::AllocOp alloc : collect<memref::AllocOp>(module)) {
    UseSpan uses;
    uses.addUsers(alloc->getBlock(), aliases.resolve(alloc));
    if (uses.last && uses.last->hasTrait<OpTrait::IsTerminator>())
      alloc->removeAttr(localAttrName);
    else
      alloc->setAttr(localAttrName, UnitAttr::get(module.getContext()));
  }
  return success();
}

bool needsOwnership(Operation *op) {
  if (isa<func::CallOp>(op))
    return llvm::any_of(op->getResultTypes(), llvm::IsaPred<BaseMemRefType>);
  return isa<bufferization::CloneOp>(op) ||
         (isa<memref::AllocOp>(op) && !op->hasAttr(localAttrName));
}

LogicalResult hoistOwnershipDeallocations(ModuleOp module) {
  BufferViewFlowAnalysis aliases(module);
  for (auto dealloc : collect<bufferization::DeallocOp>(module)) {
    // Taking a base pointer reads no element, so it does not keep a buffer alive.
    auto onlyFeedsDeallocs = [](Operation *user) {
      return isa<memref::ExtractStridedMetadataOp>(user) &&
             llvm::all_of(user->getUsers(), llvm::IsaPred<bufferization::DeallocOp>);
    };
    UseSpan uses;
    for (Value freed : dealloc.getMemrefs())
      for (Value origin : aliases.resolveReverse(freed))
        for (Value alias : aliases.resolve(origin))
          for (Operation *user : alias.getUsers())
            if (user != dealloc && !onlyFeedsDeallocs(user))
              uses.add(dealloc->getBlock(), user);
    if (!uses.last || !uses.last->isBeforeInBlock(dealloc))
      continue;
    Operation *point = uses.last->getNextNode();
    while (point != dealloc && isPure(point))
      point = point->getNextNode();
    if (point != dealloc && llvm::all_of(dealloc->getOperands(), [&](Value operand) {
          return hoistBefore(operand, point);
        }))
      dealloc->moveBefore(point);
  }
  return success();
}

LogicalResult releaseLocalAllocations(ModuleOp module) {
  BufferViewFlowAnalysis aliases(module);
  // Every change makes a block renumber its operations, so all spans are found first.
  SmallVector<Move> moves;
  for (memref::AllocOp alloc : collect<memref::AllocOp>(module)) {
    if (!alloc->removeAttr(localAttrName))
      continue;
    moves.push_back({alloc});
    moves.back().uses.addUsers(alloc->getBlock(), aliases.resolve(alloc));
    // A callee's aliases are shared by all of its callers, so only a direct use is the first.
    UseSpan direct;
    direct.addUsers(alloc->getBlock(), {alloc});
    moves.back().uses.first = direct.first;
  }
  OpBuilder builder(module.getContext());
  for (auto [alloc, uses] : moves) {
    if (!uses.first) {
      alloc->erase();
      continue;
    }
    alloc->moveBefore(uses.first);
    builder.setInsertionPointAfter(uses.last);
    memref::DeallocOp::create(builder, alloc->getLoc(), alloc->getResult(0));
  }
  return success();
}

} // namespace mlc
