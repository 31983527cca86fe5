// Rewrites the operations that one-shot bufferization lacks or gets wrong into those that it has.
#include "compiler/prepare/steps.h"
#include "compiler/support/assertions.h"
#include "routines/routines.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace mlc {
namespace {

using ElementFn = function_ref<Value(ImplicitLocOpBuilder &, ValueRange indices)>;

// A tensor whose elements are computed from their indices.
Value generate(OpBuilder &builder, Location loc, ArrayRef<OpFoldResult> sizes,
               RankedTensorType type, ElementFn element) {
  Value empty = tensor::EmptyOp::create(builder, loc, sizes, type.getElementType());
  auto generic = linalg::GenericOp::create(
      builder, loc, empty.getType(), ValueRange(), empty,
      builder.getMultiDimIdentityMap(sizes.size()),
      SmallVector<utils::IteratorType>(sizes.size(), utils::IteratorType::parallel),
      [&](OpBuilder &body, Location, ValueRange) {
        ImplicitLocOpBuilder b(loc, body);
        SmallVector<Value> indices;
        for (size_t dim = 0; dim < sizes.size(); ++dim)
          indices.push_back(linalg::IndexOp::create(b, dim));
        linalg::YieldOp::create(b, element(b, indices));
      });
  return builder.createOrFold<tensor::CastOp>(loc, type, generic.getResult(0));
}

// Bufferization takes a map's output as unread, whatever its body does.
LogicalResult generalizeMap(linalg::MapOp map, PatternRewriter &rewriter) {
  auto generic = linalg::GenericOp::create(rewriter, map.getLoc(), map->getResultTypes(),
                                           map.getInputs(), map.getInit(),
                                           map.getIndexingMapsArray(), map.getIteratorTypesArray());
  rewriter.inlineRegionBefore(map.getMapper(), generic.getRegion(), generic.getRegion().end());
  rewriter.replaceOp(map, generic);
  return success();
}

LogicalResult decomposeSoftmax(linalg::SoftmaxOp softmax, PatternRewriter &rewriter) {
  if (!softmax.hasPureTensorSemantics())
    return failure();
  FailureOr<SmallVector<Value>> results = softmax.decomposeOperation(rewriter);
  if (succeeded(results))
    rewriter.replaceOp(softmax, *results);
  return results;
}

// For each dimension of the unpacked tensor, the packed tensor's dimension that counts its tiles.
template <typename Op>
SmallVector<int64_t> getOuterPositions(Op op, int64_t rank) {
  if (op.getOuterDimsPerm().empty())
    return llvm::to_vector(llvm::seq(rank));
  return invertPermutationVector(op.getOuterDimsPerm());
}

LogicalResult decomposePack(linalg::PackOp pack, PatternRewriter &rewriter) {
  auto type = dyn_cast<RankedTensorType>(pack.getDest().getType());
  if (!type)
    return failure();
  if (type.hasStaticShape() && pack.getSourceType().hasStaticShape() &&
      ShapedType::isStaticShape(pack.getStaticInnerTiles()))
    return linalg::lowerPack(rewriter, pack, /*lowerPadLikeWithInsertSlice=*/false);
  Location loc = pack.getLoc();
  int64_t rank = pack.getSourceType().getRank();
  auto element = [&](ImplicitLocOpBuilder &b, ValueRange packed) -> Value {
    SmallVector<Value> indices = llvm::map_to_vector(
        getOuterPositions(pack, rank), [&](int64_t position) { return packed[position]; });
    Value inside = arith::ConstantIntOp::create(b, 1, 1);
    for (auto [dim, tile, inner] :
         llvm::zip(pack.getInnerDimsPos(), pack.getMixedTiles(), packed.drop_front(rank))) {
      Value index = arith::AddIOp::create(
          b, arith::MulIOp::create(b, indices[dim], getValueOrCreateConstantIndexOp(b, loc, tile)),
          inner);
      inside = arith::AndIOp::create(
          b, inside,
          arith::CmpIOp::create(b, arith::CmpIPredicate::ult, index,
                                tensor::DimOp::create(b, pack.getSource(), dim)));
      indices[dim] =
          pack.getPaddingValue()
              ? arith::SelectOp::create(b, inside, index, arith::ConstantIndexOp::create(b, 0))
              : index;
    }
    Value value = tensor::ExtractOp::create(b, pack.getSource(), indices);
    return pack.getPaddingValue()
               ? arith::SelectOp::create(b, inside, value, pack.getPaddingValue())
               : value;
  };
  rewriter.replaceOp(
      pack,
      generate(rewriter, loc, tensor::getMixedSizes(rewriter, loc, pack.getDest()), type, element));
  return success();
}

LogicalResult decomposeUnpack(linalg::UnPackOp unpack, PatternRewriter &rewriter) {
  auto type = dyn_cast<RankedTensorType>(unpack.getDest().getType());
  if (!type)
    return failure();
  if (type.hasStaticShape() && unpack.getSourceType().hasStaticShape())
    return linalg::lowerUnPack(rewriter, unpack, /*lowerUnpadLikeWithExtractSlice=*/false);
  Location loc = unpack.getLoc();
  auto element = [&](ImplicitLocOpBuilder &b, ValueRange indices) -> Value {
    SmallVector<int64_t> positions = getOuterPositions(unpack, type.getRank());
    SmallVector<Value> packed(type.getRank());
    for (auto [position, index] : llvm::zip(positions, indices))
      packed[position] = index;
    for (auto [dim, tile] : llvm::zip(unpack.getInnerDimsPos(), unpack.getMixedTiles())) {
      Value size = getValueOrCreateConstantIndexOp(b, loc, tile);
      packed[positions[dim]] = arith::DivUIOp::create(b, indices[dim], size);
      packed.push_back(arith::RemUIOp::create(b, indices[dim], size));
    }
    return tensor::ExtractOp::create(b, unpack.getSource(), packed);
  };
  rewriter.replaceOp(unpack,
                     generate(rewriter, loc, tensor::getMixedSizes(rewriter, loc, unpack.getDest()),
                              type, element));
  return success();
}

LogicalResult decomposeGenerate(tensor::GenerateOp op, PatternRewriter &rewriter) {
  auto element = [&](ImplicitLocOpBuilder &b, ValueRange indices) {
    Block &body = op.getBody().front();
    IRMapping mapping;
    mapping.map(body.getArguments(), indices);
    for (Operation &inner : body.without_terminator())
      b.clone(inner, mapping);
    return mapping.lookupOrDefault(body.getTerminator()->getOperand(0));
  };
  rewriter.replaceOp(
      op, generate(rewriter, op.getLoc(),
                   getMixedValues(op.getType().getShape(), op.getDynamicExtents(), rewriter),
                   op.getType(), element));
  return success();
}

LogicalResult decomposeSplat(tensor::SplatOp splat, PatternRewriter &rewriter) {
  Value empty =
      tensor::EmptyOp::create(rewriter, splat.getLoc(), splat.getType(), splat.getDynamicSizes());
  rewriter.replaceOpWithNewOp<linalg::FillOp>(splat, splat.getInput(), empty);
  return success();
}

LogicalResult decomposeBitcast(tensor::BitcastOp op, PatternRewriter &rewriter) {
  auto type = dyn_cast<RankedTensorType>(op.getType());
  if (!type || !op.getSource().getType().hasRank())
    return failure();
  auto element = [&](ImplicitLocOpBuilder &b, ValueRange indices) {
    // arith knows no signed or unsigned types.
    auto retype = [&](Value value, Type to) {
      return value.getType() == to ? value
                                   : UnrealizedConversionCastOp::create(b, to, value).getResult(0);
    };
    auto signless = [&](Type of) -> Type {
      return of.isInteger() ? b.getIntegerType(of.getIntOrFloatBitWidth()) : of;
    };
    Value value = tensor::ExtractOp::create(b, op.getSource(), indices);
    value = b.createOrFold<arith::BitcastOp>(signless(type.getElementType()),
                                             retype(value, signless(value.getType())));
    return retype(value, type.getElementType());
  };
  rewriter.replaceOp(op, generate(rewriter, op.getLoc(),
                                  tensor::getMixedSizes(rewriter, op.getLoc(), op.getSource()),
                                  type, element));
  return success();
}

// Where a gather reads or a scatter writes: `position` indexes the tensor of slices, whose leading
// dimensions choose a row of `coordinates`.
SmallVector<Value> locate(ImplicitLocOpBuilder &b, Value coordinates, ArrayRef<int64_t> dims,
                          int64_t rank, ValueRange position) {
  int64_t leading = cast<ShapedType>(coordinates.getType()).getRank() - 1;
  bool keepsUnitDims = std::ssize(position) == leading + rank;
  SmallVector<Value> row(position.take_front(leading));
  row.emplace_back();
  SmallVector<Value> indices;
  for (int64_t dim = 0, next = leading; dim < rank; ++dim) {
    const int64_t *chosen = llvm::find(dims, dim);
    if (chosen == dims.end()) {
      indices.push_back(position[next++]);
      continue;
    }
    next += keepsUnitDims ? 1 : 0;
    row.back() = arith::ConstantIndexOp::create(b, chosen - dims.begin());
    indices.push_back(getValueOrCreateCastToIndexLike(
        b, b.getLoc(), b.getIndexType(), tensor::ExtractOp::create(b, coordinates, row)));
  }
  return indices;
}

LogicalResult decomposeGather(tensor::GatherOp gather, PatternRewriter &rewriter) {
  Location loc = gather.getLoc();
  int64_t rank = gather.getSourceType().getRank();
  SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(rewriter, loc, gather.getIndices());
  sizes.pop_back();
  bool keepsUnitDims = gather.getType().getRank() == std::ssize(sizes) + rank;
  for (int64_t dim = 0; dim < rank; ++dim) {
    if (!llvm::is_contained(gather.getGatherDims(), dim))
      sizes.push_back(tensor::getMixedSize(rewriter, loc, gather.getSource(), dim));
    else if (keepsUnitDims)
      sizes.push_back(rewriter.getIndexAttr(1));
  }
  auto element = [&](ImplicitLocOpBuilder &b, ValueRange position) -> Value {
    return tensor::ExtractOp::create(
        b, gather.getSource(),
        locate(b, gather.getIndices(), gather.getGatherDims(), rank, position));
  };
  rewriter.replaceOp(gather, generate(rewriter, loc, sizes, gather.getType(), element));
  return success();
}

LogicalResult decomposeScatter(tensor::ScatterOp scatter, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(scatter.getLoc(), rewriter);
  RankedTensorType values = scatter.getSourceType();
  int64_t rank = scatter.getType().getRank(), next = scatter.getIndicesType().getRank() - 1;
  bool keepsUnitDims = values.getRank() == next + rank;
  SmallVector<Value> inputs = {scatter.getSource()};
  SmallVector<int64_t> axes;
  for (int64_t dim = 0; dim < rank; ++dim) {
    Value size = b.createOrFold<tensor::DimOp>(scatter.getDest(), dim);
    if (!llvm::is_contained(scatter.getScatterDims(), dim)) {
      Value own = b.createOrFold<tensor::DimOp>(scatter.getSource(), next);
      createAssertion(b, b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ule, own, size),
                      {"a slice of size ", own, " is scattered into one of size ", size});
      axes.push_back(next++);
      continue;
    }
    axes.push_back(routine::byPosition);
    next += keepsUnitDims ? 1 : 0;
    auto position = [&](ImplicitLocOpBuilder &body, ValueRange point) -> Value {
      Value index = locate(body, scatter.getIndices(), scatter.getScatterDims(), rank, point)[dim];
      createAssertion(body, arith::CmpIOp::create(body, arith::CmpIPredicate::ult, index, size),
                      {"index out of range in dimension ", dim});
      return arith::IndexCastOp::create(body, body.getI64Type(), index);
    };
    inputs.push_back(generate(b, b.getLoc(),
                              tensor::getMixedSizes(b, b.getLoc(), scatter.getSource()),
                              values.clone(b.getI64Type()), position));
  }
  auto op =
      routine::ScatterOp::create(b, scatter.getDest().getType(), inputs, scatter.getDest(), axes);
  Block *body = b.createBlock(&op.getBody(), {}, {values.getElementType(), values.getElementType()},
                              {b.getLoc(), b.getLoc()});
  routine::YieldOp::create(b, body->getArgument(1));
  rewriter.replaceOp(scatter, op);
  return success();
}

// Upstream's expansion exchanges the two bounds.
LogicalResult decomposeClamp(math::ClampFOp clamp, PatternRewriter &rewriter) {
  Value capped =
      arith::MinimumFOp::create(rewriter, clamp.getLoc(), clamp.getValue(), clamp.getMax());
  rewriter.replaceOpWithNewOp<arith::MaximumFOp>(clamp, capped, clamp.getMin());
  return success();
}

// Upstream has no lowering for math.isinf or math.isnormal.
template <typename Op>
LogicalResult decomposeClassTest(Op test, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(test.getLoc(), rewriter);
  Type type = test.getOperand().getType();
  if (isa<TensorType>(type))
    return failure();
  const llvm::fltSemantics &format =
      cast<FloatType>(getElementTypeOrSelf(type)).getFloatSemantics();
  Value magnitude = math::AbsFOp::create(b, test.getOperand());
  auto compare = [&](arith::CmpFPredicate predicate, const APFloat &bound) -> Value {
    return arith::CmpFOp::create(b, predicate, magnitude,
                                 createScalarOrSplatConstant(b, b.getLoc(), type, bound));
  };
  constexpr bool wantsInfinity = std::is_same_v<Op, math::IsInfOp>;
  Value result = compare(wantsInfinity ? arith::CmpFPredicate::OGT : arith::CmpFPredicate::OLE,
                         APFloat::getLargest(format));
  if (!wantsInfinity)
    result = arith::AndIOp::create(
        b, result, compare(arith::CmpFPredicate::OGE, APFloat::getSmallestNormalized(format)));
  rewriter.replaceOp(test, result);
  return success();
}

// Lifting branches into scf yields poison on the paths that never read a value.
LogicalResult replacePoison(ub::PoisonOp poison, PatternRewriter &rewriter) {
  auto type = dyn_cast<RankedTensorType>(poison.getType());
  if (!type)
    return failure();
  SmallVector<Value> sizes(type.getNumDynamicDims(),
                           arith::ConstantIndexOp::create(rewriter, poison.getLoc(), 0));
  rewriter.replaceOpWithNewOp<tensor::EmptyOp>(poison, type, sizes);
  return success();
}

// The stack is small, and a loop never gives back what it takes from it.
LogicalResult moveOffStack(memref::AllocaOp alloca, PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<memref::AllocOp>(alloca, alloca.getType(), alloca.getDynamicSizes(),
                                               alloca.getSymbolOperands());
  return success();
}

// Whether `value` certainly has the shape of `origin`.
bool keepsShape(Value value, Value origin) {
  while (value != origin) {
    auto result = dyn_cast<OpResult>(value);
    if (!result)
      return false;
    Operation *op = result.getOwner();
    unsigned number = result.getResultNumber();
    if (auto writer = dyn_cast<DestinationStyleOpInterface>(op)) {
      value = writer.getTiedOpOperand(result)->get();
    } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
      if (!keepsShape(branch.thenYield().getOperand(number), origin))
        return false;
      value = branch.elseYield().getOperand(number);
    } else if (auto loop = dyn_cast<scf::ForOp>(op);
               loop && keepsShape(loop.getYieldedValues()[number], loop.getRegionIterArg(number))) {
      value = loop.getInitArgs()[number];
    } else {
      return false;
    }
  }
  return true;
}

// Canonicalisation gives a loop's tensor the static sizes of its first value, even if it grows. It
// cannot see them through a copy.
void hideInitialSizes(scf::ForOp loop) {
  OpBuilder builder(loop);
  for (auto [init, carried, yielded] :
       llvm::zip(loop.getInitArgsMutable(), loop.getRegionIterArgs(), loop.getYieldedValues())) {
    auto type = dyn_cast<RankedTensorType>(carried.getType());
    if (type && !type.hasStaticShape() && !type.getEncoding() && !keepsShape(yielded, carried))
      init.set(bufferization::AllocTensorOp::create(builder, loop.getLoc(), type, ValueRange(),
                                                    init.get()));
  }
}

} // namespace

LogicalResult decompose(func::FuncOp function) {
  RewritePatternSet patterns(function.getContext());
  patterns.add(generalizeMap).add(decomposeSoftmax).add(decomposePack).add(decomposeUnpack);
  patterns.add(decomposeGenerate).add(decomposeSplat).add(decomposeBitcast);
  patterns.add(decomposeGather).add(decomposeScatter).add(replacePoison).add(moveOffStack);
  patterns.add(decomposeClamp)
      .add(decomposeClassTest<math::IsInfOp>)
      .add(decomposeClassTest<math::IsNormalOp>);
  linalg::populateElementwiseToLinalgConversionPatterns(patterns);
  linalg::populateDecomposeWinogradOpsPatterns(patterns);
  // Folding would hide the faults that the checks are about to look for.
  (void)applyPatternsGreedily(function, std::move(patterns),
                              GreedyRewriteConfig().enableFolding(false));
  function.walk(hideInitialSizes);
  return success();
}

} // namespace mlc
