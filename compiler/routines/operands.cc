#include "compiler/routines/operands.h"

#include "compiler/kernels/linear_form.h"
#include "routines/routines.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace mlc {

Operation *findRoutine(func::FuncOp kernel) {
  for (Operation &op : kernel.getOps())
    if (routine::isRoutine(&op))
      return &op;
  return nullptr;
}

RoutineOperands::RoutineOperands(KernelBuilder &b, const Call &call)
    : b(b), function(call.function), routine(findRoutine(call.function)) {
  ValueRange values = call.values;
  for (auto [argument, type] : llvm::zip(function.getArguments(), call.types)) {
    if (auto memref = dyn_cast<MemRefType>(type))
      captures.tensors[argument] = (buffers[argument] = takeBuffer(b, memref, values)).view;
    else
      captures.scalars[argument] = takeValue(values);
  }
  output = takeBuffer(b, cast<MemRefType>(call.types.back()), values);
}

Coordinates RoutineOperands::sizesOf(Value tensor) {
  while (auto writer = tensor.getDefiningOp<DestinationStyleOpInterface>())
    tensor = writer.getDpsInits()[0];
  if (buffers.contains(tensor))
    return bufferOf(tensor).sizes;
  Coordinates sizes;
  for (auto [axis, size] : llvm::enumerate(cast<ShapedType>(tensor.getType()).getShape()))
    sizes.push_back(
        ShapedType::isStatic(size)
            ? size
            : b.toIndex(scalar(tensor.getDefiningOp<tensor::EmptyOp>().getDynamicSize(axis))));
  return sizes;
}

bool RoutineOperands::changesAlong(Value tensor, size_t axis) {
  auto formula = tensor.getDefiningOp<linalg::GenericOp>();
  if (!formula)
    return isa<BlockArgument>(tensor);
  SmallVector<AffineMap> maps = formula.getIndexingMapsArray();
  unsigned loop = maps.pop_back_val().getDimPosition(axis);
  return llvm::any_of(maps, [&](AffineMap map) { return map.isFunctionOfDim(loop); }) ||
         llvm::any_of(formula.getOps<linalg::IndexOp>(),
                      [&](linalg::IndexOp index) { return index.getDim() == loop; });
}

Value RoutineOperands::scalar(Value value) {
  if (auto constant = value.getDefiningOp<arith::ConstantOp>())
    return b.constant(constant.getValue());
  return captures.scalars.at(value);
}

Value RoutineOperands::getUniform(Value tensor) {
  if (auto fill = tensor.getDefiningOp<linalg::FillOp>())
    return scalar(fill.value());
  if (SplatElementsAttr splat; matchPattern(tensor, m_Constant(&splat)))
    return b.constant(splat.getSplatValue<TypedAttr>());
  return isa<ShapedType>(tensor.getType()) ? b.number(getElementTypeOrSelf(tensor), 0)
                                           : scalar(tensor);
}

Address RoutineOperands::locate(const View &view, const Coordinates &point) {
  Address address = view.base;
  for (auto [index, stride] : llvm::zip_equal(point, view.strides))
    address = b.advance(address, index * stride);
  return address;
}

Value RoutineOperands::readMemory(const View &view, const Run &run) {
  return load(b, locate(view, run.first), view.element, run.lanes,
              run.first.empty() ? 0 : view.strides[run.axis]);
}

Value RoutineOperands::evaluate(linalg::GenericOp formula, const Run &run) {
  SmallVector<LoopIndex> loops(formula.getNumLoops());
  for (auto [axis, index] : llvm::enumerate(run.first))
    loops[formula.getIndexingMapsArray().back().getDimPosition(axis)] = {index, axis == run.axis};
  Values arguments;
  for (OpOperand *input : formula.getDpsInputOperands()) {
    if (!buffers.contains(input->get())) {
      arguments.push_back(getUniform(input->get()));
      continue;
    }
    const View &view = bufferOf(input->get()).view;
    Index offset, laneStride;
    for (auto [subscript, stride] :
         llvm::zip_equal(formula.getMatchingIndexingMap(input).getResults(), view.strides)) {
      LinearForm form = LinearForm::of(subscript, loops.size());
      offset = offset + form.constant * stride;
      for (auto [factor, loop] : llvm::zip_equal(form.factors, loops)) {
        offset = offset + loop.first * factor * stride;
        laneStride = laneStride + loop.increment * factor * stride;
      }
    }
    arguments.push_back(load(b, b.advance(view.base, offset), view.element, run.lanes, laneStride));
  }
  return emitBody(b, *formula.getBody(), arguments, run.lanes, captures,
                  [&](unsigned loop) { return loops[loop]; })[0];
}

Value RoutineOperands::read(Value tensor, const Run &run) {
  if (auto formula = tensor.getDefiningOp<linalg::GenericOp>())
    return evaluate(formula, run);
  return buffers.contains(tensor) ? readMemory(bufferOf(tensor).view, run) : getUniform(tensor);
}

RoutineOperands::Values RoutineOperands::readEach(ValueRange tensors, const Run &run) {
  return llvm::map_to_vector(tensors, [&](Value tensor) { return read(tensor, run); });
}

Value RoutineOperands::readOutput(const Run &run) { return readMemory(output.view, run); }

void RoutineOperands::write(Value value, const Run &run) {
  store(b, value, locate(output.view, run.first), run.lanes,
        run.first.empty() ? 0 : output.view.strides[run.axis]);
}

RoutineOperands::Values RoutineOperands::apply(ValueRange first, ValueRange second,
                                               const Lanes &lanes) {
  Values arguments = first;
  llvm::append_range(arguments, second);
  return emitBody(b, routine->getRegion(0).front(), arguments, lanes, captures, nullptr);
}

} // namespace mlc
