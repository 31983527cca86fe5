#include "compiler/kernels/form/cloner.h"

#include "compiler/dialect/dialect.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlc {

Value Cloner::addArgument(Value input) {
  inputs.push_back(input);
  return kernel.front().addArgument(input.getType(), kernel.getLoc());
}

Operation *Cloner::clone(Operation *op, Value packed, unsigned weight) {
  for (OpOperand &operand : op->getOpOperands())
    if (!packed || operand.getOperandNumber() != weight)
      capture(operand.get(), /*needsMemory=*/false);
  visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *use) {
    capture(use->get(), /*needsMemory=*/isa<ShapedType>(use->get().getType()));
  });
  Value unpacked;
  if (packed)
    unpacked =
        UnpackOp::create(b, op->getLoc(), op->getOperand(weight).getType(), addArgument(packed));
  Operation *copy = b.clone(*op, mapping);
  if (packed)
    copy->setOperand(weight, unpacked);
  for (Region &region : copy->getRegions())
    for (auto [original, argument] : inMemory)
      replaceAllUsesInRegionWith(mapping.lookupOrDefault(original), argument, region);
  return copy;
}

void Cloner::cloneOnInputs(DestinationStyleOpInterface op) {
  visitUsedValuesDefinedAbove(op->getRegions(),
                              [&](OpOperand *use) { capture(use->get(), /*needsMemory=*/false); });
  SmallVector<Value> operands;
  for (OpOperand &operand : op->getOpOperands()) {
    Value value = operand.get(), known = mapping.lookupOrNull(value);
    if (op.isDpsInit(&operand))
      operands.push_back(ub::PoisonOp::create(b, op.getLoc(), value.getType()));
    else if (known && known.getDefiningOp<linalg::GenericOp>())
      operands.push_back(known);
    else
      operands.push_back(addArgument(value));
  }
  b.clone(*op, mapping)->setOperands(operands);
}

// What holds one value throughout is cloned, unless a body looks elements up in it. So is what
// stands for a packed activation.
void Cloner::capture(Value value, bool needsMemory) {
  Operation *source = value.getDefiningOp();
  Attribute constant;
  bool isUniform =
      isa_and_present<tensor::EmptyOp>(source) ||
      (isa_and_present<linalg::FillOp>(source) &&
       cast<linalg::FillOp>(source).value().getType() == getElementTypeOrSelf(value)) ||
      (isa_and_present<arith::ConstantOp>(source) && matchPattern(value, m_Constant(&constant)) &&
       isa<IntegerAttr, FloatAttr, SplatElementsAttr>(constant));
  if (isUniform && needsMemory) {
    if (!inMemory.contains(value))
      inMemory[value] = addArgument(value);
  } else if (!mapping.contains(value)) {
    if (isUniform || isa_and_present<UnpackOp>(source))
      clone(source);
    else
      mapping.map(value, addArgument(value));
  }
}

} // namespace mlc
