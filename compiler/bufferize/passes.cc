#include "compiler/bufferize/passes.h"

#include "compiler/bufferize/buffers.h"
#include "compiler/bufferize/steps.h"
#include "compiler/constants/constants.h"
#include "compiler/support/steps.h"

#include "mlir/Conversion/BufferizationToMemRef/BufferizationToMemRef.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace mlc {
namespace {

// mlc releases everything itself, and sooner.
LogicalResult dropGivenDeallocations(func::FuncOp function) {
  function.walk([](memref::DeallocOp dealloc) { dealloc.erase(); });
  return success();
}

void addOwnershipPasses(OpPassManager &pm) {
  pm.addPass(bufferization::createOwnershipBasedBufferDeallocationPass());
  pm.addNestedPass<func::FuncOp>(createCanonicalizerPass());
  pm.addNestedPass<func::FuncOp>(bufferization::createBufferDeallocationSimplificationPass());
  addStep(pm, "hoist-deallocations", hoistOwnershipDeallocations);
  pm.addPass(bufferization::createLowerDeallocationsPass());
  pm.addNestedPass<func::FuncOp>(createConvertBufferizationToMemRefPass());
  addCleanup(pm);
}

// A linalg.copy is vectorised and threaded like any other kernel.
LogicalResult finishCopies(func::FuncOp function) {
  WalkResult result = function.walk([](memref::CopyOp copy) {
    OpBuilder builder(copy);
    LogicalResult made = createCopy(builder, copy.getLoc(), copy.getSource(), copy.getTarget());
    copy.erase();
    return WalkResult(made);
  });
  function.walk([](linalg::CopyOp copy) {
    ImplicitLocOpBuilder b(copy.getLoc(), copy);
    Value target = copy.getOutputs().front();
    auto type = cast<MemRefType>(target.getType());
    Value bytes = arith::ConstantIndexOp::create(b, getElementBytes(type.getElementType()));
    for (int64_t dim = 0; dim < type.getRank(); ++dim)
      bytes = b.createOrFold<arith::MulIOp>(bytes, b.createOrFold<memref::DimOp>(target, dim));
    CallRuntimeOp::create(b, Type(), "mlcRtCountCopy", bytes);
  });
  return failure(result.wasInterrupted());
}

// Runs passes that would otherwise reach into the kernels.
void addWithoutKernels(OpPassManager &pm, function_ref<void(OpPassManager &)> add) {
  auto kernels = std::make_shared<OwningOpRef<ModuleOp>>();
  addStep(pm, "set-kernels-aside", [kernels](ModuleOp module) {
    if (auto nested = module.lookupSymbol<ModuleOp>(kernelsModuleName)) {
      nested->remove();
      *kernels = nested;
    }
    return success();
  });
  add(pm);
  addStep(pm, "restore-kernels", [kernels](ModuleOp module) {
    if (*kernels)
      module.push_back(kernels->release());
    return success();
  });
}

void addPasses(OpPassManager &pm) {
  addFunctionStep(pm, "mark-boundary", markBoundary);
  addFunctionStep(pm, "prepare-tensors", prepareTensors);
  addStep(pm, "one-shot-bufferize", runOneShotBufferization);
  addFunctionStep(pm, "drop-given-deallocations", dropGivenDeallocations);
  addPassesIfAny(pm, "realloc", isOneOf<memref::ReallocOp>, [](OpPassManager &passes) {
    passes.addPass(memref::createExpandReallocPass({.emitDeallocs = false}));
  });
  // An insertion in place is a copy between two equal views, which CSE makes one.
  pm.addNestedPass<func::FuncOp>(createCSEPass());
  addCleanup(pm);

  addStep(pm, "bind-results", bindResults);
  addStep(pm, "store-globals", storeGlobals);
  // Or a callee would have to clone the argument that it updates and returns.
  addPassesIfAny(pm, "calls", isOneOf<func::CallOp>, [](OpPassManager &passes) {
    passes.addPass(bufferization::createDropEquivalentBufferResultsPass());
  });

  addStep(pm, "mark-local-allocations", markLocalAllocations);
  addPassesIfAny(pm, "ownership", needsOwnership, addOwnershipPasses);
  addFunctionStep(pm, "finish-copies", finishCopies);
  addStep(pm, "release-local-allocations", releaseLocalAllocations);
}

} // namespace

void addBufferizePasses(OpPassManager &pm) { addWithoutKernels(pm, addPasses); }

} // namespace mlc
