// Divides the module into units that are converted and compiled on different threads.
#include "compiler/dialect/dialect.h"
#include "compiler/lower/steps.h"
#include "compiler/support/steps.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <map>

using namespace mlir;

namespace mlc {
namespace {

// A unit costs an engine of its own, which takes about as long as compiling this many operations.
constexpr size_t smallestUnit = 500;
// Operations predict time poorly, so threads even out their loads by taking several units each.
constexpr size_t unitsPerThread = 4;

size_t countOperations(Operation *root) {
  size_t count = 0;
  root->walk([&](Operation *) { ++count; });
  return count;
}

WalkResult findElementLoop(Operation *op) {
  bool accesses = isa<memref::LoadOp, memref::StoreOp>(op) || isFrom<vector::VectorDialect>(op);
  return accesses && op->getParentOfType<LoopLikeOpInterface>() ? WalkResult::interrupt()
                                                                : WalkResult::advance();
}

} // namespace

LogicalResult splitIntoUnits(ModuleOp module) {
  OwningOpRef<ModuleOp> kernels = module.lookupSymbol<ModuleOp>(kernelsModuleName);
  if (kernels)
    kernels.get()->remove();
  auto functions = ModuleOp::create(module.getLoc(), "functions");
  functions.getBody()->getOperations().splice(functions.getBody()->end(),
                                              module.getBody()->getOperations());
  module.push_back(functions);
  if (functions.walk(findElementLoop).wasInterrupted())
    functions->setAttr(loopsAttrName, UnitAttr::get(module.getContext()));
  if (!kernels)
    return success();

  std::multimap<size_t, Operation *, std::greater<>> bySize;
  size_t total = 0;
  for (auto kernel : kernels->getOps<func::FuncOp>())
    total += bySize.emplace(countOperations(kernel), kernel)->first;
  size_t count = std::min({bySize.size(), total / smallestUnit + 1,
                           unitsPerThread * module.getContext()->getNumThreads()});

  auto builder = OpBuilder::atBlockEnd(module.getBody());
  SmallVector<std::pair<size_t, ModuleOp>> units;
  for (size_t index = 0; index < count; ++index)
    units.emplace_back(
        0, ModuleOp::create(builder, module.getLoc(), "kernels_" + std::to_string(index)));
  for (auto [size, kernel] : bySize) {
    auto *lightest = llvm::min_element(units, llvm::less_first());
    lightest->first += size;
    kernel->moveBefore(lightest->second.getBody(), lightest->second.getBody()->end());
  }
  // Declarations and tables, which any kernel may use.
  for (Operation &shared : *kernels->getBody())
    for (ModuleOp unit : llvm::make_second_range(units))
      unit.push_back(shared.clone());
  return success();
}

} // namespace mlc
