#include "routines/routines.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

#include "routines/dialect.cc.inc"

#define GET_OP_CLASSES
#include "routines/ops.cc.inc"

namespace mlc::routine {
namespace {

using Types = SmallVector<Type>;

Types elementsOf(ValueRange values) {
  return llvm::map_to_vector(values, [](Value value) { return getElementTypeOrSelf(value); });
}

Types twice(Types types) {
  types.append(Types(types));
  return types;
}

// Whether they are dense tensors of this rank and one shape, and there is one at least.
bool areTensors(ValueRange values, int64_t rank) {
  auto fits = [&](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return tensor && !tensor.getEncoding() && tensor.getRank() == rank;
  };
  return !values.empty() && llvm::all_of(values.getTypes(), fits) &&
         succeeded(verifyCompatibleShapes(values.getTypes()));
}

bool holdsI64(Value value) { return getElementTypeOrSelf(value).isSignlessInteger(64); }

LogicalResult verifyBody(Operation *op, TypeRange arguments, TypeRange results) {
  Block &body = op->getRegion(0).front();
  auto yield = body.empty() ? nullptr : dyn_cast<YieldOp>(body.back());
  if (!yield || TypeRange(body.getArgumentTypes()) != arguments ||
      TypeRange(yield.getOperandTypes()) != results)
    return op->emitOpError("has a body that does not fit its operands");
  return success();
}

LogicalResult refuseOperands(Operation *op) {
  return op->emitOpError("has operands or attributes that do not fit together");
}

} // namespace

void RoutineDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "routines/ops.cc.inc"
      >();
}

LogicalResult SortOp::verify() {
  int64_t rank = getType().getRank();
  if (!areTensors(getInputs(), rank) || getAxis().uge(rank) || !holdsI64(getOutput()))
    return refuseOperands(*this);
  return verifyBody(*this, twice(elementsOf(getInputs())), Builder(*this).getI1Type());
}

LogicalResult ScanOp::verify() {
  OperandRange state =
      getInputs().take_front(llvm::find_if(getInputs().getTypes(), llvm::IsaPred<ShapedType>) -
                             getInputs().getTypes().begin());
  int64_t rank = getType().getRank();
  if (!areTensors(getOperands().drop_front(state.size()), rank) || getAxis().uge(rank))
    return refuseOperands(*this);
  Types results = elementsOf(state);
  results.push_back(getType().getElementType());
  return verifyBody(*this, elementsOf(getInputs()), results);
}

LogicalResult ScatterOp::verify() {
  auto values = getInputs().empty() ? nullptr : dyn_cast<RankedTensorType>(getOperand(0).getType());
  auto isAxis = [&](int64_t axis) {
    return axis == byPosition ||
           (axis >= 0 && axis < values.getRank() && llvm::count(getAxes(), axis) == 1);
  };
  if (!values || !areTensors(getInputs(), values.getRank()) ||
      !llvm::all_of(getInputs().drop_front(), holdsI64) ||
      std::ssize(getAxes()) != getType().getRank() || !llvm::all_of(getAxes(), isAxis) ||
      llvm::count(getAxes(), byPosition) + 1 != std::ssize(getInputs()))
    return refuseOperands(*this);
  return verifyBody(*this, {getType().getElementType(), values.getElementType()},
                    getType().getElementType());
}

LogicalResult SuppressOp::verify() {
  if (getInputs().size() < 3 || !getOperand(0).getType().isIndex() ||
      !areTensors(getOperand(1), 1) || !holdsI64(getOperand(1)) ||
      !areTensors(getOperands().drop_front(2), 2) || !getType().getElementType().isInteger(1))
    return refuseOperands(*this);
  return verifyBody(*this, twice(elementsOf(getInputs().drop_front(2))),
                    getType().getElementType());
}

LogicalResult ForestOp::verify() {
  if (getInputs().size() != 2 ||
      !llvm::all_of(getOperands(), [](Value operand) { return areTensors(operand, 2); }))
    return refuseOperands(*this);
  auto keys = cast<ShapedType>(getOperand(0).getType());
  auto leaves = cast<ShapedType>(getOperand(1).getType());
  ArrayRef<int64_t> splits = getSplits();
  int64_t count = std::ssize(splits) / SplitFields;
  // An open size is negative, so it fails these too.
  auto isNodeAfter = [&](int64_t split, int64_t node) {
    return node < 0 ? ~node < leaves.getDimSize(0) : node > split && node < count;
  };
  bool fits = (holdsI64(getOperand(0)) || keys.getElementType().isSignlessInteger(32)) &&
              !keys.isDynamicDim(1) && leaves.hasStaticShape() && !getType().isDynamicDim(1) &&
              splits.size() % SplitFields == 0 && getRoots().size() == getTargets().size();
  for (int64_t split = 0; fits && split < count; ++split) {
    ArrayRef<int64_t> fields = splits.slice(split * SplitFields);
    fits = fields[Column] >= 0 && fields[Column] < keys.getDimSize(1) &&
           isNodeAfter(split, fields[Left]) && isNodeAfter(split, fields[Right]);
  }
  for (auto [root, target] : llvm::zip(getRoots(), getTargets()))
    fits = fits && isNodeAfter(-1, root) && target >= 0 &&
           target <= getType().getDimSize(1) - leaves.getDimSize(1);
  if (!fits)
    return refuseOperands(*this);
  return verifyBody(*this, {getType().getElementType(), leaves.getElementType()},
                    getType().getElementType());
}

} // namespace mlc::routine
