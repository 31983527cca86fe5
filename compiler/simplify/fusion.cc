#include "compiler/simplify/fusion.h"

#include "compiler/dialect/dialect.h"
#include "compiler/simplify/reshapes.h"
#include "compiler/simplify/steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using linalg::GenericOp;

namespace mlc {
namespace {

// A kernel keeps a pointer for each operand, and a longer body gains nothing more.
constexpr int64_t maxInputs = 24;
constexpr size_t maxBodySize = 512;

bool readsEachElementOnce(GenericOp consumer, OpOperand &input) {
  return consumer.getMatchingIndexingMap(&input).isPermutation();
}

bool takesProducers(GenericOp op) {
  return op && (op.getNumReductionLoops() == 0 || isPlainReduction(op));
}

bool isEpilogue(GenericOp op) {
  return llvm::any_of(op.getDpsInputOperands(), [&](OpOperand *input) {
    return readsEachElementOnce(op, *input) && input->get().hasOneUse() &&
           isContraction(getProducer(input->get()));
  });
}

// Whether `op` does little more than count, as a range or a causal mask does.
bool isCounter(GenericOp op) {
  return isElementwise(op) && op.getNumDpsInputs() == 0 &&
         op.getBody()->getOperations().size() <= 6 &&
         llvm::all_of(op.getBody()->without_terminator(), [](Operation &inner) {
           return isScalarOp(&inner) && isPure(&inner) && !isExpensive(&inner);
         });
}

// Whether computing `producer` again is cheaper than storing it: one cheap operation, such as
// taking away a mean, on one tensor that is in memory anyway.
bool isWorthRepeating(GenericOp producer) {
  Block *body = producer.getBody();
  if (body->getOperations().size() > 2 || isExpensive(&body->front()) ||
      isa<tensor::ExtractOp>(body->front()))
    return false;
  SmallVector<Value> large;
  for (OpOperand *input : producer.getDpsInputOperands())
    if (readsEachElementOnce(producer, *input))
      large.push_back(input->get());
  if (large.size() != 1 || large.front().hasOneUse())
    return false;
  return llvm::all_of(producer->getUses(), [&](OpOperand &use) {
    GenericOp user = asGeneric(use.getOwner());
    return takesProducers(user) && user.isDpsInput(&use) && readsEachElementOnce(user, use) &&
           user->getBlock() == producer->getBlock();
  });
}

class Fuser {
public:
  explicit Fuser(DenseSet<Value> constants) : constants(std::move(constants)) {}

  // Consumers come first, so that a producer's uses have merged by the time it is considered.
  void run(func::FuncOp function) {
    for (GenericOp consumer : llvm::to_vector(llvm::reverse(collectGenerics(function)))) {
      if (erased.contains(consumer))
        continue;
      while (llvm::any_of(consumer.getDpsInputOperands(),
                          [&](OpOperand *input) { return fuse(consumer, *input); })) {
      }
    }
    eraseDeadOps(function);
  }

private:
  bool shouldFuse(GenericOp producer, GenericOp consumer, OpOperand &input) {
    if (isView(producer))
      return !isWindowed(consumer, input);
    Value result = producer.getResult(0);
    if (!takesProducers(consumer) || producer->getBlock() != consumer->getBlock() ||
        !readsEachElementOnce(consumer, input) ||
        constants.contains(result) != constants.contains(consumer.getResult(0)) ||
        producer.getNumDpsInputs() + consumer.getNumDpsInputs() > maxInputs ||
        producer.getBody()->getOperations().size() + consumer.getBody()->getOperations().size() >
            maxBodySize)
      return false;
    // After a contraction it costs nothing where it is.
    if (consumer.getNumReductionLoops() > 0 && isEpilogue(producer))
      return false;
    // Checks may happen later than written, but no other effect may move.
    if (!llvm::all_of(*producer.getBody(), [](Operation &inner) {
          return isScalarOp(&inner) || isMemoryEffectFree(&inner);
        }))
      return false;
    return result.hasOneUse() || isWorthRepeating(producer);
  }

  bool fuse(GenericOp consumer, OpOperand &input) {
    GenericOp producer = getProducer(input.get());
    if (!isElementwise(producer) || !shouldFuse(producer, consumer, input) ||
        !inlineProducer(consumer, input))
      return false;
    if (producer->use_empty()) {
      erased.insert(producer);
      producer.erase();
    }
    return true;
  }

  DenseSet<Value> constants;
  DenseSet<Operation *> erased;
};

void foldViewInto(tensor::ExtractOp gather) {
  for (GenericOp view; isView(view = getProducer(gather.getTensor()));) {
    SmallVector<AffineMap> maps = view.getIndexingMapsArray();
    SmallVector<Value> indices = applyPermutationMap<Value>(
        maps[0].compose(inversePermutation(maps[1])), llvm::to_vector(gather.getIndices()));
    gather.getTensorMutable().set(view->getOperand(0));
    gather.getIndicesMutable().assign(indices);
  }
}

} // namespace

bool inlineProducer(GenericOp consumer, OpOperand &input) {
  GenericOp producer = getProducer(input.get());
  SmallVector<AffineMap> producerMaps = producer.getIndexingMapsArray();
  SmallVector<AffineMap> maps = consumer.getIndexingMapsArray();
  AffineMap read = maps[input.getOperandNumber()];
  AffineMap producerLoops =
      read.getNumResults() == 0 ? read : inversePermutation(producerMaps.back()).compose(read);
  producerMaps.pop_back();
  for (AffineMap &map : producerMaps)
    map = map.compose(producerLoops);
  maps.erase(maps.begin() + input.getOperandNumber());
  maps.append(producerMaps);
  if (!definesLoops(maps, consumer.getNumLoops()))
    return false;

  Value element = consumer.getMatchingBlockArgument(&input);
  IRMapping mapping;
  for (auto [argument, tensor, map] :
       llvm::zip(producer.getBody()->getArguments(), producer.getInputs(), producerMaps))
    mapping.map(argument, addInput(consumer, tensor, map));
  auto builder = OpBuilder::atBlockBegin(consumer.getBody());
  for (Operation &inner : producer.getBody()->without_terminator()) {
    if (auto index = dyn_cast<linalg::IndexOp>(inner))
      mapping.map(index.getResult(),
                  createIndex(builder, index.getLoc(), producerLoops.getResult(index.getDim()),
                              consumer.getNumLoops()));
    else
      builder.clone(inner, mapping);
  }
  element.replaceAllUsesWith(mapping.lookupOrDefault(getYielded(producer)));
  eraseInput(consumer, cast<BlockArgument>(element).getArgNumber());
  pruneInputs(consumer);
  if (!isView(producer))
    consumer->setLoc(builder.getFusedLoc({producer.getLoc(), consumer.getLoc()}));
  return true;
}

void foldViewsInto(GenericOp op, bool intoWindows) {
  while (llvm::any_of(op.getDpsInputOperands(), [&](OpOperand *input) {
    GenericOp producer = getProducer(input->get());
    bool isFree = isView(producer) ? intoWindows || !isWindowed(op, *input)
                                   : isCounter(producer) && op.getNumReductionLoops() == 0;
    return isFree && inlineProducer(op, *input);
  })) {
  }
  for (tensor::ExtractOp gather : getGathers(op))
    foldViewInto(gather);
}

SmallVector<tensor::ExtractOp> getGathers(GenericOp op) {
  SmallVector<tensor::ExtractOp> gathers;
  op.getBody()->walk([&](tensor::ExtractOp gather) {
    if (isDense(gather) && !op.getRegion().isAncestor(gather.getTensor().getParentRegion()))
      gathers.push_back(gather);
  });
  return gathers;
}

bool isConstant(Value value) { return stripReshapes(value).getDefiningOp<arith::ConstantOp>(); }

DenseSet<Value> findConstantTensors(func::FuncOp function) {
  DenseSet<Value> constants;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isa<arith::ArithDialect, linalg::LinalgDialect, tensor::TensorDialect>(op->getDialect()) &&
        !isa<QuantizedOp>(op))
      return WalkResult::advance();
    bool isConstant =
        llvm::all_of(op->getOperands(), [&](Value v) { return constants.contains(v); });
    if (isConstant)
      visitUsedValuesDefinedAbove(
          op->getRegions(), [&](OpOperand *use) { isConstant &= constants.contains(use->get()); });
    if (isConstant)
      constants.insert_range(op->getResults());
    return WalkResult::skip();
  });
  return constants;
}

void foldViews(func::FuncOp function) {
  for (GenericOp op : collectGenerics(function))
    foldViewsInto(op, /*intoWindows=*/false);
  eraseDeadOps(function);
}

void fuseVariables(func::FuncOp function) {
  foldViews(function);
  Fuser(findConstantTensors(function)).run(function);
}

void fuseAll(func::FuncOp function) {
  foldViews(function);
  Fuser({}).run(function);
}

} // namespace mlc
