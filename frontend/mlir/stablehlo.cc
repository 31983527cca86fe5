// The operations that StableHLO's own conversion to linalg leaves.
#include "frontend/builder/generic.h"
#include "frontend/builder/layout.h"
#include "frontend/mlir/foreign_operation.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace mlc::importer {
namespace {

bool isBody(Region &region) {
  return region.hasOneBlock() && !region.front().empty() &&
         region.front().back().getName().getStringRef() == "stablehlo.return";
}

// The conversion computes in signless integers, and casts to unsigned ones around what it leaves.
// If loops and branches carry signless ones, the casts meet and cancel.
Type signless(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || !tensor.getElementType().isUnsignedInteger())
    return type;
  return tensor.clone(IntegerType::get(type.getContext(), tensor.getElementTypeBitWidth()));
}

SmallVector<Value> castToSignless(OpBuilder &b, ValueRange values) {
  return llvm::map_to_vector(
      values, [&](Value value) { return retype(b, value, signless(value.getType())); });
}

// Their users get casts back, where `b` stands.
void makeSignless(OpBuilder &b, ValueRange values) {
  for (Value value : values) {
    Type type = value.getType();
    value.setType(signless(type));
    if (Value cast = retype(b, value, type); cast != value)
      value.replaceAllUsesExcept(cast, cast.getDefiningOp());
  }
}

// Returns what the body gave back. `b` is left at its end, for a new terminator.
SmallVector<Value> moveBody(OpBuilder &b, Region &from, Region &to) {
  to.takeBody(from);
  Block &body = to.front();
  b.setInsertionPointToStart(&body);
  makeSignless(b, body.getArguments());
  SmallVector<Value> results = body.back().getOperands();
  body.back().erase();
  b.setInsertionPointToEnd(&body);
  return castToSignless(b, results);
}

void replace(Operation *op, Operation *replacement) {
  op->replaceAllUsesWith(replacement);
  OpBuilder b(op);
  makeSignless(b, replacement->getResults());
  op->erase();
}

void convertWhile(Operation *op) {
  OpBuilder b(op);
  Location loc = op->getLoc();
  if (op->getNumRegions() != 2 || !llvm::all_of(op->getRegions(), isBody) ||
      op->getRegion(0).front().back().getOperandTypes() !=
          TypeRange(RankedTensorType::get({}, b.getI1Type())))
    refuse("it needs a condition and a body, of one block each");
  auto loop =
      scf::WhileOp::create(b, loc, op->getResultTypes(), castToSignless(b, op->getOperands()));
  Value test = moveBody(b, op->getRegion(0), loop.getBefore())[0];
  Value goesOn = tensor::ExtractOp::create(b, loc, test, ValueRange());
  scf::ConditionOp::create(b, loc, goesOn, loop.getBeforeArguments());
  scf::YieldOp::create(b, loc, moveBody(b, op->getRegion(1), loop.getAfter()));
  replace(op, loop);
}

// An index out of range takes the last branch.
void convertCase(Operation *op) {
  OpBuilder b(op);
  Location loc = op->getLoc();
  if (op->getNumRegions() == 0 || !llvm::all_of(op->getRegions(), isBody) ||
      op->getOperandTypes() != TypeRange(RankedTensorType::get({}, b.getI32Type())))
    refuse("it needs an index, and branches of one block each");
  Value index = tensor::ExtractOp::create(b, loc, op->getOperand(0), ValueRange());
  auto cases = llvm::to_vector(llvm::seq<int64_t>(op->getNumRegions() - 1));
  auto choice = scf::IndexSwitchOp::create(
      b, loc, op->getResultTypes(), arith::IndexCastOp::create(b, loc, b.getIndexType(), index),
      cases, cases.size());
  for (auto [number, branch] : llvm::enumerate(op->getRegions())) {
    Region &place =
        number < cases.size() ? choice.getCaseRegions()[number] : choice.getDefaultRegion();
    scf::YieldOp::create(b, loc, moveBody(b, branch, place));
  }
  replace(op, choice);
}

// A window that does not fit the operand is dropped whole, as XLA does.
Tensor convertScatter(ForeignOperation &foreign) {
  Builder &b = foreign.b;
  Tensors operands = foreign.operands();
  auto numbers =
      dyn_cast_if_present<DictionaryAttr>(foreign.attribute("scatter_dimension_numbers"));
  if (operands.size() != 3 || !numbers)
    refuse("it must scatter into one tensor, and have scatter_dimension_numbers");
  const Tensor &data = operands[0], &updates = operands[2];
  auto axesOf = [&](StringRef name, int64_t rank) {
    return checkedAxes(integersOf(numbers.get(name)), rank);
  };
  Integers windowAxes = axesOf("update_window_dims", updates.rank()),
           outerAxes = iota(0, updates.rank());
  llvm::erase_if(outerAxes, [&](int64_t axis) { return windowAxes.contains(axis); });
  Integers inserted = axesOf("inserted_window_dims", data.rank());
  Integers indexed = axesOf("scatter_dims_to_operand_dims", data.rank());
  Integers batched = axesOf("input_batching_dims", data.rank());
  Integers batchedInIndices = axesOf("scatter_indices_batching_dims", operands[1].rank());
  int64_t vectorAxis = (integersOf(numbers.get("index_vector_dim")) + Integers{0})[0];
  Tensor indices =
      vectorAxis == operands[1].rank() ? unsqueeze(b, operands[1], {vectorAxis}) : operands[1];
  indices =
      b.withShape(indices, updates.shape.pick(outerAxes).inserting(vectorAxis, indexed.size()));

  Tensors positions;
  int64_t nextWindow = 0;
  Integers axes = iota(0, data.rank()).map([&](int64_t axis) {
    // The axis of the updates that runs along it, if one does.
    std::optional<int64_t> own;
    if (batched.contains(axis))
      own = outerAxes.inserting(vectorAxis, -1)[batchedInIndices[batched.indexOf(axis)]];
    else if (!inserted.contains(axis))
      own = windowAxes[nextWindow++];
    Dim size = data.shape[axis], extent = own ? updates.shape[*own] : 1;
    if (own && !indexed.contains(axis)) {
      b.check(lessEqual(extent, size), "a window of {} does not fit in {}", {extent, size});
      return *own;
    }
    List<Access> starts;
    if (indexed.contains(axis))
      starts.push_back(along(b, take(b, indices, vectorAxis, indexed.indexOf(axis)), outerAxes));
    positions.push_back(generate(b, Element::I64, updates.shape, starts, [&](const Point &p) {
      Scalar start = b.index(starts.empty() ? 0 : p[0]);
      return select(isWithin(start, size - extent + 1),
                    own && extent != 1 ? start + p.indices[*own] : start, -1);
    }));
    return routine::byPosition;
  });
  return scatter(b, data, updates, positions, axes, [&](const Scalar &old, const Scalar &update) {
    return foreign.apply({old, update});
  });
}

// A plain comparison puts NaN nowhere, and sorting by it would lose items. So a NaN goes last
// unless the body says otherwise, as one does that compares bits.
Scalar isBefore(ForeignOperation &foreign, const Scalars &x, const Scalars &y) {
  Scalar said = foreign.apply(interleave(x, y));
  if (foreign.body()
          .walk([](arith::BitcastOp) { return WalkResult::interrupt(); })
          .wasInterrupted())
    return said;
  for (auto [first, second] : llvm::zip_equal(x, y))
    if (!first.isLiteral() && isFloat(first.type())) {
      Scalar isUndecided =
          (isNan(first) | isNan(second)) & (said == foreign.apply(interleave(y, x)));
      return select(isUndecided, !isNan(first), said);
    }
  return said;
}

} // namespace

bool convertStablehlo(Operation *op) {
  StringRef name = op->getName().getStringRef();
  if (name == "stablehlo.while") {
    convertWhile(op);
  } else if (name == "stablehlo.case") {
    convertCase(op);
  } else if (name == "stablehlo.scatter") {
    ForeignOperation foreign(op);
    foreign.replaceWith({convertScatter(foreign)});
  } else if (name == "stablehlo.sort") {
    ForeignOperation foreign(op);
    foreign.replaceWith(sortOperands(
        foreign, [&](const Scalars &x, const Scalars &y) { return isBefore(foreign, x, y); }));
  } else {
    return false;
  }
  return true;
}

} // namespace mlc::importer
