#include "compiler/prepare/integer_ranges.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace mlc {

static ConstantIntRanges upTo(int64_t last) {
  return ConstantIntRanges::fromSigned(APInt(64, 0), APInt(64, std::max<int64_t>(last, 0)));
}

ConstantIntRanges IntegerRanges::get(Value value, int depth) {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  return known.try_emplace(value, infer(value, depth)).first->second;
}

ConstantIntRanges IntegerRanges::infer(Value value, int depth) {
  constexpr int deepest = 32;
  constexpr int64_t longest = int64_t{1} << 56;
  auto any = ConstantIntRanges::maxRange(
      ConstantIntRanges::getStorageBitwidth(getElementTypeOrSelf(value)));
  if (depth > deepest)
    return any;
  if (scf::ForOp loop = scf::getForInductionVarOwner(value); loop && !loop.getUnsignedCmp()) {
    APInt first = get(loop.getLowerBound(), depth + 1).smin();
    APInt end = get(loop.getUpperBound(), depth + 1).smax();
    return first.slt(end) ? ConstantIntRanges::fromSigned(first, end - 1) : any;
  }
  if (auto index = value.getDefiningOp<linalg::IndexOp>()) {
    int64_t size =
        cast<linalg::LinalgOp>(index->getParentOp()).getStaticLoopRanges()[index.getDim()];
    return upTo(ShapedType::isDynamic(size) ? longest : size - 1);
  }
  if (isa_and_present<tensor::DimOp, memref::DimOp>(value.getDefiningOp()))
    return upTo(longest);
  auto op = value.getDefiningOp<InferIntRangeInterface>();
  if (!op || !llvm::all_of(op->getOperandTypes(), [](Type type) { return type.isIntOrIndex(); }))
    return any;
  op.inferResultRanges(llvm::map_to_vector(op->getOperands(),
                                           [&](Value operand) { return get(operand, depth + 1); }),
                       [&](Value result, const ConstantIntRanges &range) {
                         if (result == value)
                           any = range;
                       });
  return any;
}

} // namespace mlc
