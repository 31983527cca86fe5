// Removes reshapes by giving the whole function finer axes. First, loops and dimensions that
// operations tie together are merged into classes. Then each reshape splits the classes on its two
// sides into common factors. Last, every operation is rewritten on the factors, between reshapes
// from and to its old shapes, and those of neighbouring operations cancel.
#include "compiler/dialect/dialect.h"
#include "compiler/simplify/axes.h"
#include "compiler/simplify/boxes.h"
#include "compiler/simplify/fusion.h"
#include "compiler/simplify/reshapes.h"
#include "compiler/simplify/steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;

namespace mlc {
namespace {

// Columns and terms that a product with weights should find side by side to fill its vectors.
constexpr int64_t columnGrain = 16, depthGrain = 8;

class Refiner {
public:
  explicit Refiner(func::FuncOp function)
      : function(function), sizes(function), axes(sizes), constants(findConstantTensors(function)) {
  }

  void run() {
    SmallVector<Operation *> ops, reshapes;
    function.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isReshape(op))
        reshapes.push_back(op);
      else if (link(op))
        ops.push_back(op);
      return isa<linalg::LinalgOp>(op) ? WalkResult::skip() : WalkResult::advance();
    });
    for (Operation *reshape : reshapes)
      if (!llvm::all_of(reshape->getUsers(), isReshape))
        unifySides(reshape->getResult(0));
    for (Operation *op : ops) {
      if (auto generic = dyn_cast<GenericOp>(op))
        rewriteGeneric(generic);
      else
        rewriteBox(op);
    }
    // Operations that keep their shapes now read through chains of reshapes.
    for (Operation *reshape : reshapes) {
      Value result = reshape->getResult(0);
      if (result.use_empty())
        continue;
      OpBuilder builder(reshape);
      result.replaceAllUsesWith(
          createReshape(builder, reshape->getLoc(), sizes, result, sizes.shapeOf(result)));
    }
  }

private:
  // A tensor that can take any shape for free ties nothing together.
  static bool isShapeless(Value tensor) {
    return isa_and_present<tensor::EmptyOp, linalg::FillOp, arith::ConstantOp, QuantizedOp>(
        stripReshapes(tensor).getDefiningOp());
  }

  Axis axisOf(Value tensor, unsigned dim) {
    if (isShapeless(tensor))
      return axes.create(sizes.of(tensor, dim));
    auto [known, isNew] = tensorAxes.try_emplace({tensor, dim});
    if (isNew)
      known->second = axes.create(sizes.of(tensor, dim));
    return known->second;
  }

  // The loop that runs over the whole of dimension `dim` of what `gather` reads.
  std::optional<unsigned> getLoopOf(tensor::ExtractOp gather, unsigned dim, ArrayRef<Size> loops) {
    auto index = gather.getIndices()[dim].getDefiningOp<linalg::IndexOp>();
    if (!index || loops[index.getDim()] != sizes.of(gather.getTensor(), dim))
      return std::nullopt;
    return index.getDim();
  }

  void linkGeneric(GenericOp op) {
    Shape loopSizes = getLoopSizes(op, sizes);
    SmallVector<Axis> &loops = opAxes[op];
    for (const Size &size : loopSizes)
      loops.push_back(axes.create(size));
    for (OpOperand &operand : op->getOpOperands()) {
      for (auto [dim, expr] : llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults())) {
        if (auto loop = dyn_cast<AffineDimExpr>(expr)) {
          axes.join(loops[loop.getPosition()], axisOf(operand.get(), dim));
          if (op.isDpsInit(&operand))
            axes.join(loops[loop.getPosition()], axisOf(op.getTiedOpResult(&operand), dim));
          continue;
        }
        for (auto [loop, axis] : llvm::enumerate(loops))
          if (expr.isFunctionOfDim(loop))
            axes.freeze(axis);
      }
    }
    for (tensor::ExtractOp gather : getGathers(op))
      for (unsigned dim = 0; dim < gather.getIndices().size(); ++dim)
        if (std::optional<unsigned> loop = getLoopOf(gather, dim, loopSizes))
          axes.join(loops[*loop], axisOf(gather.getTensor(), dim));
    if (isContraction(op))
      protectChannels(op);
  }

  // A reshape beside a product costs less than channels in short runs, or than a convolution that
  // no longer looks like one.
  void protectChannels(GenericOp op) {
    for (OpOperand *weights : op.getDpsInputOperands()) {
      OpOperand *other = op.getDpsInputOperand(1 - weights->getOperandNumber());
      bool isConvolution = isWindowed(op, *other);
      if (!isConvolution && !constants.contains(weights->get()))
        continue;
      for (auto [loop, iterator] : llvm::enumerate(op.getIteratorTypesArray())) {
        int64_t grain = iterator == utils::IteratorType::parallel ? columnGrain : depthGrain;
        if (op.getMatchingIndexingMap(weights).isFunctionOfDim(loop))
          axes.preferWhole(opAxes[op][loop], isConvolution ? INT64_MAX : grain);
      }
    }
  }

  SmallVector<Axis> factorsOf(Axis axis) {
    return isFine ? axes.factorsOf(axis) : axes.preferredFactorsOf(axis);
  }

  // An epilogue follows its contraction, so that no reshape comes between them.
  void chooseFineness(GenericOp op) {
    isFine = isElementwise(op) && llvm::any_of(op.getInputs(), [&](Value input) {
               return fineOps.contains(stripReshapes(input).getDefiningOp());
             });
    auto isFullySplit = [&](Axis axis) {
      return axes.factorsOf(axis) == axes.preferredFactorsOf(axis);
    };
    if (op->hasOneUse() &&
        (isFine || (isContraction(op) && llvm::all_of(opAxes[op], isFullySplit))))
      fineOps.insert(op);
  }

  // Merges the axes that `op` ties together, and says whether it can be rewritten.
  bool link(Operation *op) {
    if (GenericOp generic = asGeneric(op); generic && hasPlainLoops(generic)) {
      linkGeneric(generic);
      return true;
    }
    std::optional<Box> box = matchBox(op, sizes);
    if (!box)
      return false;
    SmallVector<Axis> &dims = opAxes[op];
    for (auto [dim, isWhole] : llvm::enumerate(box->isWhole)) {
      std::optional<unsigned> own = box->result.dims[dim];
      dims.push_back(own ? axisOf(box->result.value, *own) : axes.create({1}));
      for (const BoxTensor &input : box->inputs)
        if (std::optional<unsigned> inputDim = input.dims[dim]; isWhole && inputDim)
          axes.join(dims.back(), axisOf(input.value, *inputDim));
    }
    wholeDims[op] = box->isWhole;
    return true;
  }

  void unifySides(Value result) {
    if (isShapeless(result))
      return;
    Value source = stripReshapes(result);
    for (const ReshapePart &part :
         partitionDimensions(sizes.shapeOf(source), sizes.shapeOf(result)))
      axes.unify(llvm::map_to_vector(part.from, [&](int64_t dim) { return axisOf(source, dim); }),
                 llvm::map_to_vector(part.to, [&](int64_t dim) { return axisOf(result, dim); }));
  }

  // Appends the factors of a dimension that lies along `axis`. A whole one keeps its own size.
  void appendFactors(Shape &shape, Axis axis, const Size &own) {
    SmallVector<Axis> factors = factorsOf(axis);
    for (Axis factor : factors)
      shape.push_back(factors.size() == 1 ? own : axes.sizeOf(factor));
  }

  void rewriteGather(GenericOp op, tensor::ExtractOp gather, ArrayRef<Size> loopSizes,
                     ArrayRef<SmallVector<AffineExpr>> parts,
                     SmallVectorImpl<std::pair<OpOperand *, unsigned>> &pendingIndices) {
    Shape shape;
    SmallVector<Value> indices;
    SmallVector<std::pair<unsigned, unsigned>> newLoops;
    for (auto [dim, index] : llvm::enumerate(gather.getIndices())) {
      Size own = sizes.of(gather.getTensor(), dim);
      if (std::optional<unsigned> loop = getLoopOf(gather, dim, loopSizes)) {
        appendFactors(shape, opAxes[op][*loop], own);
        for (AffineExpr part : parts[*loop]) {
          newLoops.emplace_back(indices.size(), cast<AffineDimExpr>(part).getPosition());
          indices.push_back(index);
        }
      } else if (!own.is(1)) {
        shape.push_back(own);
        indices.push_back(index);
      }
    }
    OpBuilder builder(op);
    gather.getTensorMutable().set(
        createReshape(builder, op.getLoc(), sizes, gather.getTensor(), shape));
    gather.getIndicesMutable().assign(indices);
    for (auto [position, loop] : newLoops)
      pendingIndices.emplace_back(&gather.getIndicesMutable()[position], loop);
  }

  void rewriteGeneric(GenericOp op) {
    MLIRContext *context = op.getContext();
    OpBuilder builder(op);
    Location loc = op.getLoc();
    ArrayRef<Axis> loops = opAxes[op];
    chooseFineness(op);

    // Each old loop becomes its parts, and its index their row-major position.
    SmallVector<SmallVector<AffineExpr>> parts;
    SmallVector<utils::IteratorType> iterators;
    SmallVector<AffineExpr> oldIndices;
    SmallVector<Value> symbols;
    for (auto [axis, iterator] : llvm::zip_equal(loops, op.getIteratorTypesArray())) {
      AffineExpr index = builder.getAffineConstantExpr(0);
      parts.emplace_back();
      for (Axis factor : factorsOf(axis)) {
        parts.back().push_back(builder.getAffineDimExpr(iterators.size()));
        iterators.push_back(iterator);
        const Size &size = axes.sizeOf(factor);
        if (size.isStatic()) {
          index = index * size.factor;
        } else if (parts.back().size() > 1) {
          index = index * builder.getAffineSymbolExpr(symbols.size());
          symbols.push_back(cast<Value>(sizes.build(builder, loc, size)));
        }
        index = index + parts.back().back();
      }
      oldIndices.push_back(index);
    }

    Shape loopSizes = getLoopSizes(op, sizes);
    SmallVector<std::pair<OpOperand *, unsigned>> pendingIndices;
    for (tensor::ExtractOp gather : getGathers(op))
      rewriteGather(op, gather, loopSizes, parts, pendingIndices);

    SmallVector<Shape> oldResults =
        llvm::map_to_vector(op.getResults(), [&](Value result) { return sizes.shapeOf(result); });
    SmallVector<AffineMap> maps;
    for (OpOperand &operand : op->getOpOperands()) {
      Shape shape;
      SmallVector<AffineExpr> exprs;
      for (auto [dim, expr] : llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults())) {
        Size own = sizes.of(operand.get(), dim);
        if (auto loop = dyn_cast<AffineDimExpr>(expr)) {
          appendFactors(shape, loops[loop.getPosition()], own);
          exprs.append(parts[loop.getPosition()]);
        } else if (!own.is(1)) {
          shape.push_back(own);
          exprs.push_back(expr.replaceDims(oldIndices));
        }
      }
      maps.push_back(AffineMap::get(iterators.size(), 0, exprs, context));
      if (isa<TensorType>(operand.get().getType()))
        operand.set(createReshape(builder, loc, sizes, operand.get(), shape));
    }
    setIndexingMaps(op, maps);
    replaceLoops(op, AffineMap::get(iterators.size(), symbols.size(), oldIndices, context),
                 iterators, symbols);
    for (auto [index, loop] : pendingIndices) {
      builder.setInsertionPointToStart(op.getBody());
      index->set(linalg::IndexOp::create(builder, loc, loop));
    }

    builder.setInsertionPointAfter(op);
    for (auto [result, init, shape] :
         llvm::zip_equal(op.getResults(), op.getOutputs(), oldResults)) {
      SmallVector<OpOperand *> uses(llvm::make_pointer_range(result.getUses()));
      result.setType(init.getType());
      Value restored = createReshape(builder, loc, sizes, result, shape);
      for (OpOperand *use : uses)
        use->set(restored);
    }
  }

  void rewriteBox(Operation *op) {
    std::optional<Box> box = matchBox(op, sizes);
    if (!box || box->isWhole != wholeDims[op])
      return;
    OpBuilder builder(op);
    ArrayRef<Axis> dims = opAxes[op];
    isFine = false;
    SmallVector<unsigned> origins;
    for (auto [dim, isWhole] : llvm::enumerate(box->isWhole))
      origins.append(isWhole ? factorsOf(dims[dim]).size() : 1, dim);
    SmallVector<Value> inputs;
    for (const BoxTensor &input : box->inputs) {
      Shape shape;
      for (auto [dim, own] : llvm::enumerate(input.dims)) {
        Size size = own ? sizes.of(input.value, *own) : Size{1};
        if (box->isWhole[dim])
          appendFactors(shape, dims[dim], size);
        else if (!input.isSlice || !size.is(1))
          shape.push_back(size);
      }
      inputs.push_back(createReshape(builder, op->getLoc(), sizes, input.value, shape));
    }
    Value result = rebuildBox(builder, sizes, *box, inputs, origins);
    box->result.value.replaceAllUsesWith(
        createReshape(builder, op->getLoc(), sizes, result, sizes.shapeOf(box->result.value)));
  }

  func::FuncOp function;
  Sizes sizes;
  Axes axes;
  DenseSet<Value> constants;
  // Contractions with the elementwise operations that follow them, if they split every axis fully.
  DenseSet<Operation *> fineOps;
  // Whether the operation that is being rewritten does.
  bool isFine = false;
  DenseMap<std::pair<Value, unsigned>, Axis> tensorAxes;
  // The loops of each generic, and the dimensions of each box.
  DenseMap<Operation *, SmallVector<Axis>> opAxes;
  DenseMap<Operation *, SmallVector<bool>> wholeDims;
};

} // namespace

void refineAxes(func::FuncOp function) {
  simplifyWindows(function);
  Refiner(function).run();
  eraseDeadOps(function);
}

} // namespace mlc
