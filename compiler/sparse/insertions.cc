#include "compiler/sparse/steps.h"
#include "compiler/sparse/storage.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::sparse_tensor;

namespace mlc::sparse {
namespace {

bool isInsertion(Operation *op) {
  return isa<CompressOp>(op) || (isa<tensor::InsertOp>(op) && isSparse(op->getResult(0)));
}

// The values that one tensor takes on its way from `roots` to a load.
struct Chain {
  explicit Chain(Value end) { trace(end); }

  void trace(Value value) {
    if (links.contains(value))
      return;
    Values sources = getSources(value);
    if (sources.empty()) {
      roots.insert(value);
      return;
    }
    links.insert(value);
    if (Operation *op = value.getDefiningOp())
      ops.insert(op);
    for (Value source : sources)
      trace(source);
  }

  Values getSources(Value value) {
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      Operation *owner = argument.getOwner()->getParentOp();
      if (!ops.contains(owner))
        return {};
      if (auto loop = dyn_cast<scf::ForOp>(owner))
        return {loop.getTiedLoopInit(argument)->get(),
                loop.getTiedLoopYieldedValue(argument)->get()};
      auto loop = cast<scf::WhileOp>(owner);
      unsigned number = argument.getArgNumber();
      if (argument.getOwner() == loop.getAfterBody())
        return {loop.getConditionOp().getArgs()[number]};
      return {loop.getInits()[number], loop.getYieldOp().getOperand(number)};
    }
    unsigned number = cast<OpResult>(value).getResultNumber();
    return TypeSwitch<Operation *, Values>(value.getDefiningOp())
        .Case([](tensor::InsertOp op) { return Values{op.getDest()}; })
        .Case([](CompressOp op) { return Values{op.getTensor()}; })
        .Case([&](scf::ForOp op) { return Values{op.getRegionIterArg(number)}; })
        .Case([&](scf::WhileOp op) { return Values{op.getConditionOp().getArgs()[number]}; })
        .Case([&](scf::IfOp op) {
          return Values{op.thenYield().getOperand(number), op.elseYield().getOperand(number)};
        })
        .Default([](Operation *) { return Values(); });
  }

  SetVector<Value> links;
  SetVector<Value> roots;
  SetVector<Operation *> ops;
};

// The dense row that the sparsifier accumulates into. Each compression leaves it clear, so one
// serves the whole chain.
void lowerExpansion(StorageBuilder &b, ExpandOp op, Value root) {
  Value size = b.levelSize(root, static_cast<int64_t>(getSparseTensorType(root).getLvlRank()) - 1);
  ArrayRef<int64_t> shape = cast<ShapedType>(op.getValues().getType()).getShape();
  op->replaceAllUsesWith(Values{b.allocateZeros(getElementTypeOrSelf(root), shape, size),
                                b.allocateZeros(b.getI1Type(), shape, size),
                                b.allocate(b.getIndexType(), shape, size), b.index(0)});
  op.erase();
}

void lowerCompression(CompressOp op, Value coo) {
  StorageBuilder b(op);
  b.loop(op.getCount(), [&](Value i) {
    Value coordinate = memref::LoadOp::create(b, op.getAdded(), i);
    Values levels(op.getLvlCoords());
    levels.push_back(coordinate);
    Value value = memref::LoadOp::create(b, op.getValues(), coordinate);
    b.append(coo, levels, value);
    memref::StoreOp::create(b, b.zero(value.getType()), op.getValues(), coordinate);
    memref::StoreOp::create(b, b.zero(b.getI1Type()), op.getFilled(), coordinate);
  });
}

LogicalResult lowerChain(LoadOp load) {
  Chain chain(load.getTensor());
  if (llvm::none_of(chain.ops, isInsertion))
    return success();
  Operation *first = load;
  for (Operation *op : chain.ops) {
    Operation *ancestor = load->getBlock()->findAncestorOpInBlock(*op);
    if (!ancestor || chain.roots.size() != 1)
      return load.emitError("the insertions before this load must all be in its block or nested "
                            "there, and go into one tensor");
    if (ancestor->isBeforeInBlock(first))
      first = ancestor;
  }

  Value root = chain.roots.front();
  Type type = root.getType();
  StorageBuilder b(first);
  b.setLoc(load.getLoc());
  Value coo = b.createCoo(type, b.dimSizes(root));
  if (!root.getDefiningOp<tensor::EmptyOp>())
    b.forEachEntry(root, {}, [&](ValueRange dims, Value value, ValueRange) {
      b.append(coo, b.toLevels(type, dims), value);
      return Values();
    });
  for (Value link : chain.links)
    link.replaceAllUsesWith(root);
  for (Operation *op : llvm::filter_to_vector(chain.ops, isInsertion)) {
    if (auto insert = dyn_cast<tensor::InsertOp>(op)) {
      StorageBuilder at(op);
      at.append(coo, at.toLevels(type, insert.getIndices()), insert.getScalar());
    } else {
      auto compress = cast<CompressOp>(op);
      if (auto expand = compress.getValues().getDefiningOp<ExpandOp>())
        lowerExpansion(b, expand, root);
      lowerCompression(compress, coo);
    }
    op->erase();
  }
  b.setInsertionPoint(load);
  IRRewriter(load).replaceOp(load, b.finishCoo(type, coo));
  return success();
}

} // namespace

LogicalResult lowerInsertions(func::FuncOp function) {
  SmallVector<LoadOp> loads;
  function.walk([&](LoadOp load) {
    if (load.getHasInserts())
      loads.push_back(load);
  });
  for (LoadOp load : loads)
    if (failed(lowerChain(load)))
      return failure();

  // The loops still carry each root along, which would have an empty tensor built for nothing.
  SmallVector<Operation *> carriers;
  function.walk([&](Operation *op) {
    if (isa<scf::ForOp, scf::WhileOp, scf::IfOp>(op) && hasSparseOperandOrResult(op))
      carriers.push_back(op);
  });
  MLIRContext *context = function.getContext();
  RewritePatternSet patterns(context);
  scf::ForOp::getCanonicalizationPatterns(patterns, context);
  scf::WhileOp::getCanonicalizationPatterns(patterns, context);
  scf::IfOp::getCanonicalizationPatterns(patterns, context);
  (void)applyOpPatternsGreedily(
      carriers, std::move(patterns),
      GreedyRewriteConfig().setStrictness(GreedyRewriteStrictness::ExistingAndNewOps));
  return success();
}

} // namespace mlc::sparse
