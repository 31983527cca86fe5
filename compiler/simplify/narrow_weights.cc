// Keeps the weights that a model stores in few bits from being folded to f32.
#include "compiler/quantized/expand.h"
#include "compiler/quantized/trace.h"
#include "compiler/quantized/view.h"
#include "compiler/simplify/fusion.h"
#include "compiler/simplify/steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace mlc {

using linalg::GenericOp;

namespace {

// Replaces each constant that a variable operation reads, if it is quantised and `isWanted`.
void replaceDequantizations(func::FuncOp function,
                            function_ref<bool(const Dequantization &)> isWanted) {
  DenseSet<Value> constants = findConstantTensors(function);
  auto isVariable = [&](Operation *user) {
    if (auto holder = user->getParentOfType<GenericOp>())
      user = holder;
    return user->getNumResults() == 0 || !constants.contains(user->getResult(0));
  };
  SmallVector<Value> read;
  function.walk([&](Operation *op) {
    if (op->getNumResults() == 1 && constants.contains(op->getResult(0)) && !isa<QuantizedOp>(op) &&
        llvm::any_of(op->getUsers(), isVariable))
      read.push_back(op->getResult(0));
  });
  for (Value tensor : read) {
    std::optional<Dequantization> found = traceDequantization(tensor);
    if (!found || !isWanted(*found))
      continue;
    OpBuilder builder(tensor.getDefiningOp());
    tensor.replaceUsesWithIf(QuantizedOp::create(builder, tensor.getLoc(), tensor.getType(),
                                                 found->code, found->zero, found->scale,
                                                 found->allowsInt8Activations),
                             [&](OpOperand &use) { return isVariable(use.getOwner()); });
  }
  eraseDeadOps(function);
}

bool hasBlocks(const Dequantization &found) {
  AffineMap scale = found.scale.getBit().getValue();
  return scale.getNumDims() - getUnusedDimsBitVector(scale).count() > 1;
}

bool canStayQuantized(OpOperand &use) {
  if (isa<tensor::ExtractOp>(use.getOwner()))
    return true;
  std::optional<Product> product = Product::match(asGeneric(use.getOwner()));
  std::optional<MatrixProduct> layer = product ? product->withWeight(isQuantized) : std::nullopt;
  return layer && layer->right.operand == &use && viewQuantized(*layer);
}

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

void findBlockWeights(func::FuncOp function) { replaceDequantizations(function, hasBlocks); }

void settleQuantizedWeights(func::FuncOp function) {
  // Bytes with a scale for each channel are better off in f32, whose kernels are faster.
  replaceDequantizations(function, [](const Dequantization &found) {
    return hasBlocks(found) || found.code.getNumber().getIntOrFloatBitWidth() < 8;
  });
  SmallVector<QuantizedOp> weights;
  function.walk([&](QuantizedOp weight) { weights.push_back(weight); });
  for (QuantizedOp weight : weights)
    for (OpOperand &use : llvm::make_early_inc_range(weight->getUses()))
      if (!canStayQuantized(use))
        expandQuantized(use);
  eraseDeadOps(function);
}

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
