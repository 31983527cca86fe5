#include "compiler/emit/builder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;

namespace mlc {

template <typename Op>
static Index binary(KernelBuilder &b, const Index &lhs, const Index &rhs) {
  Value left = b.i64(lhs), right = b.i64(rhs);
  return {b, b.shared<Op>(b.getI64Type(), left, right)};
}

// LLVM's strength reduction would see through a quotient or a minimum, and compute it again inside
// the innermost loop. It does not see through a freeze.
static Index opaque(KernelBuilder &b, const Index &index) {
  return {b, b.shared<LLVM::FreezeOp>(b.getI64Type(), b.i64(index))};
}

template <typename Op>
static Index nonlinear(KernelBuilder &b, const Index &lhs, const Index &rhs) {
  return opaque(b, binary<Op>(b, lhs, rhs));
}

Index::Index(int64_t constant) : offset(constant) {
  if (ShapedType::isDynamic(constant))
    llvm::report_fatal_error("an open size was taken for a number");
}

int64_t Index::constant() const {
  if (!isConstant())
    llvm::report_fatal_error("a size that is known only at run time was taken for a constant");
  return offset;
}

Index::Index(KernelBuilder &builder, Value value) : builder(&builder), value(value), scale(1) {}

Index operator+(const Index &a, const Index &b) {
  Index sum = a.isConstant() ? b : a;
  if (a.value && a.value == b.value) {
    sum.scale += b.scale;
  } else if (a.value && b.value) {
    int64_t common = std::gcd(a.scale, b.scale);
    sum = binary<arith::AddIOp>(*a.builder, Index(*a.builder, a.value) * (a.scale / common),
                                Index(*a.builder, b.value) * (b.scale / common));
    sum.scale = common;
  }
  sum.offset = a.offset + b.offset;
  return sum.scale ? sum : Index(sum.offset);
}

Index operator*(const Index &a, const Index &b) {
  if (a.value && b.value) {
    // Scales stay outside the product, so that equal products compare equal.
    auto [left, leftScale] =
        a.offset ? std::pair(a, int64_t{1}) : std::pair(Index(*a.builder, a.value), a.scale);
    auto [right, rightScale] =
        b.offset ? std::pair(b, int64_t{1}) : std::pair(Index(*a.builder, b.value), b.scale);
    return binary<arith::MulIOp>(*a.builder, left, right) * (leftScale * rightScale);
  }
  Index result = a.isConstant() ? b : a;
  int64_t factor = a.isConstant() ? a.offset : b.offset;
  result.scale *= factor;
  result.offset *= factor;
  return factor ? result : Index(0);
}

Index operator/(const Index &a, const Index &b) {
  if (a.is(0) || b.is(0))
    return a;
  if (b.isConstant() && a.scale % b.offset == 0) {
    Index result = a;
    result.scale /= b.offset;
    result.offset = llvm::divideFloorSigned(a.offset, b.offset);
    return result;
  }
  return nonlinear<arith::DivUIOp>(*(a.builder ? a.builder : b.builder), a, max(b, 1));
}

Index min(const Index &a, const Index &b) {
  if (a.value == b.value && a.scale == b.scale)
    return a.offset < b.offset ? a : b;
  return nonlinear<arith::MinSIOp>(*(a.builder ? a.builder : b.builder), a, b);
}

Index max(const Index &a, const Index &b) {
  if (a.value == b.value && a.scale == b.scale)
    return a.offset > b.offset ? a : b;
  return nonlinear<arith::MaxSIOp>(*(a.builder ? a.builder : b.builder), a, b);
}

SmallVector<Index> delinearize(Index position, ArrayRef<Index> sizes) {
  SmallVector<Index> coordinates(sizes.size());
  size_t first =
      llvm::find_if(sizes, [](const Index &size) { return !size.is(1); }) - sizes.begin();
  for (size_t i = sizes.size(); i-- > first;) {
    coordinates[i] = i == first ? position : position % sizes[i];
    if (i != first)
      position = position / sizes[i];
  }
  return coordinates;
}

Index product(ArrayRef<Index> sizes) {
  Index result = 1;
  for (const Index &size : llvm::reverse(sizes))
    result = size * result;
  return result;
}

SmallVector<Index> rowMajorStrides(ArrayRef<Index> sizes, const Index &elementBytes) {
  SmallVector<Index> strides(sizes.size(), elementBytes);
  for (size_t axis = sizes.size(); axis-- > 1;)
    strides[axis - 1] = sizes[axis] * strides[axis];
  return strides;
}

// Builds at the start of a block, and forgets the block's values afterwards.
class KernelBuilder::Scope {
public:
  Scope(KernelBuilder &builder, Block *block)
      : builder(builder), guard(builder), outerValues(builder.knownOrder.size()) {
    block->clear();
    builder.setInsertionPointToStart(block);
  }
  ~Scope() {
    while (builder.knownOrder.size() > outerValues)
      builder.known.erase(builder.knownOrder.pop_back_val());
  }

private:
  KernelBuilder &builder;
  InsertionGuard guard;
  size_t outerValues;
};

Value KernelBuilder::remember(const Key &key, function_ref<Value()> build) {
  if (Value found = known.lookup(key))
    return found;
  Value built = build();
  knownOrder.push_back(key);
  return known[key] = built;
}

Value KernelBuilder::shared(OperationName name, Type type, ValueRange operands) {
  const void *first = operands.front().getAsOpaquePointer();
  const void *second = operands.back().getAsOpaquePointer();
  if (name.hasTrait<OpTrait::IsCommutative>() && second < first)
    std::swap(first, second);
  return remember({name.getAsOpaquePointer(), type.getAsOpaquePointer(), first, second}, [&] {
    return OpBuilder::create(OperationState(getLoc(), name, operands, type))->getResult(0);
  });
}

Value KernelBuilder::constant(TypedAttr value) {
  return remember({value.getAsOpaquePointer(), nullptr, nullptr, nullptr},
                  [&] { return arith::ConstantOp::create(*this, value); });
}

Value KernelBuilder::number(Type type, double value) {
  Type element = getElementTypeOrSelf(type);
  TypedAttr scalar = isa<FloatType>(element)
                         ? TypedAttr(getFloatAttr(element, value))
                         : TypedAttr(getIntegerAttr(element, static_cast<int64_t>(value)));
  if (auto vector = dyn_cast<VectorType>(type))
    return constant(DenseElementsAttr::get(vector, scalar));
  return constant(scalar);
}

Value KernelBuilder::splat(Value value, int lanes) {
  if (lanes == 1 || isa<VectorType>(value.getType()))
    return value;
  auto type = VectorType::get(lanes, value.getType());
  if (auto scalar = value.getDefiningOp<arith::ConstantOp>())
    return constant(DenseElementsAttr::get(type, scalar.getValue()));
  return shared<vector::BroadcastOp>(type, value);
}

Index KernelBuilder::toIndex(Value value) {
  // A model may compute the least i64, which as a constant would stand for an open size.
  if (std::optional<int64_t> constant = getConstantIntValue(value);
      constant && ShapedType::isStatic(*constant))
    return *constant;
  if (value.getType().isIndex())
    return {*this, shared<arith::IndexCastOp>(getI64Type(), value)};
  return {*this,
          value.getType().isInteger(64) ? value : shared<arith::ExtSIOp>(getI64Type(), value)};
}

Value KernelBuilder::i64(const Index &index) {
  auto literal = [&](int64_t value) { return constant(getI64IntegerAttr(value)); };
  if (index.isConstant())
    return literal(index.offset);
  Value result = index.value;
  if (index.scale != 1)
    result = shared<arith::MulIOp>(getI64Type(), result, literal(index.scale));
  if (index.offset)
    result = shared<arith::AddIOp>(getI64Type(), result, literal(index.offset));
  return result;
}

Value KernelBuilder::indexValue(const Index &index) {
  if (index.isConstant())
    return constant(getIndexAttr(index.offset));
  return shared<arith::IndexCastOp>(getIndexType(), i64(index));
}

Value KernelBuilder::less(const Index &a, const Index &b) {
  if (a.value == b.value && a.scale == b.scale)
    return constant(getBoolAttr(a.offset < b.offset));
  Value left = i64(a), right = i64(b);
  return arith::CmpIOp::create(*this, arith::CmpIPredicate::slt, left, right);
}

Value KernelBuilder::both(Value x, Value y) { return createOrFold<arith::AndIOp>(x, y); }

Value KernelBuilder::either(Value x, Value y) { return createOrFold<arith::OrIOp>(x, y); }

Value KernelBuilder::negate(Value condition) {
  return createOrFold<arith::XOrIOp>(condition, number(condition.getType(), 1));
}

Value KernelBuilder::any(Value vector) {
  return vector::ReductionOp::create(*this, vector::CombiningKind::OR, vector);
}

// Opaque, so that arithmetic on it does not become a branch.
Index KernelBuilder::countIf(Value condition) {
  return opaque(*this, {*this, arith::ExtUIOp::create(*this, getI64Type(), condition)});
}

Index KernelBuilder::select(Value condition, const Index &a, const Index &b) {
  if (std::optional<int64_t> decided = getConstantIntValue(condition))
    return *decided ? a : b;
  if (a == b)
    return a;
  Value left = i64(a), right = i64(b);
  return opaque(*this, {*this, arith::SelectOp::create(*this, condition, left, right)});
}

Address KernelBuilder::advance(Address address, const Index &bytes) {
  if (!bytes.isConstant()) {
    Value base = address.pointer, distance = i64(bytes - bytes.offset);
    address.pointer =
        remember({base.getAsOpaquePointer(), distance.getAsOpaquePointer(), nullptr, nullptr}, [&] {
          return LLVM::GEPOp::create(*this, base.getType(), getI8Type(), base, distance);
        });
  }
  return {address.pointer, address.displacement + bytes.offset};
}

Value KernelBuilder::pointer(Address address) {
  if (!address.displacement)
    return address.pointer;
  // A constant operand of llvm.getelementptr has 29 bits.
  LLVM::GEPArg distance = llvm::isInt<LLVM::kGEPConstantBitWidth>(address.displacement)
                              ? LLVM::GEPArg(static_cast<int32_t>(address.displacement))
                              : LLVM::GEPArg(i64(address.displacement));
  return LLVM::GEPOp::create(*this, address.pointer.getType(), getI8Type(), address.pointer,
                             distance);
}

void KernelBuilder::loop(const Range &range, function_ref<void(Index)> body) {
  loop(range, {}, [&](const Index &i, ValueRange) {
    body(i);
    return Values();
  });
}

KernelBuilder::Values KernelBuilder::loop(const Range &range, ValueRange carried,
                                          function_ref<Values(Index, ValueRange)> body) {
  if (range.begin.value == range.end.value && range.begin.scale == range.end.scale) {
    int64_t trips = range.end.offset - range.begin.offset;
    if (trips <= 1)
      return trips == 1 ? body(range.begin, carried) : Values(carried);
  }
  Value begin = i64(range.begin), end = i64(range.end), distance = i64(1);
  auto op = scf::ForOp::create(*this, begin, end, distance, carried);
  Scope scope(*this, op.getBody());
  scf::YieldOp::create(*this, body({*this, op.getInductionVar()}, op.getRegionIterArgs()));
  return op.getResults();
}

KernelBuilder::Values KernelBuilder::loopWhile(ValueRange carried,
                                               function_ref<Value(ValueRange)> goesOn,
                                               function_ref<Values(ValueRange)> body) {
  auto op = scf::WhileOp::create(*this, carried.getTypes(), carried, nullptr, nullptr);
  {
    Scope scope(*this, op.getBeforeBody());
    scf::ConditionOp::create(*this, goesOn(op.getBeforeArguments()), op.getBeforeArguments());
  }
  Scope scope(*this, op.getAfterBody());
  scf::YieldOp::create(*this, body(op.getAfterArguments()));
  return op.getResults();
}

void KernelBuilder::forEachVector(const Index &count, int lanes,
                                  function_ref<void(const Index &, const Lanes &)> body) {
  loop({0, count / lanes}, [&](const Index &vector) { body(vector * lanes, Lanes::all(lanes)); });
  Index rest = count % lanes;
  when(less(0, rest), [&] { body(count - rest, {lanes, rest}); });
}

KernelBuilder::Values KernelBuilder::choose(Value condition, TypeRange results,
                                            function_ref<Values()> then,
                                            function_ref<Values()> otherwise) {
  if (std::optional<int64_t> decided = getConstantIntValue(condition))
    return *decided ? then() : otherwise();
  auto op = scf::IfOp::create(*this, results, condition, /*withElseRegion=*/true);
  for (auto [block, build] : {std::pair(op.thenBlock(), then), {op.elseBlock(), otherwise}}) {
    Scope scope(*this, block);
    scf::YieldOp::create(*this, build());
  }
  return op.getResults();
}

void KernelBuilder::when(Value condition, function_ref<void()> then,
                         function_ref<void()> otherwise) {
  auto yieldNothing = [](function_ref<void()> build) {
    return [build] {
      if (build)
        build();
      return Values();
    };
  };
  choose(condition, {}, yieldNothing(then), yieldNothing(otherwise));
}

void KernelBuilder::forEachRun(const Range &range, const Index &width,
                               function_ref<void(Index, Range)> body) {
  if (width.is(1))
    return loop(range, [&](const Index &row) { body(row, {0, 1}); });
  loop({range.begin / width, ceilDiv(range.end, width)}, [&](const Index &row) {
    body(row, {max(range.begin - row * width, 0), min(range.end - row * width, width)});
  });
}

void KernelBuilder::call(const std::string &name, ValueRange arguments, Definition define) {
  subroutines.try_emplace(name, getFunctionType(arguments.getTypes(), {}), std::move(define));
  func::CallOp::create(*this, name, TypeRange(), arguments);
}

} // namespace mlc
