#include "compiler/simplify/elements.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using linalg::GenericOp;

namespace mlc {

std::optional<Reduction> matchReduction(Value tensor) {
  Reduction reduction{getProducer(tensor)};
  reduction.combiner = getCombiner(reduction.op);
  if (!reduction.combiner || reduction.op.getNumReductionLoops() == 0)
    return std::nullopt;
  auto fill = reduction.op.getOutputs()[0].getDefiningOp<linalg::FillOp>();
  if (!fill || !matchPattern(fill.value(), m_ConstantFloat(&reduction.start)))
    return std::nullopt;
  Value accumulator = reduction.op.getBody()->getArguments().back();
  reduction.term = reduction.combiner->getOperand(reduction.combiner->getOperand(0) == accumulator);
  return reduction;
}

std::optional<Input> getInputOf(GenericOp op, Value value) {
  OpOperand *operand = getOperandOf(op, value);
  if (!operand || !op.isDpsInput(operand))
    return std::nullopt;
  return Input{operand->get(), op.getMatchingIndexingMap(operand)};
}

Element traceElement(GenericOp op, Value value) {
  while (std::optional<Input> input = getInputOf(op, value)) {
    GenericOp producer = getProducer(input->tensor);
    if (!isElementwise(producer))
      break;
    op = producer;
    value = getYielded(producer);
  }
  return {op, value};
}

std::optional<Input> getReducedInput(GenericOp op, Value term) {
  std::optional<Input> input = getInputOf(op, term);
  if (!input || !input->map.isPermutation() || op.getNumReductionLoops() == 0)
    return std::nullopt;
  return Input{input->tensor,
               op.getIndexingMapsArray().back().compose(inversePermutation(input->map))};
}

} // namespace mlc
