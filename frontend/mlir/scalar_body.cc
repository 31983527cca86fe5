#include "frontend/mlir/scalar_body.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace mlc::importer {
namespace {

bool isOneNumber(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? tensor.getRank() == 0 : type.isIntOrIndexOrFloat();
}

class Scalarizer {
public:
  explicit Scalarizer(Builder &b) : b(b) {}

  SmallVector<Value> run(Block &block, ValueRange arguments) {
    scalars.map(block.getArguments(), arguments);
    for (Operation &op : llvm::drop_end(block))
      convert(op);
    return getAll(block.back().getOperands());
  }

private:
  Value get(Value value) {
    if (Value known = scalars.lookupOrNull(value))
      return known;
    if (!isOneNumber(value.getType()))
      refuse("its body works on more than single numbers");
    return isa<TensorType>(value.getType())
               ? tensor::ExtractOp::create(b.ir, b.loc, value, ValueRange())
               : value;
  }

  SmallVector<Value> getAll(ValueRange values) {
    return llvm::map_to_vector(values, [&](Value value) { return get(value); });
  }

  void convert(Operation &op) {
    if (!llvm::all_of(op.getResultTypes(), isOneNumber) ||
        !llvm::all_of(op.getOperandTypes(), isOneNumber))
      refuse("its body works on more than single numbers");
    if (auto nest = dyn_cast<linalg::LinalgOp>(op))
      return scalars.map(op.getResults(),
                         run(*nest.getBlock(), getAll(nest->getOperands().take_front(
                                                   nest.getBlock()->getNumArguments()))));
    if (isa<tensor::ExtractOp, tensor::FromElementsOp, UnrealizedConversionCastOp>(op))
      return scalars.map(op.getResults(), getAll(op.getOperands()));
    if (isa<tensor::EmptyOp>(op))
      return scalars.map(op.getResult(0), b.scalar(elementOf(op.getResultTypes()[0]), 0).value());
    if (SplatElementsAttr number; matchPattern(&op, m_Constant(&number)))
      return scalars.map(
          op.getResult(0),
          arith::ConstantOp::create(b.ir, b.loc, number.getSplatValue<TypedAttr>()).getResult());
    if (op.getNumRegions() != 0 || !isMemoryEffectFree(&op))
      refuse("its body holds " + quote(op.getName().getStringRef()) + ", which is no arithmetic");
    SmallVector<Value> operands = getAll(op.getOperands());
    Operation *copy = b.ir.clone(op, scalars);
    copy->setOperands(operands);
    for (Value result : copy->getResults())
      result.setType(getElementTypeOrSelf(result));
  }

  Builder &b;
  IRMapping scalars;
};

} // namespace

Element elementOf(Type given) {
  using enum Element;
  Type type = getElementTypeOrSelf(given);
  for (Element element : {F32, F64, F16, BF16, Bool, I8, I16, I32, I64, Index})
    if (type == mlirType(type.getContext(), element))
      return element;
  for (Element element : {U8, U16, U32, U64})
    if (type.isUnsignedInteger(bitsOf(element)))
      return element;
  refuse("it works on elements other than real numbers and integers of the usual widths");
}

SmallVector<Value> copyOnScalars(Builder &b, Block &body, ValueRange arguments) {
  return Scalarizer(b).run(body, arguments);
}

} // namespace mlc::importer
