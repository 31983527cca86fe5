// Runs upstream's sparsifier on one operation at a time, and mends the buffers that it leaves.
#include "compiler/sparse/steps.h"
#include "compiler/sparse/storage.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SparseTensor/Transforms/Passes.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Rewrite/PatternApplicator.h"

using namespace mlir;
using namespace mlir::sparse_tensor;

namespace mlc::sparse {
namespace {

// Applies patterns to one operation, with none of the greedy driver's folding: that would let two
// results share the buffer that the second is written into.
class Applier : RewriterBase::Listener {
public:
  Applier(MLIRContext *context, function_ref<void(RewritePatternSet &)> populate) {
    RewritePatternSet set(context);
    populate(set);
    patterns = std::move(set);
  }

  // Returns false if that replaced the operation.
  bool applyAll(Operation *op) {
    PatternApplicator applicator(patterns);
    applicator.applyDefaultCostModel();
    PatternRewriter rewriter(op->getContext());
    rewriter.setListener(this);
    for (current = op; current && succeeded(applicator.matchAndRewrite(op, rewriter));)
      ;
    return current != nullptr;
  }

private:
  void notifyOperationErased(Operation *op) override {
    if (op == current)
      current = nullptr;
  }

  FrozenRewritePatternSet patterns;
  Operation *current = nullptr;
};

// The sparsifier writes straight into the buffer of its dense output, and reads its inputs' buffers
// where bufferization cannot see. Give the first a buffer of its own, and read the others as
// tensors.
void mendBuffer(bufferization::ToBufferOp op, bool readsOutput) {
  StorageBuilder b(op);
  IRRewriter rewriter(op);
  auto result = llvm::find_if(op->getUsers(), llvm::IsaPred<bufferization::ToTensorOp>);
  if (result != op->user_end()) {
    auto toTensor = cast<bufferization::ToTensorOp>(*result);
    toTensor.setRestrict(true);
    toTensor.setWritable(true);
    auto type = cast<ShapedType>(op.getType());
    return rewriter.replaceOp(op, readsOutput ? b.copyToBuffer(op.getTensor())
                                              : b.allocate(type.getElementType(), type.getShape(),
                                                           b.dimSizes(op.getTensor())));
  }
  for (Operation *user : llvm::make_early_inc_range(op->getUsers())) {
    rewriter.setInsertionPoint(user);
    if (auto load = dyn_cast<memref::LoadOp>(user))
      rewriter.replaceOpWithNewOp<tensor::ExtractOp>(load, op.getTensor(), load.getIndices());
  }
  op.setReadOnly(true);
}

// Splits each loop that an input stores in blocks, so that every level has a loop of its own.
// Upstream's version of this crashes on dynamic sizes and on a single block.
void splitBlockedLoops(linalg::GenericOp op, OpOperand &operand) {
  MlcSparseType type = getRuntimeType(operand.get().getType());
  MLIRContext *context = op.getContext();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  auto kinds = llvm::to_vector(op.getIteratorTypes());
  auto oldLoops =
      llvm::to_vector(AffineMap::getMultiDimIdentityMap(kinds.size(), context).getResults());
  SmallVector<AffineExpr> levelLoops;
  for (MlcSparseLevel level : ArrayRef(type.levels, type.levelCount)) {
    unsigned loop = maps[operand.getOperandNumber()].getDimPosition(level.dim);
    if (level.part != MLC_PART_REMAINDER) {
      levelLoops.push_back(getAffineDimExpr(loop, context));
      continue;
    }
    levelLoops.push_back(getAffineDimExpr(kinds.size(), context));
    oldLoops[loop] = oldLoops[loop] * level.block + levelLoops.back();
    kinds.push_back(kinds[loop]);
  }
  for (AffineMap &map : maps)
    map = map.compose(AffineMap::get(kinds.size(), 0, oldLoops, context));
  maps[operand.getOperandNumber()] = AffineMap::get(kinds.size(), 0, levelLoops, context);

  OpBuilder builder(op);
  op.setIndexingMapsAttr(builder.getAffineMapArrayAttr(maps));
  op.setIteratorTypesAttr(builder.getArrayAttr(kinds));
  SparseTensorEncodingAttr blocked = getSparseTensorEncoding(operand.get().getType());
  operand.set(
      ReinterpretMapOp::create(builder, op.getLoc(), blocked.withoutDimToLvl(), operand.get()));
}

class Sparsifier {
public:
  explicit Sparsifier(MLIRContext *context)
      : scheduler(context,
                  [](RewritePatternSet &set) {
                    populateSparseReinterpretMap(set, ReinterpretMapScope::kGenericOnly);
                  }),
        emitter(context, [](RewritePatternSet &set) {
          populateSparsificationPatterns(
              set, SparsificationOptions(SparseParallelizationStrategy::kNone, false));
        }) {}

  LogicalResult run(linalg::GenericOp op) {
    for (OpOperand &operand : op->getOpOperands())
      if (isSparse(operand.get()) && !getSparseTensorType(operand.get()).isPermutation())
        splitBlockedLoops(op, operand);
    if (tryToEmit(op))
      return success();
    // A sparse output must be written in order, which not every loop nest can do.
    if (OpOperand *output = op.getDpsInitOperand(0); isSparse(output->get())) {
      reencode(*output, nullptr);
      if (!hasSparseOperandOrResult(op) ? !hasSemiringOps(op) : tryToEmit(op))
        return success();
    }
    if (hasSemiringOps(op))
      return op.emitError("cannot generate loops for this use of sparse_tensor.unary, binary, "
                          "reduce or select");
    densify(op);
    return success();
  }

private:
  // Keeps the sparsifier from looking through a padding, and from writing into a tensor that has
  // other users.
  static void shieldOperands(linalg::GenericOp op) {
    OpBuilder builder(op);
    for (OpOperand &operand : op->getOpOperands()) {
      Value tensor = operand.get();
      bool updated = op.isDpsInit(&operand) && !tensor.getDefiningOp<tensor::EmptyOp>();
      if (!isSparse(tensor) || !(updated || tensor.getDefiningOp<tensor::PadOp>()))
        continue;
      auto same = ConvertOp::create(builder, op.getLoc(), tensor.getType(), tensor);
      if (updated)
        same->setAttr(copyAttrName, builder.getUnitAttr());
      operand.set(same);
    }
  }

  // The sparsifier builds an output only if it sees that the output starts empty.
  static void exposeEmptyOutput(linalg::GenericOp op) {
    OpOperand &output = *op.getDpsInitOperand(0);
    auto view = output.get().getDefiningOp<ReinterpretMapOp>();
    if (!view || !view.getSource().getDefiningOp<tensor::EmptyOp>())
      return;
    StorageBuilder b(op);
    Values sizes;
    for (auto [level, size] : llvm::enumerate(view.getType().getShape()))
      if (ShapedType::isDynamic(size))
        sizes.push_back(b.levelSize(view.getSource(), static_cast<int64_t>(level)));
    output.set(tensor::EmptyOp::create(b, view.getType(), sizes));
  }

  bool tryToEmit(linalg::GenericOp op) {
    shieldOperands(op);
    op->removeAttr("sorted");
    scheduler.applyAll(op);
    exposeEmptyOutput(op);
    if (!op->hasAttr("sorted"))
      return false;
    bool readsOutput = op.payloadUsesValueFromOperand(op.getDpsInitOperand(0));
    Block *block = op->getBlock();
    Operation *before = op->getPrevNode(), *after = op->getNextNode();
    if (emitter.applyAll(op))
      return false;
    auto emitted = llvm::make_range(before ? std::next(before->getIterator()) : block->begin(),
                                    after->getIterator());
    for (Operation &each : llvm::make_early_inc_range(emitted))
      if (auto toBuffer = dyn_cast<bufferization::ToBufferOp>(each))
        mendBuffer(toBuffer, readsOutput);
    return true;
  }

  Applier scheduler;
  Applier emitter;
};

} // namespace

LogicalResult sparsify(func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    if (isa<linalg::GenericOp, PrintOp>(op) && hasSparseOperandOrResult(op))
      ops.push_back(op);
  });
  if (ops.empty())
    return success();
  Sparsifier sparsifier(function.getContext());
  for (Operation *op : ops) {
    if (isa<PrintOp>(op))
      Applier(op->getContext(), populatePreSparsificationRewriting).applyAll(op);
    else if (failed(sparsifier.run(cast<linalg::GenericOp>(op))))
      return failure();
  }
  return success();
}

} // namespace mlc::sparse
