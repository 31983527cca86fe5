#include "frontend/mlir/foreign_operation.h"

#include "frontend/builder/broadcast.h"
#include "frontend/mlir/scalar_body.h"
#include "routines/routines.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace mlc::importer {

ForeignOperation::ForeignOperation(Operation *op) : op(op), b(op->getBlock()) {
  b.ir.setInsertionPoint(op);
  b.loc = op->getLoc();
}

Attribute ForeignOperation::attribute(StringRef name) const {
  auto properties = dyn_cast_if_present<DictionaryAttr>(op->getPropertiesAsAttribute());
  return properties && properties.contains(name) ? properties.get(name) : op->getAttr(name);
}

int64_t ForeignOperation::axis(StringRef name, int64_t rank) const {
  return checkedAxis(attribute(name) ? integersOf(attribute(name))[0] : -1, rank);
}

Tensors ForeignOperation::operands() {
  Tensors tensors;
  for (Value operand : op->getOperands()) {
    auto type = dyn_cast<RankedTensorType>(operand.getType());
    if (!type || type.getEncoding())
      refuse("its operands must be dense tensors of known rank");
    Element element = elementOf(type);
    Value value = retype(b.ir, operand, type.clone(b.typeOf(element)));
    tensors.push_back({value, element, iota(0, type.getRank()).map([&](int64_t axis) {
                         return b.measure(value, axis);
                       })});
  }
  return tensors;
}

Block &ForeignOperation::body() const {
  if (op->getNumRegions() != 1 || !op->getRegion(0).hasOneBlock() ||
      op->getRegion(0).front().empty())
    refuse("it needs a body of one block");
  return op->getRegion(0).front();
}

bool ForeignOperation::reads(int64_t argument) const {
  return argument < body().getNumArguments() && !body().getArgument(argument).use_empty();
}

Scalar ForeignOperation::apply(const Scalars &arguments) {
  if (body().getNumArguments() != arguments.size() || body().back().getNumOperands() != 1)
    refuse("its body must take " + Twine(arguments.size()) + " numbers and yield one");
  SmallVector<Value> values;
  for (auto [given, type] : llvm::zip_equal(arguments, body().getArgumentTypes()))
    values.push_back(b.scalar(elementOf(type), given).value());
  Element type = elementOf(body().back().getOperand(0).getType());
  return Scalar(b, copyOnScalars(b, body(), values)[0], type).to(widened(type));
}

void ForeignOperation::replaceWith(const Tensors &results) {
  if (op->getNumResults() != results.size())
    refuse("it must have " + Twine(results.size()) + " results");
  for (auto [result, tensor] : llvm::zip_equal(op->getResults(), results)) {
    auto type = dyn_cast<RankedTensorType>(result.getType());
    if (!type || elementOf(type) != tensor.type)
      refuse("the types of its results do not fit its operands");
    result.replaceAllUsesWith(
        retype(b.ir, b.castTo(tensor.value, type.clone(b.typeOf(tensor.type))), type));
  }
  op->erase();
}

Value retype(OpBuilder &b, Value value, Type type) {
  return value.getType() == type
             ? value
             : UnrealizedConversionCastOp::create(b, value.getLoc(), type, value).getResult(0);
}

Integers integersOf(Attribute attribute) {
  if (auto array = dyn_cast_if_present<DenseI64ArrayAttr>(attribute))
    return Integers(array.asArrayRef().begin(), array.asArrayRef().end());
  if (auto integer = dyn_cast_if_present<IntegerAttr>(attribute);
      integer && integer.getValue().isSignedIntN(64))
    return {integer.getValue().getSExtValue()};
  auto list = dyn_cast_if_present<ArrayAttr>(attribute);
  if (attribute && !list)
    refuse("one of its attributes is not made of integers");
  Integers integers;
  for (Attribute entry : list ? list.getValue() : ArrayRef<Attribute>())
    integers = integers + integersOf(entry);
  return integers;
}

Scalars interleave(const Scalars &x, const Scalars &y) {
  Scalars both;
  for (auto [first, second] : llvm::zip_equal(x, y))
    both.insert(both.end(), {first, second});
  return both;
}

Tensors sortOperands(ForeignOperation &foreign, Relation isBefore) {
  Builder &b = foreign.b;
  Tensors operands = foreign.operands();
  operands =
      operands.map([&](const Tensor &operand) { return b.withShape(operand, operands[0].shape); });
  int64_t axis = foreign.axis("dimension", operands[0].rank());
  Integers keys = iota(0, operands.size());
  llvm::erase_if(
      keys, [&](int64_t i) { return i > 0 && !foreign.reads(2 * i) && !foreign.reads(2 * i + 1); });
  auto spread = [&](const Scalars &item) {
    return iota(0, operands.size()).map([&](int64_t i) {
      return keys.contains(i) ? item[keys.indexOf(i)] : Scalar(0);
    });
  };
  Tensor positions = sortedPositions(
      b, operands.pick(keys), axis, operands[0].shape[axis],
      [&](const Scalars &x, const Scalars &y) { return isBefore(spread(x), spread(y)); });
  // A body that is no order can leave positions unwritten.
  positions = elementwise(b, positions.type, {positions}, [&](const Point &p) {
    return max(min(p[0], b.index(operands[0].shape[axis] - 1).to(positions.type)), 0);
  });
  return operands.map([&](const Tensor &operand) {
    Tensor sorted = takeAlong(b, operand, positions, axis);
    // A check would keep all of it from being cut to the slice that is used.
    sorted.value.getDefiningOp()->walk([&](mlir::tensor::ExtractOp read) {
      read->setAttr(routine::inRangeAttrName, b.ir.getUnitAttr());
    });
    return sorted;
  });
}

} // namespace mlc::importer
