#include "compiler/simplify/generics.h"

#include "compiler/product/product.h"
#include "compiler/support/invariant.h"
#include "compiler/support/speculation.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;
using linalg::GenericOp;

namespace mlc {

bool isDense(Operation *op) {
  auto isDenseType = [](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return tensor ? !tensor.getEncoding() && !isa<VectorType>(tensor.getElementType())
                  : !isa<ShapedType>(type);
  };
  return llvm::all_of(op->getOperandTypes(), isDenseType) &&
         llvm::all_of(op->getResultTypes(), isDenseType);
}

GenericOp asGeneric(Operation *op) {
  auto generic = dyn_cast_if_present<GenericOp>(op);
  return generic && op->getNumResults() > 0 && isDense(op) ? generic : nullptr;
}

GenericOp getProducer(Value value) { return asGeneric(value.getDefiningOp()); }

SmallVector<GenericOp> collectGenerics(func::FuncOp function) {
  SmallVector<GenericOp> generics;
  function.walk<WalkOrder::PreOrder>([&](linalg::LinalgOp op) {
    if (GenericOp generic = asGeneric(op))
      generics.push_back(generic);
    return WalkResult::skip();
  });
  return generics;
}

bool isElementwise(GenericOp op) {
  return op && op->getNumResults() == 1 && op.getBody()->getArguments().back().use_empty() &&
         op.getNumReductionLoops() == 0 && op.getIndexingMapsArray().back().isPermutation();
}

bool isView(GenericOp op) {
  return op && op.getBody()->without_terminator().empty() && op.getNumDpsInputs() == 1 &&
         isElementwise(op) && getYielded(op) == op.getBody()->getArgument(0) &&
         isa<RankedTensorType>(op->getOperand(0).getType()) &&
         op.getIndexingMapsArray().front().isProjectedPermutation();
}

bool isWindowed(GenericOp op, OpOperand &operand) {
  return llvm::any_of(op.getMatchingIndexingMap(&operand).getResults(),
                      llvm::IsaPred<AffineBinaryOpExpr>);
}

Value getYielded(GenericOp op) { return op.getBody()->getTerminator()->getOperand(0); }

OpOperand *getOperandOf(GenericOp op, Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || argument.getOwner() != op.getBody())
    return nullptr;
  return &op->getOpOperand(argument.getArgNumber());
}

Operation *getCombiner(GenericOp op) {
  if (!op || op->getNumResults() != 1)
    return nullptr;
  Value accumulator = op.getBody()->getArguments().back();
  Operation *combiner = getYielded(op).getDefiningOp();
  bool combines = combiner && combiner->getNumOperands() == 2 && combiner->hasOneUse() &&
                  accumulator.hasOneUse() && *accumulator.user_begin() == combiner;
  return combines ? combiner : nullptr;
}

bool isContraction(GenericOp op) {
  std::optional<Product> product = Product::match(op);
  return product && product->isMultiplyAdd && product->factors.size() == 2 &&
         llvm::any_of(product->factors,
                      [](Factor factor) { return !factor.map().isPermutation(); });
}

bool isPlainReduction(GenericOp op) {
  return op && op.getNumReductionLoops() > 0 && !isContraction(op) &&
         llvm::none_of(op->getOpOperands(),
                       [&](OpOperand &operand) { return isWindowed(op, operand); });
}

bool hasPlainLoops(GenericOp op) {
  SmallVector<int64_t> loops = op.getStaticLoopRanges();
  for (OpOperand &operand : op->getOpOperands())
    for (auto [expr, extent] :
         llvm::zip_equal(op.getMatchingIndexingMap(&operand).getResults(), op.getShape(&operand)))
      if (auto loop = dyn_cast<AffineDimExpr>(expr); loop && loops[loop.getPosition()] != extent)
        return false;
  return llvm::none_of(op.getDpsInitsMutable(),
                       [&](OpOperand &init) { return isWindowed(op, init); });
}

bool isExpensive(Operation *op) {
  if (isa<math::MathDialect>(op->getDialect()))
    return !isa<math::AbsFOp, math::AbsIOp, math::FmaOp, math::CopySignOp, math::IsNaNOp>(op);
  return isa<arith::DivFOp, arith::RemFOp, arith::DivSIOp, arith::DivUIOp, arith::RemSIOp,
             arith::RemUIOp, arith::FloorDivSIOp, arith::CeilDivSIOp>(op);
}

bool canRunEarly(Operation *op) { return isScalarOp(op) && canSpeculate(op); }

Shape getLoopSizes(GenericOp op, Sizes &sizes) {
  SmallVector<std::optional<Size>> loops(op.getNumLoops());
  for (OpOperand &operand : llvm::reverse(op->getOpOperands())) {
    for (auto [dim, expr] : llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults())) {
      auto loop = dyn_cast<AffineDimExpr>(expr);
      if (loop && !loops[loop.getPosition()])
        loops[loop.getPosition()] = sizes.of(operand.get(), dim);
    }
  }
  return llvm::map_to_vector(
      loops, [](const auto &size) { return expect(size, "an operand gives each loop its size"); });
}

bool definesLoops(ArrayRef<AffineMap> maps, unsigned loops) {
  llvm::SmallBitVector defined(loops);
  for (AffineMap map : maps)
    for (AffineExpr expr : map.getResults())
      if (auto loop = dyn_cast<AffineDimExpr>(expr))
        defined.set(loop.getPosition());
  return defined.all();
}

void setIndexingMaps(GenericOp op, ArrayRef<AffineMap> maps) {
  op.setIndexingMapsAttr(Builder(op).getAffineMapArrayAttr(maps));
}

Value addInput(GenericOp op, Value tensor, AffineMap map) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  unsigned count = op.getNumDpsInputs();
  for (unsigned input = 0; input < count; ++input)
    if (op->getOperand(input) == tensor && maps[input] == map)
      return op.getBody()->getArgument(input);
  op.getInputsMutable().append(tensor);
  maps.insert(maps.begin() + count, map);
  setIndexingMaps(op, maps);
  return op.getBody()->insertArgument(count, getElementTypeOrSelf(tensor), op.getLoc());
}

void eraseInput(GenericOp op, unsigned input) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.erase(maps.begin() + input);
  op.getBody()->eraseArgument(input);
  op.getInputsMutable().erase(input);
  setIndexingMaps(op, maps);
}

void pruneInputs(GenericOp op) {
  Block *body = op.getBody();
  eraseDeadOps(op);
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  for (unsigned input = op.getNumDpsInputs(); input-- > 0;) {
    for (unsigned earlier = 0; earlier < input; ++earlier)
      if (op->getOperand(earlier) == op->getOperand(input) && maps[earlier] == maps[input])
        body->getArgument(input).replaceAllUsesWith(body->getArgument(earlier));
    if (!body->getArgument(input).use_empty())
      continue;
    SmallVector<AffineMap> rest = maps;
    rest.erase(rest.begin() + input);
    if (!definesLoops(rest, op.getNumLoops()))
      continue;
    maps = rest;
    eraseInput(op, input);
  }
}

Value createIndex(OpBuilder &builder, Location loc, AffineExpr expr, unsigned loops,
                  ValueRange symbols) {
  SmallVector<Value> indices(loops);
  for (unsigned loop = 0; loop < loops; ++loop)
    if (expr.isFunctionOfDim(loop))
      indices[loop] = linalg::IndexOp::create(builder, loc, loop);
  return affine::expandAffineExpr(builder, loc, expr, indices, symbols);
}

void replaceLoops(GenericOp op, AffineMap oldLoops, ArrayRef<utils::IteratorType> iterators,
                  ValueRange symbols) {
  OpBuilder builder(op);
  op.setIteratorTypesAttr(
      builder.getArrayAttr(llvm::map_to_vector(iterators, [&](auto type) -> Attribute {
        return linalg::IteratorTypeAttr::get(op.getContext(), type);
      })));
  for (auto index : llvm::to_vector(op.getBody()->getOps<linalg::IndexOp>())) {
    builder.setInsertionPoint(index);
    index.replaceAllUsesWith(createIndex(
        builder, index.getLoc(), oldLoops.getResult(index.getDim()), iterators.size(), symbols));
    index.erase();
  }
}

Value createEmpty(OpBuilder &builder, Location loc, Sizes &sizes, ArrayRef<Size> shape,
                  Type elementType) {
  return tensor::EmptyOp::create(builder, loc, sizes.build(builder, loc, shape), elementType);
}

Value createFill(OpBuilder &builder, Location loc, Sizes &sizes, ArrayRef<Size> shape, Value scalar,
                 Type elementType) {
  Value empty = createEmpty(builder, loc, sizes, shape, elementType);
  return linalg::FillOp::create(builder, loc, scalar, empty).getResult(0);
}

GenericOp createElementwise(OpBuilder &builder, Location loc, Sizes &sizes, ArrayRef<Size> shape,
                            Type elementType, ArrayRef<Input> inputs, BodyBuilder body) {
  SmallVector<Value> tensors;
  SmallVector<AffineMap> maps;
  for (const Input &input : inputs) {
    tensors.push_back(input.tensor);
    maps.push_back(input.map);
  }
  maps.push_back(builder.getMultiDimIdentityMap(shape.size()));
  Value empty = createEmpty(builder, loc, sizes, shape, elementType);
  SmallVector<utils::IteratorType> iterators(shape.size(), utils::IteratorType::parallel);
  return GenericOp::create(builder, loc, empty.getType(), tensors, empty, maps, iterators,
                           [&](OpBuilder &inner, Location, ValueRange elements) {
                             linalg::YieldOp::create(inner, loc, body(inner, elements.drop_back()));
                           });
}

GenericOp appendElementwise(GenericOp op, Sizes &sizes, Type elementType, ArrayRef<Input> others,
                            BodyBuilder body) {
  OpBuilder builder(op->getNextNode());
  Value result = op.getResult(0);
  Shape shape = sizes.shapeOf(result);
  SmallVector<Input> inputs{{result, builder.getMultiDimIdentityMap(shape.size())}};
  llvm::append_range(inputs, others);
  GenericOp consumer =
      createElementwise(builder, op.getLoc(), sizes, shape, elementType, inputs, body);
  result.replaceAllUsesExcept(consumer.getResult(0), consumer);
  return consumer;
}

void eraseDeadOps(Operation *parent) {
  parent->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != parent && isOpTriviallyDead(op))
      op->erase();
  });
}

} // namespace mlc
