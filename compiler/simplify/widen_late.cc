// Keeps the weights that a model stores in 16 bits from being folded to f32.
#include "compiler/simplify/fusion.h"
#include "compiler/simplify/steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace mlc {

using linalg::GenericOp;

namespace {

// Whether `op` only extends a constant of 16 bits to f32.
bool widensWeight(GenericOp op) {
  return isElementwise(op) && op.getNumDpsInputs() == 1 && isConstant(op->getOperand(0)) &&
         op.getIndexingMapsArray().front().isPermutation() &&
         llvm::hasSingleElement(op.getBody()->without_terminator()) &&
         getYielded(op).getType().isF32() && getYielded(op).getDefiningOp<arith::ExtFOp>() &&
         getYielded(op).getDefiningOp()->getOperand(0) == op.getBody()->getArgument(0) &&
         isa<Float16Type, BFloat16Type>(getElementTypeOrSelf(op->getOperand(0)));
}

void lookUpBeforeWidening(tensor::ExtractOp lookup, GenericOp widening) {
  SmallVector<AffineMap> maps = widening.getIndexingMapsArray();
  ImplicitLocOpBuilder b(lookup.getLoc(), lookup);
  Value narrow = tensor::ExtractOp::create(
      b, widening->getOperand(0),
      applyPermutationMap<Value>(maps[0].compose(inversePermutation(maps[1])),
                                 llvm::to_vector(lookup.getIndices())));
  lookup.replaceAllUsesWith(arith::ExtFOp::create(b, lookup.getType(), narrow).getResult());
  lookup.erase();
}

} // namespace

void widenWeightsLate(func::FuncOp function) {
  for (GenericOp op : collectGenerics(function)) {
    for (tensor::ExtractOp lookup : getGathers(op))
      if (GenericOp producer = getProducer(lookup.getTensor());
          widensWeight(producer) && producer.getNumLoops() > 0)
        lookUpBeforeWidening(lookup, producer);
    // A convolution's filter is small for the work that it takes, and Winograd needs it in f32.
    if (!isContraction(op) ||
        llvm::any_of(op->getOpOperands(), [&](OpOperand &x) { return isWindowed(op, x); }))
      continue;
    for (OpOperand *input : op.getDpsInputOperands())
      if (widensWeight(getProducer(input->get())) && inlineProducer(op, *input))
        break;
  }
  eraseDeadOps(function);
}

} // namespace mlc
