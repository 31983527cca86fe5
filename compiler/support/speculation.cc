#include "compiler/support/speculation.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace mlc {
namespace {

bool isPositive(OpFoldResult integer) { return getConstantIntValue(integer).value_or(0) > 0; }

bool dividesByVariable(AffineExpr expr) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary)
    return false;
  bool divides = expr.getKind() != AffineExprKind::Add && expr.getKind() != AffineExprKind::Mul;
  return (divides && !isa<AffineConstantExpr>(binary.getRHS())) ||
         dividesByVariable(binary.getLHS()) || dividesByVariable(binary.getRHS());
}

} // namespace

bool canSpeculate(Operation *op) {
  return llvm::TypeSwitch<Operation *, bool>(op)
      .Case<arith::RemSIOp, arith::RemUIOp, arith::FloorDivSIOp, math::IPowIOp>(
          [](auto binary) { return isPositive(binary.getRhs()); })
      .Case<affine::AffineApplyOp, affine::AffineMinOp, affine::AffineMaxOp>([](auto affineOp) {
        return llvm::none_of(affineOp.getMap().getResults(), dividesByVariable);
      })
      .Case([](affine::AffineDelinearizeIndexOp split) {
        return llvm::all_of(split.getEffectiveBasis(), isPositive);
      })
      .Default([](Operation *other) { return isPure(other); });
}

} // namespace mlc
