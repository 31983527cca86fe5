#include "frontend/builder/dim_values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using arith::CmpIPredicate;

namespace mlc::importer {
namespace {

// No tensor that fits an address space is longer.
constexpr int64_t kMaxSize = int64_t{1} << 47;

// Both must be visible from one place, which orders them.
bool isDefinedBefore(Value a, Value b) {
  if (a.getParentBlock() != b.getParentBlock())
    return a.getParentRegion()->isProperAncestor(b.getParentRegion());
  Operation *first = a.getDefiningOp();
  Operation *second = b.getDefiningOp();
  if (!first || !second || first == second)
    return second && !first;
  // isBeforeInBlock would number the whole block again after each insertion. Walking back from
  // both, the later meets the earlier, or the earlier meets the block's start.
  for (Operation *x = first, *y = second;; x = x->getPrevNode(), y = y->getPrevNode()) {
    if (!x || y == first)
      return true;
    if (!y || x == second)
      return false;
  }
}

std::optional<Dim> compare(CmpIPredicate predicate, Dim a, Dim b) {
  switch (predicate) {
  case CmpIPredicate::eq:
    return equal(a, b);
  case CmpIPredicate::ne:
    return negation(equal(a, b));
  case CmpIPredicate::slt:
    return less(a, b);
  case CmpIPredicate::sle:
    return lessEqual(a, b);
  case CmpIPredicate::sgt:
    return less(b, a);
  case CmpIPredicate::sge:
    return lessEqual(b, a);
  default:
    return std::nullopt;
  }
}

} // namespace

DimValues::DimValues(Block *entry) : entry(entry) {}

template <typename Op, typename... Arguments>
Value DimValues::emit(Arguments... arguments) {
  Value latest;
  auto consider = [&]<typename T>(T argument) {
    if constexpr (std::is_same_v<T, Value>)
      if (!latest || isDefinedBefore(latest, argument))
        latest = argument;
  };
  (consider(arguments), ...);
  OpBuilder builder = OpBuilder::atBlockBegin(entry);
  if (latest)
    builder.setInsertionPointAfterValue(latest);
  return Op::create(builder, builder.getUnknownLoc(), arguments...);
}

Value DimValues::valueOf(Dim dim) {
  Value &value = values[dim.order()];
  if (value)
    return value;
  if (dim.isConstant())
    value = emit<arith::ConstantIndexOp>(dim.constant());
  else
    value = asAtom(dim) ? compute(*asAtom(dim)) : compute(*dim.polynomial());
  dims[value] = dim;
  return value;
}

Value DimValues::truthOf(Dim condition) {
  Value value = valueOf(condition);
  if (auto cast = value.getDefiningOp<arith::IndexCastUIOp>())
    return cast.getIn();
  return emit<arith::CmpIOp>(CmpIPredicate::ne, value, valueOf(0));
}

Value DimValues::compute(const Polynomial &polynomial) {
  Value sum;
  for (const auto &[atoms, coefficient] : llvm::reverse(polynomial.terms)) {
    Value term;
    if (polynomial.terms.size() > 1) {
      term = valueOf(table.get({{atoms, coefficient}}));
    } else if (coefficient != 1) {
      term = emit<arith::MulIOp>(valueOf(table.get({{atoms, 1}})), valueOf(coefficient));
    } else {
      Value others = valueOf(table.get({{{atoms.begin(), atoms.end() - 1}, 1}}));
      term = emit<arith::MulIOp>(others, valueOf(table.get({{{atoms.back()}, 1}})));
    }
    sum = sum ? emit<arith::AddIOp>(sum, term) : term;
  }
  return sum;
}

Value DimValues::compute(const Atom &atom) {
  const Shape &operands = atom.operands;
  List<Value> in = operands.map([&](Dim operand) { return valueOf(operand); });
  auto comparison = [&](CmpIPredicate predicate) {
    return emit<arith::IndexCastUIOp>(in[0].getType(),
                                      emit<arith::CmpIOp>(predicate, in[0], in[1]));
  };
  switch (atom.kind) {
  case Atom::Kind::FloorDiv: {
    Value divisor = valueOf(max(operands[1], 1));
    return operands[0].range().low >= 0 ? emit<arith::DivSIOp>(in[0], divisor)
                                        : emit<arith::FloorDivSIOp>(in[0], divisor);
  }
  case Atom::Kind::Min:
    return emit<arith::MinSIOp>(in[0], in[1]);
  case Atom::Kind::Max:
    return emit<arith::MaxSIOp>(in[0], in[1]);
  case Atom::Kind::LessEqual:
    return comparison(CmpIPredicate::sle);
  case Atom::Kind::Equal:
    return comparison(CmpIPredicate::eq);
  case Atom::Kind::Select:
    return emit<arith::SelectOp>(truthOf(operands[0]), in[1], in[2]);
  case Atom::Kind::Broadcast: {
    Value result = in[0];
    for (Value next : in.from(1))
      result = emit<arith::SelectOp>(emit<arith::CmpIOp>(CmpIPredicate::eq, next, valueOf(1)),
                                     result, next);
    return result;
  }
  case Atom::Kind::Value:
    break;
  }
  llvm_unreachable("an unknown gets its value when it is introduced");
}

Dim DimValues::introduce(Value index, Interval range, std::string name) {
  Dim dim = table.unknown(range, std::move(name));
  values[dim.order()] = index;
  dims[index] = dim;
  return dim;
}

Dim DimValues::size(Value value, std::string name) {
  return introduce(value, {0, kMaxSize}, std::move(name));
}

Dim DimValues::dimOf(Value value) {
  if (auto known = dims.find(value); known != dims.end())
    return known->second;
  bool isBool = value.getType().isInteger(1);
  APInt number;
  if (matchPattern(value, m_ConstantInt(&number)))
    return isBool ? static_cast<int64_t>(number.getBoolValue()) : number.getSExtValue();
  std::optional<Dim> dim = value.getDefiningOp() ? follow(value.getDefiningOp()) : std::nullopt;
  if (!dim) {
    Type index = IndexType::get(value.getContext());
    if (isBool)
      dim = introduce(emit<arith::IndexCastUIOp>(index, value), {0, 1}, "?");
    else
      dim = introduce(value.getType() == index ? value : emit<arith::IndexCastOp>(index, value), {},
                      "?");
  }
  dims[value] = *dim;
  return *dim;
}

std::optional<Dim> DimValues::follow(Operation *op) {
  // Narrower arithmetic wraps at sizes that really occur.
  auto isFollowed = [](Type type) {
    return type.isIndex() || type.isInteger(1) || type.isInteger(32) || type.isInteger(64);
  };
  if (op->getNumOperands() == 0 || !llvm::all_of(op->getOperandTypes(), isFollowed) ||
      !llvm::all_of(op->getResultTypes(), isFollowed))
    return std::nullopt;
  auto in = [&](unsigned i) { return dimOf(op->getOperand(i)); };
  using Result = std::optional<Dim>;
  if (op->getOperand(0).getType().isInteger(1))
    return llvm::TypeSwitch<Operation *, Result>(op)
        .Case([&](arith::SelectOp) { return select(in(0), in(1), in(2)); })
        .Case([&](arith::AndIOp) { return both(in(0), in(1)); })
        .Case([&](arith::OrIOp) { return either(in(0), in(1)); })
        .Case([&](arith::XOrIOp) { return select(in(1), negation(in(0)), in(0)); })
        .Case<arith::ExtUIOp, arith::IndexCastUIOp>([&](auto) { return in(0); })
        .Default(std::nullopt);
  // A 32-bit value is taken for the size that it was cast from, but not for arbitrary data.
  if (op->getResult(0).getType().isInteger(32) &&
      llvm::any_of(op->getOperands(), [&](Value operand) {
        return dimOf(operand).range().low < std::numeric_limits<int32_t>::min();
      }))
    return std::nullopt;
  return llvm::TypeSwitch<Operation *, Result>(op)
      .Case([&](arith::AddIOp) { return in(0) + in(1); })
      .Case([&](arith::SubIOp) { return in(0) - in(1); })
      .Case([&](arith::MulIOp) { return in(0) * in(1); })
      .Case([&](arith::MinSIOp) { return min(in(0), in(1)); })
      .Case([&](arith::MaxSIOp) { return max(in(0), in(1)); })
      .Case([&](arith::CmpIOp cmp) { return compare(cmp.getPredicate(), in(0), in(1)); })
      .Case<arith::IndexCastOp, arith::ExtSIOp, arith::TruncIOp>([&](auto) { return in(0); })
      .Case<arith::DivSIOp, arith::RemSIOp>([&](auto) -> Result {
        if (in(0).range().low < 0 || in(1).range().low < 0)
          return std::nullopt;
        Dim quotient = floorDiv(in(0), in(1));
        return isa<arith::DivSIOp>(op) ? quotient : in(0) - quotient * in(1);
      })
      .Default(std::nullopt);
}

} // namespace mlc::importer
