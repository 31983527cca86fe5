#include "frontend/builder/builder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Matchers.h"
#include "routines/routines.h"
#include "runtime/abi.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace mlc::importer {
namespace {

// The longest list of sizes, axes or split points that an operator reads one by one.
constexpr int64_t kMaxListLength = 1 << 16;

std::string pastElementLimit(const std::string &shape) {
  return "the shape " + shape + " is past the limit of 2^40 elements";
}

// Replaces each "{}" with what `show` makes of the next number.
std::string fillIn(const Twine &message, const Shape &numbers,
                   function_ref<std::string(Dim)> show) {
  std::string text, pattern = message.str();
  StringRef rest = pattern;
  for (Dim number : numbers) {
    auto [before, after] = rest.split("{}");
    text += before.str() + show(number);
    rest = after;
  }
  return text + rest.str();
}

// A body may become a kernel, which can report a failure but no numbers.
bool isInBody(Block *block) {
  Operation *parent = block->getParentOp();
  return isa<linalg::LinalgOp>(parent) || parent->getParentOfType<linalg::LinalgOp>();
}

} // namespace

std::string describe(const Shape &shape) {
  return "[" + llvm::join(shape.map([](Dim dim) { return dim.str(); }), ", ") + "]";
}

std::string placeholders(const Shape &shape) {
  return "[" + llvm::join(std::vector<StringRef>(shape.size(), "{}"), ", ") + "]";
}

bool isSmall(const Shape &shape) {
  uint64_t count = 1;
  for (Dim dim : shape) {
    if (!dim.isConstant())
      return false;
    count = llvm::SaturatingMultiply<uint64_t>(count, dim.constant());
  }
  return count <= kMaxKnownElements;
}

int64_t checkedAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    mismatch("axis " + Twine(axis) + " is out of range for rank " + Twine(rank));
  return axis < 0 ? axis + rank : axis;
}

Integers checkedAxes(const Integers &axes, int64_t rank) {
  Integers result;
  for (int64_t axis : axes) {
    if (result.contains(checkedAxis(axis, rank)))
      mismatch("axis " + Twine(axis) + " is given twice");
    result.push_back(checkedAxis(axis, rank));
  }
  return result;
}

void expectRank(const Tensor &tensor, int64_t rank, StringRef what) {
  if (tensor.rank() != rank)
    mismatch(what + " must have rank " + Twine(rank) + ", but its shape is " +
             describe(tensor.shape));
}

void loadBuilderDialects(MLIRContext &context) {
  context.loadDialect<arith::ArithDialect, cf::ControlFlowDialect, linalg::LinalgDialect,
                      math::MathDialect, routine::RoutineDialect, scf::SCFDialect,
                      tensor::TensorDialect>();
}

Builder::Builder(Block *entry)
    : ir(OpBuilder::atBlockEnd(entry)), loc(ir.getUnknownLoc()), dims(entry) {}

Builder::Inside::Inside(Builder &builder, Block *block)
    : builder(builder), guard(builder.ir), factCount(builder.factOrder.size()) {
  builder.ir.setInsertionPointToEnd(block);
}

Builder::Inside::~Inside() {
  for (; builder.factOrder.size() > factCount; builder.factOrder.pop_back())
    builder.facts.erase(builder.factOrder.back());
}

RankedTensorType Builder::typeOf(Element type, const Shape &shape) {
  uint64_t count = 1;
  for (Dim dim : shape) {
    if (dim.isConstant() && dim.constant() < 0)
      mismatch("the shape " + describe(shape) + " has a negative size");
    if (dim.isConstant() && dim != 0)
      count = llvm::SaturatingMultiply<uint64_t>(count, dim.constant());
  }
  if (count > kMaxElements)
    refuse(pastElementLimit(describe(shape)));
  return RankedTensorType::get(
      shape.map([](Dim dim) { return dim.isConstant() ? dim.constant() : ShapedType::kDynamic; }),
      typeOf(type));
}

RankedTensorType Builder::typeOf(Element type, const Sizes &sizes) {
  Shape shape = sizes.map([](std::optional<Dim> size) { return size.value_or(1); });
  RankedTensorType known = typeOf(type, shape);
  SmallVector<int64_t> extents(known.getShape());
  for (auto [extent, size] : llvm::zip(extents, sizes))
    if (!size)
      extent = ShapedType::kDynamic;
  return known.clone(extents);
}

SmallVector<OpFoldResult> Builder::mixed(const Shape &list) {
  return llvm::map_to_vector(list, [&](Dim dim) -> OpFoldResult {
    if (dim.isConstant())
      return ir.getIndexAttr(dim.constant());
    return dims.valueOf(dim);
  });
}

// The compiler reads the numbers from a cast of the condition: see compiler/support/assertions.h.
void Builder::emitAssertion(Value condition, const Twine &message, const Shape &numbers) {
  SmallVector<Value> operands = {condition};
  std::string text = fillIn(message, numbers, [&](Dim number) {
    if (number.isConstant() || isInBody(ir.getInsertionBlock()))
      return number.str();
    operands.push_back(dims.valueOf(number));
    const Atom *atom = asAtom(number);
    bool isNamed = atom && atom->kind == Atom::Kind::Value && atom->name != "?";
    return (isNamed ? atom->name + "=" : "") + char{MLC_NUMBER_MARK};
  });
  if (operands.size() > 1) {
    auto cast = UnrealizedConversionCastOp::create(ir, loc, condition.getType(), operands);
    cast->setAttr("mlc.numbers", ir.getUnitAttr());
    condition = cast.getResult(0);
  }
  cf::AssertOp::create(ir, loc, condition, text);
}

void Builder::check(Dim condition, const Twine &message, const Shape &numbers) {
  if (condition == 0)
    mismatch(fillIn(message, numbers, std::mem_fn(&Dim::str)));
  if (resolve(condition) == 1)
    return;
  emitAssertion(dims.truthOf(condition), message, numbers);
  if (facts.try_emplace(condition.order(), 1).second)
    factOrder.push_back(condition.order());
}

void Builder::checkAtRunTime(const Scalar &condition, const Twine &message) {
  if (condition.constant() != 1.0)
    cf::AssertOp::create(ir, loc, condition.value(), message.str());
}

Dim Builder::resolve(Dim dim) const {
  for (auto fact = facts.find(dim.order()); fact != facts.end(); fact = facts.find(dim.order()))
    dim = fact->second;
  return dim;
}

Dim Builder::unify(Dim a, Dim b) {
  a = resolve(a);
  b = resolve(b);
  if (a == b)
    return a;
  check(equal(a, b), "sizes disagree: {} and {}", {a, b});
  if (b.order() < a.order())
    std::swap(a, b);
  if (facts.try_emplace(b.order(), a).second)
    factOrder.push_back(b.order());
  return a;
}

Dim Builder::checkedSize(Dim dim) {
  check(lessEqual(0, dim), "the size {} is negative", {dim});
  checkSummand(dim, "a size");
  return max(dim, 0);
}

void Builder::checkSummand(Dim number, const Twine &what) {
  constexpr int64_t kLargest = int64_t{1} << 60;
  if (number.isConstant() || number.isFromData())
    check(both(lessEqual(-kLargest, number), lessEqual(number, kLargest)),
          what + " is out of range: {}", {number});
}

void Builder::checkElementCount(const Shape &shape) {
  Shape sizes = shape;
  std::ranges::sort(sizes, {}, &Dim::order);
  // The sizes of tensors that exist are safe beside small constants, and cost no check.
  constexpr int64_t kAmpleRoom = 1 << 16;
  bool isFromData = llvm::any_of(sizes, std::mem_fn(&Dim::isFromData));
  Dim room = kMaxElements;
  for (Dim size : sizes) {
    if (!size.isConstant() && !isFromData && room.range().low >= kAmpleRoom)
      return;
    check(lessEqual(size, room), pastElementLimit(placeholders(shape)), shape);
    room = floorDiv(room, size);
  }
}

Scalar Builder::checkedIndex(const Scalar &given, Dim size) {
  Scalar position = index(given);
  position = select(position < 0, position + size, position);
  Scalar valid = isWithin(position, size);
  if (!size.isConstant() && isInBody(ir.getInsertionBlock()))
    checkAtRunTime(valid, "an index is out of range");
  else if (valid.constant() != 1.0)
    emitAssertion(valid.value(), "an index is out of range for size {}", {size});
  // A read has no side effect, so a pass may move it above the check.
  return select(valid, position, 0);
}

Value Builder::castTo(Value value, Type type) {
  return value.getType() == type ? value : tensor::CastOp::create(ir, loc, type, value);
}

Tensor Builder::assume(Value value, Element type, const Shape &shape) {
  return {castTo(value, typeOf(type, shape)), type, shape};
}

Tensor Builder::withShape(const Tensor &tensor, const Shape &shape) {
  if (tensor.rank() != shape.size() || llvm::any_of(iota(0, shape.size()), [&](int64_t i) {
        return equal(tensor.shape[i], shape[i]) == 0;
      }))
    mismatch("an input has the shape " + describe(tensor.shape) + " where " + describe(shape) +
             " is needed");
  Tensor result = tensor;
  for (int64_t i = 0; i < shape.size(); ++i)
    result.shape[i] = unify(tensor.shape[i], shape[i]);
  if (result.shape != tensor.shape)
    result.value = castTo(tensor.value, typeOf(tensor.type, result.shape));
  return result;
}

Dim Builder::measure(Value tensor, int64_t axis, std::string name) {
  auto type = cast<ShapedType>(tensor.getType());
  if (!type.isDynamicDim(axis))
    return type.getDimSize(axis);
  return dims.size(tensor::DimOp::create(ir, loc, tensor, dims.valueOf(axis)), std::move(name));
}

Tensor Builder::empty(Element type, const Shape &shape) {
  Type element = typeOf(type, shape).getElementType();
  checkElementCount(shape);
  return {tensor::EmptyOp::create(ir, loc, mixed(shape), element), type, shape};
}

Tensor Builder::filled(Element type, const Shape &shape, const Scalar &value) {
  Tensor result = empty(type, shape);
  result.value =
      linalg::FillOp::create(ir, loc, scalar(type, value).value(), result.value).getResult(0);
  return result;
}

Tensor Builder::fromElements(Element type, const Shape &shape, const Scalars &given) {
  RankedTensorType tensorType = typeOf(type, shape);
  bool isSymbolic = type == Element::I64 || type == Element::I32 || type == Element::Bool;
  SmallVector<Attribute> constants;
  SmallVector<Value> values;
  Scalars elements = given.map([&](const Scalar &number) {
    Scalar element = scalar(type, number);
    if (isSymbolic && !element.constant())
      element = scalar(type, dims.dimOf(element.value()));
    if (Attribute constant; matchPattern(element.value(), m_Constant(&constant)) &&
                            isa<IntegerAttr, FloatAttr>(constant))
      constants.push_back(constant);
    values.push_back(element.value());
    return element;
  });
  Tensor result{{}, type, shape};
  if (constants.size() == values.size())
    result.value =
        arith::ConstantOp::create(ir, loc, DenseElementsAttr::get(tensorType, constants));
  else
    result.value = tensor::FromElementsOp::create(ir, loc, tensorType, values);
  if (isSmall(shape))
    result.elements = std::move(elements);
  return result;
}

Scalar Builder::extract(const Tensor &tensor, const Scalars &indices) {
  expectRank(tensor, indices.size(), "an input");
  SmallVector<Value> values;
  std::optional<int64_t> offset = tensor.isKnown() ? std::optional<int64_t>(0) : std::nullopt;
  for (int64_t i = 0; i < indices.size(); ++i) {
    values.push_back(index(indices[i]).value());
    std::optional<int64_t> position = getConstantIntValue(values.back());
    int64_t size = tensor.shape[i].constant();
    if (offset && position && *position >= 0 && *position < size)
      offset = *offset * size + *position;
    else
      offset.reset();
  }
  Scalar element =
      offset && tensor.elements
          ? (*tensor.elements)[*offset]
          : Scalar(*this, tensor::ExtractOp::create(ir, loc, tensor.value, values), tensor.type);
  return element.to(widened(tensor.type));
}

Tensor Builder::insert(const Scalar &element, const Tensor &tensor, const Scalars &indices) {
  expectRank(tensor, indices.size(), "an input");
  List<Value> values = indices.map([&](const Scalar &i) { return index(i).value(); });
  return {tensor::InsertOp::create(ir, loc, scalar(tensor.type, element).value(), tensor.value,
                                   ValueRange(values)),
          tensor.type, tensor.shape};
}

Scalar Builder::only(const Tensor &tensor) {
  return extract(withShape(tensor, Shape(tensor.rank(), 1)), Scalars(tensor.rank(), 0));
}

Scalars Builder::elementsOf(const Tensor &tensor) {
  if (tensor.rank() != 1)
    return {only(tensor)};
  int64_t count = constant(tensor.shape[0], "the length of one of its inputs");
  if (count > kMaxListLength)
    refuse("a list of " + Twine(count) + " entries is past the limit of " + Twine(kMaxListLength));
  return iota(0, count).map([&](int64_t i) { return extract(tensor, {i}); });
}

Dim Builder::dimOf(const Scalar &integer) { return resolve(dims.dimOf(index(integer).value())); }

Shape Builder::dimsOf(const Tensor &tensor) {
  return elementsOf(tensor).map([&](const Scalar &element) { return dimOf(element); });
}

int64_t Builder::constant(Dim dim, const Twine &what) {
  dim = resolve(dim);
  if (!dim.isConstant())
    throw ImportError(ImportError::Kind::NotConstant, what + " must be known before a call",
                      dims.valueOf(dim));
  return dim.constant();
}

Integers Builder::constants(const Tensor &tensor, const Twine &what) {
  return dimsOf(tensor).map([&](Dim dim) { return constant(dim, what); });
}

void Builder::discard(Operation *op) {
  op->dropAllReferences();
  op->remove();
  discarded.emplace_back(op);
}

} // namespace mlc::importer
