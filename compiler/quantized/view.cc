#include "compiler/quantized/view.h"

#include "compiler/constants/constants.h"
#include "compiler/support/invariant.h"
#include "compiler/support/loop_sizes.h"

#include <numeric>

using namespace mlir;

namespace mlc {
namespace {

int64_t evaluate(AffineExpr expr, ArrayRef<int64_t> point) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  if (auto loop = dyn_cast<AffineDimExpr>(expr))
    return point[loop.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expr);
  int64_t left = evaluate(binary.getLHS(), point), right = evaluate(binary.getRHS(), point);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return left + right;
  case AffineExprKind::Mul:
    return left * right;
  case AffineExprKind::Mod:
    return llvm::mod(left, right);
  case AffineExprKind::CeilDiv:
    return llvm::divideCeilSigned(left, right);
  default:
    return llvm::divideFloorSigned(left, right);
  }
}

class Tabulator {
public:
  Tabulator(AffineMap map, ArrayRef<int64_t> sizes, ArrayRef<unsigned> columns,
            ArrayRef<unsigned> depth)
      : map(map), sizes(sizes), columns(columns), depth(depth) {}

  std::optional<BitTable> tabulate(FieldAttr field) const {
    AffineExpr bit = simplifyAffineMap(field.getBit().getValue().compose(map)).getResult(0);
    if (!isSeparable(bit))
      return std::nullopt;
    ArrayRef<char> bytes = getFieldBytes(field);
    BitTable table{.data = bytes.data(),
                   .bytes = bytes.size(),
                   .kind = getNumberKind(field.getNumber()),
                   .bits = static_cast<int>(field.getNumber().getIntOrFloatBitWidth()),
                   .columns = list(bit, columns),
                   .depth = list(bit, depth)};
    for (int64_t first = table.depth.front(); int64_t &offset : table.depth)
      offset -= first;
    return table;
  }

private:
  // Whether it is a function of the columns plus one of the depth.
  bool isSeparable(AffineExpr expr) const {
    auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
    if (expr.getKind() == AffineExprKind::Add || expr.getKind() == AffineExprKind::Mul)
      return isSeparable(binary.getLHS()) && isSeparable(binary.getRHS());
    auto isUsed = [&](unsigned loop) { return expr.isFunctionOfDim(loop); };
    return llvm::none_of(columns, isUsed) || llvm::none_of(depth, isUsed);
  }

  // Its value at each point of `loops`, with the others at 0.
  std::vector<int64_t> list(AffineExpr expr, ArrayRef<unsigned> loops) const {
    std::vector<int64_t> values;
    SmallVector<int64_t> point(sizes.size());
    auto advance = [&](unsigned loop) { return (point[loop] = (point[loop] + 1) % sizes[loop]); };
    do
      values.push_back(evaluate(expr, point));
    while (llvm::any_of(llvm::reverse(loops), advance));
    return values;
  }

  AffineMap map;
  ArrayRef<int64_t> sizes;
  ArrayRef<unsigned> columns, depth;
};

} // namespace

NumberKind getNumberKind(Type number) {
  if (number.isInteger())
    return number.isSignedInteger() ? NumberKind::Signed : NumberKind::Unsigned;
  if (number.isF32())
    return NumberKind::F32;
  return number.isF16() ? NumberKind::F16 : NumberKind::BF16;
}

ArrayRef<char> getFieldBytes(FieldAttr field) {
  // An attribute keeps each integer of a few bits in a byte, as a resource does.
  if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(field.getData()))
    return dense.getRawData();
  return expect(getConstantData(field.getData()), "a field is part of a constant").bytes;
}

std::optional<QuantizedMatrix> viewQuantized(QuantizedOp weight, AffineMap map,
                                             ArrayRef<int64_t> sizes, ArrayRef<unsigned> columns,
                                             ArrayRef<unsigned> depth) {
  Tabulator tabulator(map, sizes, columns, depth);
  std::optional<BitTable> codes = tabulator.tabulate(weight.getCode()),
                          zeros = tabulator.tabulate(weight.getZero()),
                          scales = tabulator.tabulate(weight.getScale());
  if (!codes || !zeros || !scales)
    return std::nullopt;
  int64_t block = 0;
  for (const std::vector<int64_t> &offsets : {zeros->depth, scales->depth})
    for (int64_t term = 1; term < std::ssize(offsets); ++term)
      if (offsets[term] != offsets[term - 1])
        block = std::gcd(block, term);
  if (block % blockMultiple != 0)
    return std::nullopt;
  return QuantizedMatrix{std::move(*codes), std::move(*zeros), std::move(*scales), block};
}

void releaseMappedPages(const QuantizedMatrix &matrix) {
  for (const BitTable *table : {&matrix.codes, &matrix.zeros, &matrix.scales})
    releaseMappedPages(ArrayRef(table->data, table->bytes));
}

bool suitsBlocks(const MatrixProduct &layer) {
  auto isFloat = [](const Factor &factor) {
    return factor.cast == Factor::Cast::Extend
               ? isa<Float16Type, BFloat16Type>(factor.element())
               : factor.cast == Factor::Cast::None && factor.element().isF32();
  };
  return layer.isMultiplyAdd && layer.sumType().isF32() && layer.startsAtZero() &&
         llvm::all_of(layer.factors, isFloat) && layer.left.map().isProjectedPermutation() &&
         without(layer.depth(), getLoops(layer.left.map())).empty() &&
         layer.count(layer.columns()) > 1 && layer.count(layer.depth()) > 0;
}

std::optional<QuantizedMatrix> viewQuantized(const MatrixProduct &layer) {
  auto weight = layer.right.tensor().getDefiningOp<QuantizedOp>();
  if (!weight || !suitsBlocks(layer))
    return std::nullopt;
  Loops depth = layer.depth();
  return viewQuantized(weight, layer.right.map(), getStaticLoopSizes(layer.op),
                       without(getLoops(layer.right.map()), depth), depth);
}

} // namespace mlc
