// Each routine as plain serial loops, which share nothing with its kernel.
#include "compiler/routines/passes.h"
#include "compiler/support/steps.h"
#include "routines/routines.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace mlc {
namespace {

using Values = SmallVector<Value>;
using Predicate = arith::CmpIPredicate;

class Expander {
public:
  explicit Expander(Operation *op) : b(op->getLoc(), op), body(op->getRegion(0).front()) {}

  // Shell's sort, of positions.
  Value expand(routine::SortOp op) {
    unsigned axis = op.getAxis().getZExtValue();
    Value count = sizeOf(op.getInputs()[0], axis);
    return forEachLine(op.getOutput(), axis, [&](const Values &line, Value result) {
      auto precedes = [&](Value i, Value j) {
        Values x = read(op.getInputs(), with(line, axis, i));
        Values y = read(op.getInputs(), with(line, axis, j));
        return arith::SelectOp::create(b, compare(Predicate::slt, i, j), negate(apply(y, x)[0]),
                                       apply(x, y)[0]);
      };
      Value order = tensor::EmptyOp::create(b, {count}, b.getIndexType());
      order = update(count, order, [&](Value i, Value sofar) { return write(i, sofar, i); });
      auto isUnsorted = [&](ValueRange state) {
        return compare(Predicate::sgt, state[0], index(1));
      };
      order = repeatWhile({count, order}, isUnsorted, [&](ValueRange state) -> Values {
        // An odd gap, of 5/11 of the last.
        Value gap =
            arith::DivUIOp::create(b, arith::MulIOp::create(b, state[0], index(5)), index(11));
        gap = arith::OrIOp::create(b, gap, index(1));
        return {gap, update(count, state[1], [&](Value i, Value sofar) {
                  return insertInOrder(sofar, i, gap, precedes);
                })};
      })[1];
      return update(sizeOf(op.getOutput(), axis), result, [&](Value i, Value sofar) {
        return write(convert(read(order, i)[0], b.getI64Type()), sofar, with(line, axis, i));
      });
    });
  }

  Value expand(routine::ScanOp op) {
    unsigned axis = op.getAxis().getZExtValue();
    Value count = sizeOf(op.getOutput(), axis), last = arith::SubIOp::create(b, count, index(1));
    Values initial = getInitialState(op);
    return forEachLine(op.getOutput(), axis, [&](const Values &line, Value result) {
      Values carried = initial;
      carried.push_back(result);
      auto step = [&](Value i, ValueRange state) {
        Values at = with(line, axis, op.getReverse() ? arith::SubIOp::create(b, last, i) : i);
        Values next = apply(state.drop_back(), read(op.getInputs().drop_front(initial.size()), at));
        next.back() = write(next.back(), state.back(), at);
        return next;
      };
      return repeat(count, carried, step).back();
    });
  }

  Value expand(routine::ScatterOp op) {
    return forEach(
        sizesOf(op.getInputs()[0]), op.getOutput(), [&](const Values &point, Value result) {
          Values elements = read(op.getInputs(), point), at;
          Value isInside = arith::ConstantIntOp::create(b, 1, 1), *position = elements.begin();
          for (auto [axis, source] : llvm::enumerate(op.getAxes())) {
            at.push_back(source == routine::byPosition ? toIndex(*++position) : point[source]);
            isInside = both(isInside, compare(Predicate::ult, at.back(), sizeOf(result, axis)));
          }
          auto branch = scf::IfOp::create(
              b, isInside,
              [&](OpBuilder &, Location) {
                scf::YieldOp::create(b, write(apply(read(result, at), elements[0])[0], result, at));
              },
              [&](OpBuilder &, Location) { scf::YieldOp::create(b, result); });
          return branch.getResult(0);
        });
  }

  Value expand(routine::SuppressOp op) {
    Value no = arith::ConstantIntOp::create(b, 0, 1), width = sizeOf(op.getOutput(), 1);
    Value none = linalg::FillOp::create(b, no, op.getOutput()).getResult(0);
    ValueRange items = op.getInputs().drop_front(2);
    return update(sizeOf(none, 0), none, [&](Value row, Value result) {
      auto consider = [&](Value i, ValueRange state) -> Values {
        Value flags = state[0], kept = state[1], count = state[2];
        Value hasRoom = compare(Predicate::slt, count, op.getInputs()[0]);
        Value isKept = update(count, hasRoom, [&](Value k, Value isClear) {
          Value conflicts = apply(read(items, {row, i}), read(items, {row, read(kept, k)[0]}))[0];
          return both(isClear, negate(conflicts));
        });
        Value added = arith::IndexCastUIOp::create(b, b.getIndexType(), isKept);
        return {write(isKept, flags, {row, i}), write(i, kept, count),
                arith::AddIOp::create(b, count, added)};
      };
      Value entering = arith::MinSIOp::create(b, toIndex(read(op.getInputs()[1], row)[0]), width);
      Value kept = tensor::EmptyOp::create(b, {width}, b.getIndexType());
      return repeat(entering, {result, kept, index(0)}, consider)[0];
    });
  }

  Value expand(routine::ForestOp op) {
    if (op.getRoots().empty())
      return op.getOutput();
    Value keys = op.getInputs()[0], leaves = op.getInputs()[1];
    Value splits = table(op.getSplits()), roots = table(op.getRoots());
    Value targets = table(op.getTargets());
    auto addTree = [&](const Values &point, Value result) {
      Value row = point[0], tree = point[1];
      auto isSplit = [&](ValueRange node) { return compare(Predicate::sge, node[0], index(0)); };
      Value end =
          repeatWhile(toIndex(read(roots, tree)[0]), isSplit, [&](ValueRange node) -> Values {
            Value first = arith::MulIOp::create(b, node[0], index(routine::SplitFields));
            auto field = [&](routine::SplitField which) {
              return toIndex(
                  read(splits, arith::AddIOp::create(b, first, index(which)).getResult())[0]);
            };
            Value key = toIndex(read(keys, {row, field(routine::Column)})[0]);
            return {arith::SelectOp::create(b,
                                            compare(Predicate::sgt, key, field(routine::Threshold)),
                                            field(routine::Right), field(routine::Left))};
          })[0];
      Value leaf = arith::XOrIOp::create(b, end, index(-1));
      return update(sizeOf(leaves, 1), result, [&](Value i, Value sofar) {
        Values at = {row, arith::AddIOp::create(b, toIndex(read(targets, tree)[0]), i)};
        return write(apply(read(sofar, at), read(leaves, {leaf, i}))[0], sofar, at);
      });
    };
    return forEach({sizeOf(keys, 0), sizeOf(roots, 0)}, op.getOutput(), addTree);
  }

private:
  using Step = function_ref<Value(const Values &point, Value tensor)>;

  // Moves entry `i` of `order` down in steps of `gap`, past those that it precedes.
  Value insertInOrder(Value order, Value i, Value gap, function_ref<Value(Value, Value)> precedes) {
    Value item = read(order, i)[0];
    auto below = [&](Value place) -> Value {
      return arith::MaxSIOp::create(b, arith::SubIOp::create(b, place, gap), index(0));
    };
    auto moves = [&](ValueRange state) {
      return both(compare(Predicate::sge, state[0], gap),
                  precedes(item, read(state[1], below(state[0]))[0]));
    };
    Values end = repeatWhile({i, order}, moves, [&](ValueRange state) -> Values {
      Value next = below(state[0]);
      return {next, write(read(state[1], next)[0], state[1], state[0])};
    });
    return write(item, end[1], end[0]);
  }

  Value index(int64_t number) { return arith::ConstantIndexOp::create(b, number); }
  Value convert(Value integer, Type type) { return arith::IndexCastOp::create(b, type, integer); }
  Value toIndex(Value integer) { return convert(integer, b.getIndexType()); }
  Value compare(Predicate predicate, Value x, Value y) {
    return arith::CmpIOp::create(b, predicate, x, y);
  }
  Value both(Value x, Value y) { return arith::AndIOp::create(b, x, y); }
  Value negate(Value x) {
    return arith::XOrIOp::create(b, x, arith::ConstantIntOp::create(b, 1, 1));
  }
  Value table(ArrayRef<int64_t> numbers) {
    return arith::ConstantOp::create(b, b.getI64TensorAttr(numbers));
  }

  Value sizeOf(Value tensor, size_t axis) {
    return b.createOrFold<tensor::DimOp>(tensor, static_cast<int64_t>(axis));
  }
  Values sizesOf(Value tensor) {
    return getValueOrCreateConstantIndexOp(b, b.getLoc(),
                                           tensor::getMixedSizes(b, b.getLoc(), tensor));
  }
  static Values with(Values point, unsigned axis, Value i) {
    point[axis] = i;
    return point;
  }
  Values read(ValueRange tensors, ValueRange at) {
    return llvm::map_to_vector(
        tensors, [&](Value tensor) -> Value { return tensor::ExtractOp::create(b, tensor, at); });
  }
  Value write(Value element, Value tensor, ValueRange at) {
    return tensor::InsertOp::create(b, element, tensor, at);
  }

  // What the routine's body yields for the two lists in a row.
  Values apply(ValueRange first, ValueRange second) {
    IRMapping mapping;
    mapping.map(body.getArguments().take_front(first.size()), first);
    mapping.map(body.getArguments().drop_front(first.size()), second);
    for (Operation &op : body.without_terminator())
      b.clone(op, mapping);
    return llvm::map_to_vector(body.getTerminator()->getOperands(),
                               [&](Value value) { return mapping.lookupOrDefault(value); });
  }

  // The callbacks of scf's builders move `b` itself into their regions.
  Values repeat(Value count, ValueRange initial, function_ref<Values(Value, ValueRange)> step) {
    auto fill = [&](OpBuilder &, Location, Value i, ValueRange state) {
      scf::YieldOp::create(b, step(i, state));
    };
    Value zero = index(0), one = index(1);
    return scf::ForOp::create(b, zero, count, one, initial, fill).getResults();
  }

  Values repeatWhile(ValueRange initial, function_ref<Value(ValueRange)> goesOn,
                     function_ref<Values(ValueRange)> step) {
    auto test = [&](OpBuilder &, Location, ValueRange state) {
      scf::ConditionOp::create(b, goesOn(state), state);
    };
    auto fill = [&](OpBuilder &, Location, ValueRange state) {
      scf::YieldOp::create(b, step(state));
    };
    return scf::WhileOp::create(b, initial.getTypes(), initial, test, fill).getResults();
  }

  Value update(Value count, Value initial, function_ref<Value(Value i, Value sofar)> step) {
    return repeat(count, initial,
                  [&](Value i, ValueRange state) { return Values{step(i, state[0])}; })[0];
  }

  Value forEach(const Values &sizes, Value initial, Step step) {
    auto fill = [&](OpBuilder &, Location, ValueRange point, ValueRange state) {
      return scf::ValueVector{step(point, state[0])};
    };
    return scf::buildLoopNest(b, b.getLoc(), Values(sizes.size(), index(0)), sizes,
                              Values(sizes.size(), index(1)), initial, fill)
        .results[0];
  }

  Value forEachLine(Value tensor, unsigned axis, Step step) {
    return forEach(with(sizesOf(tensor), axis, index(1)), tensor, step);
  }

  ImplicitLocOpBuilder b;
  Block &body;
};

} // namespace

void addRoutineExpansionPasses(OpPassManager &pm) {
  addFunctionStep(pm, "expand-routines", [](func::FuncOp function) {
    function.walk([](Operation *op) {
      llvm::TypeSwitch<Operation *>(op)
          .Case<routine::SortOp, routine::ScanOp, routine::ScatterOp, routine::SuppressOp,
                routine::ForestOp>([](auto routine) {
            routine.replaceAllUsesWith(Expander(routine).expand(routine));
            routine.erase();
          });
    });
    return success();
  });
}

} // namespace mlc
