#include "compiler/kernels/form/serial.h"

#include "compiler/kernels/form/links.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"

using namespace mlir;

namespace mlc {

// Whether a loop handles single elements, as a scatter, a scan or a sort does, and launches
// nothing.
static bool isElementLoop(Operation *op) {
  auto has = [&](auto isWanted) {
    return op
        ->walk([&](Operation *inner) {
          return isWanted(inner) ? WalkResult::interrupt() : WalkResult::advance();
        })
        .wasInterrupted();
  };
  return isa<scf::ForOp, scf::WhileOp, sparse_tensor::ForeachOp, tensor::GenerateOp>(op) &&
         !has(llvm::IsaPred<LaunchOp>) &&
         (isa<tensor::GenerateOp>(op) ||
          has(llvm::IsaPred<tensor::InsertOp, tensor::ExtractOp, memref::LoadOp, memref::StoreOp>));
}

// Null if the operation is no loop nest, or is not worth a word.
static const char *findReason(Operation *op) {
  if (auto pad = dyn_cast<tensor::PadOp>(op))
    return isTiny(pad.getType().getShape()) ? nullptr : findObstacle(pad);
  if (isElementLoop(op))
    return "it is a loop over single elements, each of which may depend on the last";
  auto nest = dyn_cast<linalg::LinalgOp>(op);
  // Fills and copies get their kernels once they are on buffers.
  if (!nest || isa<linalg::FillOp, linalg::CopyOp>(op) || isTiny(getStaticLoopSizes(nest)))
    return nullptr;
  auto generic = dyn_cast<linalg::GenericOp>(op);
  return generic ? findObstacle(generic) : "it is a named operation that is not on dense tensors";
}

void explainSerialLoops(func::FuncOp function, bool isTuned, const Explainer &explainer) {
  if (!isTuned)
    return explainer.explain(Remark::Topic::Serial, function.getLoc(), "-O0 makes no kernels");
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    const char *reason = findReason(op);
    if (!reason)
      return isa<linalg::LinalgOp>(op) ? WalkResult::skip() : WalkResult::advance();
    explainer.explain(Remark::Topic::Serial, op->getLoc(), reason);
    return WalkResult::skip();
  });
}

} // namespace mlc
