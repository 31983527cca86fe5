// Rounds to bf16 with integer arithmetic. LLVM would use the CPU's instruction where there is one,
// and that flushes subnormals.
#include "compiler/lower/steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;

namespace mlc {

static bool isBf16(Type type) { return getElementTypeOrSelf(type).isBF16(); }

static Type asF32(Type type) {
  Type f32 = Float32Type::get(type.getContext());
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(f32) : f32;
}

// Whether `op` computes a bf16, which LLVM would do in f32 and round.
static bool computesBf16(Operation *op) {
  bool isArithmetic = isa_and_present<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
                      isa<vector::FMAOp, vector::ReductionOp>(op);
  return isArithmetic && op->getNumResults() == 1 && isBf16(op->getResult(0).getType()) &&
         !isa<arith::ConstantOp, arith::BitcastOp, arith::SelectOp, arith::ExtFOp, arith::TruncFOp>(
             op);
}

static bool truncatesF32(Operation *op) {
  auto truncation = dyn_cast<arith::TruncFOp>(op);
  return truncation && !truncation.getRoundingmode() && isBf16(truncation.getType()) &&
         getElementTypeOrSelf(truncation.getIn()).isF32();
}

bool roundsToBf16(Operation *op) { return computesBf16(op) || truncatesF32(op); }

static void computeInF32(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  for (OpOperand &operand : op->getOpOperands())
    if (Type type = operand.get().getType(); isBf16(type))
      operand.set(arith::ExtFOp::create(b, asF32(type), operand.get()));
  Value result = op->getResult(0);
  Type narrow = result.getType();
  result.setType(asF32(narrow));
  b.setInsertionPointAfter(op);
  auto rounded = arith::TruncFOp::create(b, narrow, result);
  result.replaceAllUsesExcept(rounded, rounded);
}

LogicalResult expandBf16Rounding(ModuleOp unit) {
  unit.walk([](Operation *op) {
    if (computesBf16(op))
      computeInF32(op);
  });
  RewritePatternSet patterns(unit.getContext());
  arith::populateExpandBFloat16Patterns(patterns);
  ConversionTarget target(*unit.getContext());
  target.markUnknownOpDynamicallyLegal(std::not_fn(truncatesF32));
  return applyPartialConversion(unit, target, std::move(patterns));
}

} // namespace mlc
