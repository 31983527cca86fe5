#include "compiler/quantized/element.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;

namespace mlc {
namespace {

ArrayRef<int64_t> shapeOf(Value tensor) { return cast<ShapedType>(tensor.getType()).getShape(); }

AffineIndices beforeCollapse(tensor::CollapseShapeOp collapse, const AffineIndices &indices) {
  ArrayRef<int64_t> sizes = shapeOf(collapse.getSrc());
  AffineIndices source(sizes.size(), getAffineConstantExpr(0, collapse.getContext()));
  for (auto [group, whole] : llvm::zip(collapse.getReassociationIndices(), indices)) {
    AffineExpr rest = whole;
    for (int64_t dim : llvm::reverse(group)) {
      source[dim] = dim == group.front() ? rest : rest % sizes[dim];
      rest = rest.floorDiv(sizes[dim]);
    }
  }
  return source;
}

AffineIndices beforeExpansion(tensor::ExpandShapeOp expand, ArrayRef<AffineExpr> indices) {
  return llvm::map_to_vector(expand.getReassociationIndices(), [&](ReassociationIndicesRef group) {
    return linearizeIndices(expand.getContext(), indices.slice(group.front(), group.size()),
                            shapeOf(expand).slice(group.front(), group.size()));
  });
}

AffineIndices beforeSlice(tensor::ExtractSliceOp slice, ArrayRef<AffineExpr> indices) {
  llvm::SmallBitVector dropped = slice.getDroppedDims();
  AffineIndices source;
  for (auto [dim, offset, stride] :
       llvm::enumerate(slice.getStaticOffsets(), slice.getStaticStrides())) {
    source.push_back(getAffineConstantExpr(offset, slice.getContext()));
    if (!dropped[dim])
      source.back() = source.back() + indices.consume_front() * stride;
  }
  return source;
}

AffineIndices apply(AffineMap map, ArrayRef<AffineExpr> inputs) {
  return llvm::map_to_vector(map.getResults(),
                             [&](AffineExpr result) { return result.replaceDims(inputs); });
}

// An element of a short list of evenly spaced integers, such as the shifts of a word's fields.
AffineExpr readProgression(DenseIntElementsAttr list, ArrayRef<AffineExpr> indices) {
  constexpr int64_t longest = 32;
  if (list.size() > longest || list.size() < 2 || list.getElementType().isInteger(1))
    return nullptr;
  auto values = llvm::map_to_vector(list, [](const APInt &value) { return value.getSExtValue(); });
  if (!llvm::all_of(values, llvm::isInt<32>))
    return nullptr;
  int64_t step = values[1] - values[0];
  for (auto [place, value] : llvm::enumerate(values))
    if (value != values[0] + static_cast<int64_t>(place) * step)
      return nullptr;
  return linearizeIndices(list.getContext(), indices, list.getType().getShape()) * step + values[0];
}

std::optional<Interval> between(std::optional<int64_t> x, std::optional<int64_t> y) {
  return x && y ? std::optional(Interval{std::min(*x, *y), std::max(*x, *y)}) : std::nullopt;
}

} // namespace

AffineExpr linearizeIndices(MLIRContext *context, ArrayRef<AffineExpr> indices,
                            ArrayRef<int64_t> shape) {
  AffineExpr position = getAffineConstantExpr(0, context);
  for (auto [index, stride] : llvm::zip_equal(indices, computeStrides(shape)))
    position = position + index * stride;
  return position;
}

TracedScalar ElementTracer::elementOf(Value tensor, AffineIndices indices) const {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  if (!type || !type.hasStaticShape() || type.getEncoding() || type.getNumElements() == 0)
    return {};
  if (auto collapse = tensor.getDefiningOp<tensor::CollapseShapeOp>())
    return collapse.getSrcType().hasStaticShape()
               ? elementOf(collapse.getSrc(), beforeCollapse(collapse, indices))
               : TracedScalar();
  if (auto expand = tensor.getDefiningOp<tensor::ExpandShapeOp>())
    return elementOf(expand.getSrc(), beforeExpansion(expand, indices));
  if (auto slice = tensor.getDefiningOp<tensor::ExtractSliceOp>();
      slice && slice->getNumOperands() == 1)
    return elementOf(slice.getSource(), beforeSlice(slice, indices));
  auto op = tensor.getDefiningOp<linalg::GenericOp>();
  if (!op)
    return {tensor, std::move(indices)};
  // A check in the body could fail.
  AffineMap written = op.getIndexingMapsArray().back();
  if (op->getNumResults() != 1 || !written.isPermutation() || !isMemoryEffectFree(op))
    return {};
  return follow(op.getBody()->getTerminator()->getOperand(0),
                indices.empty() ? indices : apply(inversePermutation(written), indices));
}

TracedScalar ElementTracer::operandOf(const TracedScalar &scalar, unsigned number) const {
  return follow(scalar.value.getDefiningOp()->getOperand(number), scalar.indices);
}

TracedScalar ElementTracer::follow(Value scalar, const AffineIndices &loops) const {
  if (auto argument = dyn_cast<BlockArgument>(scalar)) {
    auto op = dyn_cast<linalg::GenericOp>(argument.getOwner()->getParentOp());
    if (!op || argument.getArgNumber() >= op.getNumDpsInputs())
      return {};
    OpOperand *input = op.getDpsInputOperand(argument.getArgNumber());
    return elementOf(input->get(), apply(op.getMatchingIndexingMap(input), loops));
  }
  auto lookup = scalar.getDefiningOp<tensor::ExtractOp>();
  if (!lookup)
    return {scalar, loops};
  AffineIndices indices;
  for (auto [index, size] : llvm::zip_equal(lookup.getIndices(), shapeOf(lookup.getTensor()))) {
    indices.push_back(asIndex(follow(index, loops)));
    if (!indices.back() || ShapedType::isDynamic(size) || !isWithin(indices.back(), 0, size - 1))
      return {};
  }
  return elementOf(lookup.getTensor(), indices);
}

AffineExpr ElementTracer::asIndex(const TracedScalar &scalar) const {
  Type type = scalar.value ? getElementTypeOrSelf(scalar.value) : nullptr;
  if (!type || !type.isIntOrIndex())
    return nullptr;
  AffineExpr index = computeIndex(scalar);
  // Far from the limits of the arithmetic on bounds.
  constexpr unsigned widest = 40;
  unsigned bits = type.isIndex() ? widest : std::min(type.getIntOrFloatBitWidth(), widest);
  return index && isWithin(index, 0, llvm::maxIntN(bits)) ? index : nullptr;
}

AffineExpr ElementTracer::computeIndex(const TracedScalar &scalar) const {
  MLIRContext *context = scalar.value.getContext();
  if (APInt constant; matchPattern(scalar.value, m_ConstantInt(&constant)))
    return constant.isSignedIntN(32) ? getAffineConstantExpr(constant.getSExtValue(), context)
                                     : nullptr;
  if (DenseIntElementsAttr list; matchPattern(scalar.value, m_Constant(&list)))
    return readProgression(list, scalar.indices);
  Operation *op = scalar.value.getDefiningOp();
  if (isa<ShapedType>(scalar.value.getType()))
    return nullptr;
  if (auto loop = dyn_cast<linalg::IndexOp>(op))
    return scalar.indices[loop.getDim()];

  AffineIndices x;
  for (unsigned operand = 0; operand < op->getNumOperands(); ++operand)
    if (!x.emplace_back(asIndex(operandOf(scalar, operand))))
      return nullptr;
  if (auto affine = dyn_cast<affine::AffineApplyOp>(op)) {
    AffineMap map = affine.getMap();
    AffineExpr result = map.getResult(0).replaceDimsAndSymbols(
        ArrayRef(x).take_front(map.getNumDims()), ArrayRef(x).drop_front(map.getNumDims()));
    return result.isPureAffine() ? result : nullptr;
  }
  if (isa<arith::IndexCastOp, arith::IndexCastUIOp, arith::ExtSIOp, arith::ExtUIOp,
          arith::TruncIOp>(op))
    return x[0];
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return isa<arith::AddIOp>(op) ? x[0] + x[1] : x[0] - x[1];

  // Canonicalisation has put a constant operand last.
  auto constant = x.size() == 2 ? dyn_cast<AffineConstantExpr>(x[1]) : nullptr;
  if (!constant)
    return nullptr;
  int64_t c = constant.getValue();
  if (isa<arith::MulIOp>(op))
    return x[0] * c;
  if (isa<arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp>(op) && c > 0)
    return x[0].floorDiv(c);
  if (isa<arith::RemSIOp, arith::RemUIOp>(op) && c > 0)
    return x[0] % c;
  if (isa<arith::AndIOp>(op) && llvm::isMask_64(c))
    return x[0] % (c + 1);
  if (isa<arith::ShLIOp, arith::ShRUIOp, arith::ShRSIOp>(op) && c < 16)
    return isa<arith::ShLIOp>(op) ? x[0] * (1 << c) : x[0].floorDiv(1 << c);
  return nullptr;
}

// Upstream's getBoundForAffineExpr gives up on a quotient of a remainder, as reshapes make them.
std::optional<Interval> ElementTracer::boundsOf(AffineExpr expr) const {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return Interval{constant.getValue(), constant.getValue()};
  if (auto index = dyn_cast<AffineDimExpr>(expr))
    return Interval{0, shape[index.getPosition()] - 1};
  auto binary = cast<AffineBinaryOpExpr>(expr);
  std::optional<Interval> x = boundsOf(binary.getLHS()), y = boundsOf(binary.getRHS());
  if (!x || !y)
    return std::nullopt;
  if (expr.getKind() == AffineExprKind::Add)
    return between(llvm::checkedAdd(x->least, y->least), llvm::checkedAdd(x->most, y->most));
  int64_t c = y->least;
  if (c != y->most)
    return std::nullopt;
  if (expr.getKind() == AffineExprKind::Mul)
    return between(llvm::checkedMul(x->least, c), llvm::checkedMul(x->most, c));
  if (c <= 0)
    return std::nullopt;
  if (expr.getKind() == AffineExprKind::CeilDiv)
    return Interval{llvm::divideCeilSigned(x->least, c), llvm::divideCeilSigned(x->most, c)};
  Interval quotient{llvm::divideFloorSigned(x->least, c), llvm::divideFloorSigned(x->most, c)};
  if (expr.getKind() == AffineExprKind::FloorDiv)
    return quotient;
  return quotient.least == quotient.most ? Interval{llvm::mod(x->least, c), llvm::mod(x->most, c)}
                                         : Interval{0, c - 1};
}

bool ElementTracer::isWithin(AffineExpr expr, int64_t least, int64_t most) const {
  std::optional<Interval> bounds = boundsOf(expr);
  return bounds && bounds->least >= least && bounds->most <= most;
}

} // namespace mlc
