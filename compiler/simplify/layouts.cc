// Chooses the order of each result's dimensions in one sweep, producers first. A result that is
// stored in a new order is followed by a transpose back. Consumers fold it into their maps, it
// sinks through pads, slices, concatenations and reshapes, and it stays only before what can do
// neither.
#include "compiler/simplify/boxes.h"
#include "compiler/simplify/fusion.h"
#include "compiler/simplify/reshapes.h"
#include "compiler/simplify/steps.h"
#include "compiler/support/loop_sizes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using linalg::GenericOp;

namespace mlc {
namespace {

// The dimensions of a tensor as they lie in memory, outermost first.
using Order = SmallVector<int64_t>;

Order identityOrder(size_t rank) { return llvm::to_vector(llvm::seq<int64_t>(rank)); }

Order identityOrder(Value tensor) {
  return identityOrder(cast<RankedTensorType>(tensor.getType()).getRank());
}

// A tensor as a transpose of another: dimension `i` of `stored` is its dimension `order[i]`.
struct Storage {
  Value stored;
  Order order;
};

Storage getStorage(Value value) {
  Storage storage{value, identityOrder(value)};
  for (GenericOp view; isView(view = getProducer(storage.stored));) {
    SmallVector<AffineMap> maps = view.getIndexingMapsArray();
    if (!maps[0].isPermutation() || storage.order.empty())
      break;
    storage.order =
        applyPermutationMap<int64_t>(maps[0].compose(inversePermutation(maps[1])), storage.order);
    storage.stored = view->getOperand(0);
  }
  return storage;
}

std::optional<unsigned> getLoop(AffineMap map, int64_t dim) {
  auto loop = dyn_cast<AffineDimExpr>(map.getResult(dim));
  return loop ? std::optional(loop.getPosition()) : std::nullopt;
}

// The loops of `map` from the outermost dimension to the innermost.
SmallVector<unsigned> getLoopsInOrder(AffineMap map) {
  SmallVector<unsigned> loops;
  for (AffineExpr expr : map.getResults())
    expr.walk([&](AffineExpr part) {
      if (auto loop = dyn_cast<AffineDimExpr>(part))
        loops.push_back(loop.getPosition());
    });
  return loops;
}

// The dimensions of `result` with those of `loops` last and in that order.
Order followLoops(AffineMap result, ArrayRef<unsigned> loops) {
  Order order = identityOrder(result.getNumResults());
  llvm::sort(order, [&](int64_t a, int64_t b) {
    auto rank = [&](int64_t dim) {
      const auto *found = llvm::find(loops, result.getDimPosition(dim));
      return std::pair(found == loops.end() ? -1 : found - loops.begin(), dim);
    };
    return rank(a) < rank(b);
  });
  return order;
}

void moveLast(Order &order, function_ref<bool(int64_t)> isLast) {
  Order last = llvm::filter_to_vector(order, isLast);
  llvm::erase_if(order, isLast);
  order.append(last);
}

class PackingChooser {
public:
  explicit PackingChooser(func::FuncOp function)
      : function(function), sizes(function), constants(findConstantTensors(function)) {}

  void run() {
    SmallVector<Operation *> ops;
    function.walk<WalkOrder::PreOrder>([&](Operation *op) {
      ops.push_back(op);
      return isa<linalg::LinalgOp>(op) ? WalkResult::skip() : WalkResult::advance();
    });
    for (Operation *op : ops) {
      if (op->use_empty())
        continue;
      if (GenericOp generic = asGeneric(op))
        layOut(generic);
      else if (isReshape(op))
        sinkThroughReshape(op);
      else if (std::optional<Box> box = matchBox(op, sizes))
        sinkThroughBox(*box);
    }
  }

private:
  // A tensor whose dimension `i` is dimension `order[i]` of `value`.
  Value transpose(OpBuilder &builder, Location loc, Value value, ArrayRef<int64_t> order) {
    Storage storage = getStorage(value);
    if (storage.order == order)
      return storage.stored;
    Shape shape = applyPermutation(sizes.shapeOf(value), order);
    Type type = getElementTypeOrSelf(value);
    if (value.getDefiningOp<tensor::EmptyOp>())
      return createEmpty(builder, loc, sizes, shape, type);
    if (auto fill = value.getDefiningOp<linalg::FillOp>())
      return createFill(builder, loc, sizes, shape, fill.value(), type);
    Order loops = applyPermutation(invertPermutationVector(order), storage.order);
    Input input{storage.stored, AffineMap::getPermutationMap(loops, builder.getContext())};
    return createElementwise(builder, loc, sizes, shape, type, input,
                             [](OpBuilder &, ValueRange x) { return x[0]; })
        .getResult(0);
  }

  // Replaces `old` with `stored`, which holds its dimensions in `order`.
  void replace(OpBuilder &builder, Value old, Value stored, ArrayRef<int64_t> order) {
    Value restored = transpose(builder, old.getLoc(), stored, invertPermutationVector(order));
    if (constants.contains(old))
      constants.insert_range(ArrayRef{stored, restored});
    old.replaceAllUsesWith(restored);
  }

  void sinkThroughBox(const Box &box, ArrayRef<int64_t> order) {
    // The order of a tensor's own dimensions, without those that a slice drops.
    auto narrow = [&](const BoxTensor &tensor) {
      Order own;
      for (int64_t dim : order)
        if (std::optional<unsigned> kept = tensor.dims[dim])
          own.push_back(*kept);
      return own;
    };
    OpBuilder builder(box.op);
    auto inputs = llvm::map_to_vector(box.inputs, [&](const BoxTensor &input) {
      return transpose(builder, box.op->getLoc(), input.value, narrow(input));
    });
    Value stored = rebuildBox(builder, sizes, box, inputs, llvm::to_vector_of<unsigned>(order));
    Order resultOrder = narrow(box.result);
    Shape shape = applyPermutation(sizes.shapeOf(box.result.value), resultOrder);
    if (shape != sizes.shapeOf(stored))
      stored = createReshape(builder, box.op->getLoc(), sizes, stored, shape);
    replace(builder, box.result.value, stored, resultOrder);
  }

  // Keeps the order that most of the elements have.
  void sinkThroughBox(const Box &box) {
    std::map<Order, int64_t> votes;
    for (const BoxTensor &input : box.inputs) {
      auto type = cast<RankedTensorType>(input.value.getType());
      if (static_cast<size_t>(type.getRank()) != box.isWhole.size() ||
          isa_and_present<tensor::EmptyOp, linalg::FillOp>(input.value.getDefiningOp()))
        continue;
      int64_t weight = 1;
      for (auto [extent, isWhole] : llvm::zip_equal(type.getShape(), box.isWhole))
        if (!isWhole && box.inputs.size() > 1)
          weight = std::max(weight, ShapedType::isDynamic(extent) ? INT32_MAX : extent);
      votes[getStorage(input.value).order] += weight;
    }
    // A tie goes to the first, which is the identity if that has a vote.
    auto best = llvm::max_element(votes, llvm::less_second());
    if (best != votes.end() && !isIdentityPermutation(best->first))
      sinkThroughBox(box, best->first);
  }

  void sinkThroughReshape(Operation *reshape) {
    Value result = reshape->getResult(0), source = stripReshapes(result);
    Order stored = getStorage(source).order;
    Shape shape = sizes.shapeOf(result);
    SmallVector<ReshapePart> parts = partitionDimensions(sizes.shapeOf(source), shape);
    auto takesViews = [&](Operation *user) { return asGeneric(user) || matchBox(user, sizes); };
    if (isIdentityPermutation(stored) || parts.empty() ||
        llvm::none_of(result.getUsers(), takesViews))
      return;
    // Each part goes where its innermost dimension lies.
    Order positions = invertPermutationVector(stored);
    auto place = [&](const ReshapePart &part) {
      return *llvm::max_element(
          llvm::map_to_vector(part.from, [&](int64_t dim) { return positions[dim]; }));
    };
    llvm::sort(parts, [&](auto &a, auto &b) { return place(a) < place(b); });
    Order from, to;
    for (const ReshapePart &part : parts) {
      from.append(part.from);
      to.append(part.to);
    }
    // If the reshape needs a copy, let that be the only one before a return.
    bool leaves = llvm::any_of(
        result.getUsers(), [](Operation *user) { return user->hasTrait<OpTrait::IsTerminator>(); });
    if (isIdentityPermutation(from) || (from != stored && leaves))
      return;
    OpBuilder builder(reshape);
    Location loc = reshape->getLoc();
    replace(builder, result,
            createReshape(builder, loc, sizes, transpose(builder, loc, source, from),
                          applyPermutation(shape, to)),
            to);
  }

  static OpOperand *getImage(GenericOp op) {
    if (op.getNumReductionLoops() > 0)
      for (OpOperand *input : op.getDpsInputOperands())
        if (isWindowed(op, *input))
          return input;
    return nullptr;
  }

  // The weights of a convolution, or of a matrix product if just one side is constant.
  OpOperand *getWeights(GenericOp op) {
    if (!isContraction(op))
      return nullptr;
    OpOperand *left = op.getDpsInputOperand(0), *right = op.getDpsInputOperand(1);
    if (OpOperand *image = getImage(op))
      return image == left ? right : left;
    if (constants.contains(left->get()) == constants.contains(right->get()))
      return nullptr;
    return constants.contains(left->get()) ? left : right;
  }

  // Depthwise convolutions and poolings need their channels last. Dense ones take any order.
  void putChannelsLast(GenericOp op, OpOperand &image) {
    AffineMap map = op.getMatchingIndexingMap(&image);
    SmallVector<utils::IteratorType> iterators = op.getIteratorTypesArray();
    OpOperand *weights = getWeights(op);
    Order channels;
    for (int64_t dim : identityOrder(image.get())) {
      std::optional<unsigned> loop = getLoop(map, dim);
      if (loop && iterators[*loop] == utils::IteratorType::reduction)
        return;
      if (loop && (!weights || op.getMatchingIndexingMap(weights).isFunctionOfDim(*loop)))
        channels.push_back(dim);
    }
    if (channels.empty() || channels.back() + 1 == map.getNumResults())
      return;
    if (!weights)
      channels = {channels.back()};
    Order order = identityOrder(image.get());
    moveLast(order, [&](int64_t dim) { return llvm::is_contained(channels, dim); });

    if (auto pad = image.get().getDefiningOp<tensor::PadOp>())
      if (std::optional<Box> box = matchBox(pad, sizes))
        sinkThroughBox(*box, order);
    OpBuilder builder(op);
    image.set(transpose(builder, op.getLoc(), image.get(), order));
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    maps[image.getOperandNumber()] = map.getSubMap(llvm::to_vector_of<unsigned>(order));
    setIndexingMaps(op, maps);
  }

  // The input whose order an operation should keep: a result that it can be the epilogue of, or
  // else the largest one that is computed.
  OpOperand *getLeadingInput(GenericOp op) {
    OpOperand *best = nullptr;
    int bestMerit = -1;
    AffineMap result = op.getIndexingMapsArray().back();
    for (OpOperand *input : op.getDpsInputOperands()) {
      AffineMap map = op.getMatchingIndexingMap(input);
      if (constants.contains(input->get()) ||
          !llvm::all_of(getLoopsInOrder(result),
                        [&](unsigned l) { return map.isFunctionOfDim(l); }))
        continue;
      GenericOp producer = getProducer(input->get());
      int merit = isContraction(producer) ? 2 : input->get().getDefiningOp() ? 1 : 0;
      if (merit > bestMerit)
        std::tie(best, bestMerit) = std::pair(input, merit);
    }
    return best;
  }

  // The innermost loops along which a gather reads in order, as a resize does its channels.
  static SmallVector<unsigned> getGatherLoops(GenericOp op) {
    SmallVector<unsigned> loops;
    for (tensor::ExtractOp gather : getGathers(op)) {
      for (Value index : llvm::reverse(gather.getIndices())) {
        auto loop = index.getDefiningOp<linalg::IndexOp>();
        if (!loop)
          break;
        loops.insert(loops.begin(), loop.getDim());
      }
      if (!loops.empty())
        break;
    }
    return loops;
  }

  // Whether it is only gathered from, for a result of the model that is no smaller, as between the
  // two passes of a last resize. The model's own order is then cheaper to restore here than there.
  static bool isEnlargedToLeave(GenericOp op) {
    auto sizeOf = [](Value tensor) {
      return nominalCount(cast<ShapedType>(tensor.getType()).getShape());
    };
    return llvm::all_of(op->getUsers(), [&](Operation *user) {
      auto reader = isa<tensor::ExtractOp>(user) ? user->getParentOfType<GenericOp>() : nullptr;
      if (!reader || !reader->hasOneUse() || sizeOf(reader.getResult(0)) < sizeOf(op.getResult(0)))
        return false;
      Operation *next = *reader->user_begin();
      return isa<func::ReturnOp>(isReshape(next) && next->hasOneUse() ? *next->user_begin() : next);
    });
  }

  // A product that only feeds a product with weights, as attention's heads do, puts together the
  // dimensions that will be summed over.
  Order orderForConsumer(GenericOp op) {
    Order order = identityOrder(op.getResult(0));
    if (!op->hasOneUse() || order.empty())
      return order;
    OpOperand &use = *op->use_begin();
    GenericOp consumer = asGeneric(use.getOwner());
    if (!consumer || !getWeights(consumer) || getImage(consumer))
      return order;
    auto isSummed = [&](int64_t dim) {
      std::optional<unsigned> loop = getLoop(consumer.getMatchingIndexingMap(&use), dim);
      return loop && consumer.getIteratorTypesArray()[*loop] == utils::IteratorType::reduction;
    };
    if (isSummed(order.back()))
      moveLast(order, isSummed);
    return order;
  }

  // A new dimension stays behind the one that it repeats, as in upsampling, but never goes last
  // unless it was.
  static Order orderBroadcast(GenericOp op) {
    AffineMap result = op.getIndexingMapsArray().back();
    SmallVector<unsigned> loops = getLoopsInOrder(op.getIndexingMapsArray().front());
    SmallVector<unsigned> written = getLoopsInOrder(result);
    if (llvm::filter_to_vector(
            written, [&](unsigned loop) { return llvm::is_contained(loops, loop); }) == loops)
      return identityOrder(written.size());
    for (auto [dim, loop] : llvm::enumerate(written)) {
      if (llvm::is_contained(loops, loop))
        continue;
      auto *place = dim == 0 ? loops.begin() : llvm::find(loops, written[dim - 1]) + 1;
      loops.insert(std::min(place, loops.end() - 1), loop);
    }
    return followLoops(result, loops);
  }

  Order chooseOrder(GenericOp op) {
    AffineMap result = op.getIndexingMapsArray().back();
    if (OpOperand *weights = getWeights(op)) {
      OpOperand *activation = op.getDpsInputOperand(1 - weights->getOperandNumber());
      AffineMap map = op.getMatchingIndexingMap(activation);
      Order order = followLoops(result, getLoopsInOrder(map));
      moveLast(order, [&](int64_t dim) {
        return op.getMatchingIndexingMap(weights).isFunctionOfDim(result.getDimPosition(dim));
      });
      moveLast(order,
               [&](int64_t dim) { return !map.isFunctionOfDim(result.getDimPosition(dim)); });
      return order;
    }
    if (isContraction(op))
      return orderForConsumer(op);
    if (isView(op))
      return orderBroadcast(op);
    if (OpOperand *leader = getLeadingInput(op))
      return followLoops(result, getLoopsInOrder(op.getMatchingIndexingMap(leader)));
    if (isEnlargedToLeave(op))
      return identityOrder(op.getResult(0));
    return followLoops(result, getGatherLoops(op));
  }

  void layOut(GenericOp op) {
    foldViewsInto(op, /*intoWindows=*/true);
    if (getStorage(op.getResult(0)).stored != op.getResult(0) ||
        constants.contains(op.getResult(0)))
      return;
    if (OpOperand *image = getImage(op))
      putChannelsLast(op, *image);
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    AffineMap result = maps.back();
    MutableArrayRef<AffineMap> outputMaps = MutableArrayRef(maps).take_back(op->getNumResults());
    if (!result.isProjectedPermutation() || !llvm::all_equal(outputMaps))
      return;
    Order order = chooseOrder(op);
    if (isIdentityPermutation(order))
      return;
    llvm::fill(outputMaps, result.getSubMap(llvm::to_vector_of<unsigned>(order)));
    setIndexingMaps(op, maps);
    for (auto [value, init] : llvm::zip_equal(op.getResults(), op.getDpsInitsMutable())) {
      OpBuilder builder(op);
      init.set(transpose(builder, op.getLoc(), init.get(), order));
      SmallVector<OpOperand *> uses(llvm::make_pointer_range(value.getUses()));
      value.setType(init.get().getType());
      builder.setInsertionPointAfter(op);
      Value restored = transpose(builder, op.getLoc(), value, invertPermutationVector(order));
      for (OpOperand *use : uses)
        use->set(restored);
    }
  }

  func::FuncOp function;
  Sizes sizes;
  DenseSet<Value> constants;
};

} // namespace

void chooseLayouts(func::FuncOp function) {
  PackingChooser(function).run();
  eraseDeadOps(function);
}

} // namespace mlc
