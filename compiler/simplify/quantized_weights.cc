// Keeps the weights that a model stores as codes from being folded to f32.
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

} // namespace mlc
