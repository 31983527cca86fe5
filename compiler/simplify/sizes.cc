#include "compiler/simplify/sizes.h"

#include "compiler/dialect/dialect.h"
#include "compiler/support/assertions.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "llvm/ADT/StringMap.h"

#include <algorithm>
#include <numeric>

using namespace mlir;

namespace mlc {
namespace {

// Larger numbers, such as the open end of a slice, take no part in arithmetic and so cannot wrap.
bool isModest(const Size &size) { return size.factor > -(1LL << 31) && size.factor < (1LL << 31); }

bool isWideInteger(Type type) { return type.isIndex() || type.isSignlessInteger(64); }

} // namespace

Size Size::operator*(const Size &other) const {
  Size product;
  llvm::MulOverflow(factor, other.factor, product.factor);
  if (product.factor != 0)
    std::ranges::merge(unknowns, other.unknowns, std::back_inserter(product.unknowns));
  return product;
}

std::optional<Size> Size::dividedBy(const Size &divisor) const {
  if (divisor.factor <= 0 || factor % divisor.factor != 0 ||
      !std::ranges::includes(unknowns, divisor.unknowns))
    return std::nullopt;
  Size quotient{factor / divisor.factor};
  std::ranges::set_difference(unknowns, divisor.unknowns, std::back_inserter(quotient.unknowns));
  return quotient;
}

bool isScalarOp(Operation *op) {
  if (isa<cf::AssertOp, tensor::DimOp>(op))
    return true;
  auto isScalar = [](Type type) { return type.isIntOrIndexOrFloat(); };
  return op->getNumRegions() == 0 && op->getNumResults() == 1 && isMemoryEffectFree(op) &&
         llvm::all_of(op->getOperandTypes(), isScalar) && isScalar(op->getResult(0).getType());
}

Sizes::Sizes(func::FuncOp function, bool afterPrologue) : entry(&function.front()) {
  llvm::StringMap<Size> named;
  for (BlockArgument argument : function.getArguments()) {
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    auto names = function.getArgAttrOfType<ArrayAttr>(argument.getArgNumber(), dimNamesAttrName);
    if (!type || !names || static_cast<int64_t>(names.size()) != type.getRank())
      continue;
    for (auto [dim, attribute] : llvm::enumerate(names)) {
      auto name = dyn_cast<StringAttr>(attribute);
      if (!name || name.empty() || !type.isDynamicDim(dim))
        continue;
      Size own = opaque(argument, dim);
      if (auto [first, isNew] = named.try_emplace(name, own); !isNew)
        aliases[own.unknowns.front()] = first->second;
    }
  }
  if (!afterPrologue)
    return;
  for (Operation &op : *entry) {
    if (!isScalarOp(&op) && !op.hasTrait<OpTrait::ConstantLike>())
      break;
    learn(&op);
  }
}

void Sizes::learn(Operation *op) {
  prologue.insert(op);
  auto check = dyn_cast<cf::AssertOp>(op);
  auto compare = check ? getCondition(check).getDefiningOp<arith::CmpIOp>() : nullptr;
  if (!compare || compare.getPredicate() != arith::CmpIPredicate::eq ||
      !isWideInteger(compare.getLhs().getType()))
    return;
  Size left = of(compare.getLhs()), right = of(compare.getRhs());
  auto isSingle = [&](const Size &size) {
    return size.factor == 1 && size.unknowns.size() == 1 && unknowns[size.unknowns[0]].value;
  };
  std::function<bool(const Size &, unsigned)> mentions = [&](const Size &size, unsigned id) {
    return llvm::any_of(size.unknowns, [&](unsigned own) {
      return own == id || llvm::any_of(unknowns[own].terms,
                                       [&](const Size &term) { return mentions(term, id); });
    });
  };
  if (!isSingle(right) || (isSingle(left) && right < left))
    std::swap(left, right);
  if (isSingle(right) && !left.isStatic() && !mentions(left, right.unknowns[0]) &&
      isKnownOnEntry(left)) {
    aliases[right.unknowns[0]] = left;
    integers.clear();
  }
}

Size Sizes::opaque(Value value, unsigned dim) {
  auto [id, isNew] = opaqueIds.try_emplace({value, dim}, unknowns.size());
  if (isNew)
    unknowns.push_back({value, dim});
  return resolveAliases({1, {id->second}});
}

Size Sizes::resolveAliases(const Size &size) {
  Size product{size.factor};
  for (unsigned id : size.unknowns) {
    if (auto alias = aliases.find(id); alias != aliases.end()) {
      product = product * resolveAliases(alias->second);
    } else if (unknowns[id].value) {
      product = product * Size{1, {id}};
    } else {
      Size sum{0};
      for (const Size &term : std::vector(unknowns[id].terms))
        sum = add(sum, resolveAliases(term));
      product = product * sum;
    }
  }
  return product;
}

std::vector<Size> Sizes::termsOf(const Size &size) const {
  if (size.unknowns.size() != 1 || unknowns[size.unknowns[0]].value)
    return {size};
  std::vector<Size> terms = unknowns[size.unknowns[0]].terms;
  for (Size &term : terms)
    term = term * Size{size.factor};
  return terms;
}

Size Sizes::add(const Size &left, const Size &right) {
  std::map<std::vector<unsigned>, int64_t> factors;
  for (const Size &side : {left, right})
    for (const Size &term : termsOf(side))
      llvm::AddOverflow(factors[term.unknowns], term.factor, factors[term.unknowns]);
  std::vector<Size> terms;
  int64_t common = 0;
  for (const auto &[product, factor] : factors) {
    if (factor == 0)
      continue;
    terms.push_back({factor, product});
    common = isModest(terms.back()) ? std::gcd(common, factor) : 1;
  }
  if (terms.size() < 2)
    return terms.empty() ? Size{0} : terms.front();
  for (Size &term : terms)
    term.factor /= common;
  auto [id, isNew] = sumIds.try_emplace(terms, unknowns.size());
  if (isNew)
    unknowns.push_back({nullptr, 0, terms});
  return {common, {id->second}};
}

Size Sizes::of(OpFoldResult integer) {
  if (std::optional<int64_t> constant = getConstantIntValue(integer))
    return {*constant};
  auto value = cast<Value>(integer);
  if (auto known = integers.find(value); known != integers.end())
    return known->second;
  std::optional<Size> analyzed = analyze(value);
  Size size = analyzed ? *analyzed : opaque(value);
  if (openLoops.empty())
    integers[value] = size;
  return size;
}

std::optional<Size> Sizes::divide(const Size &dividend, const Size &divisor) const {
  if (!isNonNegative(dividend) || !isNonNegative(divisor))
    return std::nullopt;
  return dividend.dividedBy(divisor);
}

std::optional<Size> Sizes::analyze(Value integer) {
  Operation *op = integer.getDefiningOp();
  if (!op)
    return std::nullopt;
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    auto type = dyn_cast<RankedTensorType>(dim.getSource().getType());
    std::optional<int64_t> index = dim.getConstantIndex();
    if (!type || !index || *index < 0 || *index >= type.getRank())
      return std::nullopt;
    return of(dim.getSource(), *index);
  }
  if (auto apply = dyn_cast<affine::AffineApplyOp>(op))
    return analyze(apply.getMap().getResult(0), apply.getMap().getNumDims(), op->getOperands());
  if (isa<arith::IndexCastOp>(op) && isWideInteger(op->getOperand(0).getType()))
    return of(op->getOperand(0));
  if (auto select = dyn_cast<arith::SelectOp>(op)) {
    Size size = of(select.getTrueValue());
    return size == of(select.getFalseValue()) ? std::optional(size) : std::nullopt;
  }
  bool divides = isa<arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp, arith::CeilDivSIOp>(op);
  if (!divides &&
      !isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::MaxSIOp, arith::MinSIOp>(op))
    return std::nullopt;
  Size left = of(op->getOperand(0)), right = of(op->getOperand(1));
  if (isa<arith::MinSIOp>(op) && (left.is(INT64_MAX) || right.is(INT64_MAX)))
    return left.is(INT64_MAX) ? right : left;
  if (!isModest(left) || !isModest(right))
    return std::nullopt;
  if (divides)
    return divide(left, right);
  if (isa<arith::MulIOp>(op))
    return left * right;
  if (isa<arith::AddIOp>(op))
    return add(left, right);
  Size difference = add(left, right * Size{-1});
  if (isa<arith::SubIOp>(op))
    return difference;
  if (isNonNegative(difference))
    return isa<arith::MaxSIOp>(op) ? left : right;
  if (isNonNegative(add(right, left * Size{-1})))
    return isa<arith::MaxSIOp>(op) ? right : left;
  return std::nullopt;
}

std::optional<Size> Sizes::analyze(AffineExpr expr, unsigned dims, ValueRange operands) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return Size{constant.getValue()};
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return of(operands[dim.getPosition()]);
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return of(operands[dims + symbol.getPosition()]);
  auto binary = cast<AffineBinaryOpExpr>(expr);
  std::optional<Size> left = analyze(binary.getLHS(), dims, operands);
  std::optional<Size> right = analyze(binary.getRHS(), dims, operands);
  if (!left || !right || !isModest(*left) || !isModest(*right) ||
      expr.getKind() == AffineExprKind::Mod)
    return std::nullopt;
  if (expr.getKind() == AffineExprKind::Add)
    return add(*left, *right);
  if (expr.getKind() == AffineExprKind::Mul)
    return *left * *right;
  return divide(*left, *right);
}

Size Sizes::of(Value tensor, unsigned dim) {
  auto type = cast<RankedTensorType>(tensor.getType());
  if (!type.isDynamicDim(dim))
    return {type.getDimSize(dim)};
  std::optional<Size> size = analyze(tensor, dim);
  return size && !size->isStatic() ? *size : opaque(tensor, dim);
}

Shape Sizes::shapeOf(Value tensor) {
  Shape shape;
  for (int64_t dim = 0; dim < cast<RankedTensorType>(tensor.getType()).getRank(); ++dim)
    shape.push_back(of(tensor, dim));
  return shape;
}

std::optional<Size> Sizes::analyzeCarried(Value init, Value carried, Value yielded, unsigned dim) {
  if (!openLoops.insert(carried).second)
    return std::nullopt;
  Size first = of(init, dim), next = of(yielded, dim);
  openLoops.erase(carried);
  return next == first || next == opaque(carried, dim) ? std::optional(first) : std::nullopt;
}

std::optional<Size> Sizes::analyze(Value tensor, unsigned dim) {
  if (auto argument = dyn_cast<BlockArgument>(tensor)) {
    auto loop = dyn_cast<scf::ForOp>(argument.getOwner()->getParentOp());
    if (!loop)
      return std::nullopt;
    return analyzeCarried(loop.getTiedLoopInit(argument)->get(), argument,
                          loop.getTiedLoopYieldedValue(argument)->get(), dim);
  }
  auto result = cast<OpResult>(tensor);
  Operation *op = result.getOwner();
  auto type = cast<RankedTensorType>(tensor.getType());
  if (auto passing = dyn_cast<DestinationStyleOpInterface>(op))
    return of(passing.getTiedOpOperand(result)->get(), dim);
  if (isa<tensor::EmptyOp, tensor::GenerateOp>(op))
    return of(op->getOperand(type.getDynamicDimIndex(dim)));
  if (auto grow = dyn_cast<GrowOp>(op))
    return of(grow.getDynamicSizes()[type.getDynamicDimIndex(dim)]);
  if (auto splat = dyn_cast<tensor::SplatOp>(op))
    return of(splat.getDynamicSizes()[type.getDynamicDimIndex(dim)]);
  if (isa<tensor::CastOp>(op) && isa<RankedTensorType>(op->getOperand(0).getType()))
    return of(op->getOperand(0), dim);
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
    return of(slice.getSizes()[type.getDynamicDimIndex(dim)]);
  if (auto pad = dyn_cast<tensor::PadOp>(op))
    return add(of(pad.getSource(), dim),
               add(of(pad.getMixedLowPad()[dim]), of(pad.getMixedHighPad()[dim])));
  if (auto concat = dyn_cast<tensor::ConcatOp>(op)) {
    if (dim != concat.getDim())
      return of(op->getOperand(0), dim);
    Size sum{0};
    for (Value input : concat.getInputs())
      sum = add(sum, of(input, dim));
    return sum;
  }
  if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op)) {
    Size product;
    ReassociationIndices parts = collapse.getReassociationIndices()[dim];
    for (int64_t part : parts)
      product = product * of(collapse.getSrc(), part);
    return product;
  }
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op)) {
    // The source is the better witness: it ties the size to those before the reshape.
    int64_t whole = expand.getCorrespondingSourceDim(dim);
    std::optional<Size> rest = of(expand.getSrc(), whole);
    ReassociationIndices parts = expand.getReassociationIndices()[whole];
    for (int64_t part : parts)
      if (rest && part != dim)
        rest = rest->dividedBy({type.getDimSize(part)});
    return rest ? *rest : of(expand.getMixedOutputShape()[dim]);
  }
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    BlockArgument carried = loop.getRegionIterArgs()[result.getResultNumber()];
    return analyze(carried, dim);
  }
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    Size size = of(branch.thenYield().getOperand(result.getResultNumber()), dim);
    if (isKnownOnEntry(size) &&
        size == of(branch.elseYield().getOperand(result.getResultNumber()), dim))
      return size;
  }
  return std::nullopt;
}

bool Sizes::isKnownOnEntry(const Size &size) const {
  return llvm::all_of(size.unknowns, [&](unsigned id) {
    const Unknown &unknown = unknowns[id];
    if (!unknown.value)
      return llvm::all_of(unknown.terms, [&](const Size &term) { return isKnownOnEntry(term); });
    Operation *op = unknown.value.getDefiningOp();
    return op ? prologue.contains(op) : cast<BlockArgument>(unknown.value).getOwner() == entry;
  });
}

bool Sizes::isNonNegative(const Size &size) const {
  return size.factor >= 0 && llvm::all_of(size.unknowns, [&](unsigned id) {
           const Unknown &unknown = unknowns[id];
           if (unknown.value)
             return isa<TensorType>(unknown.value.getType());
           return llvm::all_of(unknown.terms,
                               [&](const Size &term) { return isNonNegative(term); });
         });
}

Value Sizes::build(OpBuilder &builder, Location loc, const Unknown &unknown) {
  if (unknown.value && isa<TensorType>(unknown.value.getType()))
    return tensor::DimOp::create(builder, loc, unknown.value, unknown.dim);
  if (unknown.value)
    return getValueOrCreateCastToIndexLike(builder, loc, builder.getIndexType(), unknown.value);
  Value sum;
  for (const Size &term : llvm::reverse(unknown.terms)) {
    Value next = getValueOrCreateConstantIndexOp(builder, loc, build(builder, loc, term));
    sum = sum ? arith::AddIOp::create(builder, loc, sum, next) : next;
  }
  return sum;
}

OpFoldResult Sizes::build(OpBuilder &builder, Location loc, const Size &size) {
  if (size.isStatic())
    return builder.getIndexAttr(size.factor);
  Value product;
  for (unsigned id : size.unknowns) {
    Value next = build(builder, loc, unknowns[id]);
    product = product ? arith::MulIOp::create(builder, loc, product, next) : next;
  }
  if (size.factor != 1)
    product = arith::MulIOp::create(builder, loc, product,
                                    arith::ConstantIndexOp::create(builder, loc, size.factor));
  return product;
}

SmallVector<OpFoldResult> Sizes::build(OpBuilder &builder, Location loc, ArrayRef<Size> shape) {
  return llvm::map_to_vector(shape, [&](const Size &size) { return build(builder, loc, size); });
}

} // namespace mlc
