#include "frontend/builder/control.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace mlc::importer {
namespace {

// The values of `state`, with the types of `model`.
SmallVector<Value> flatten(Builder &b, const State &state, const State &model) {
  SmallVector<Value> values;
  for (int64_t i = 0; i < model.tensors.size(); ++i)
    values.push_back(b.castTo(state.tensors[i].value, model.tensors[i].value.getType()));
  for (int64_t i = 0; i < model.scalars.size(); ++i)
    values.push_back(b.scalar(model.scalars[i].type(), state.scalars[i]).value());
  return values;
}

State unflatten(Builder &b, ValueRange values, const State &model) {
  State state;
  auto next = values.begin();
  for (const Tensor &tensor : model.tensors)
    state.tensors.push_back({*next++, tensor.type, tensor.shape});
  for (const Scalar &scalar : model.scalars)
    state.scalars.emplace_back(b, *next++, scalar.type());
  return state;
}

} // namespace

State repeat(Builder &b, const Scalar &count, const State &initial,
             function_ref<State(const Scalar &, const State &)> body) {
  Scalar bound = b.index(count);
  if (bound.constant() == 0.0)
    return initial;
  if (bound.constant() == 1.0)
    return unflatten(b, flatten(b, body(b.index(0), initial), initial), initial);
  auto loop = scf::ForOp::create(b.ir, b.loc, b.index(0).value(), bound.value(), b.index(1).value(),
                                 flatten(b, initial, initial),
                                 [](OpBuilder &, Location, Value, ValueRange) {});
  Builder::Inside inside(b, loop.getBody());
  b.dims.size(loop.getInductionVar());
  State next = body(Scalar(b, loop.getInductionVar(), Element::Index),
                    unflatten(b, loop.getRegionIterArgs(), initial));
  scf::YieldOp::create(b.ir, b.loc, flatten(b, next, initial));
  return unflatten(b, loop.getResults(), initial);
}

State forEach(Builder &b, const Shape &shape, const State &initial,
              function_ref<State(const Scalars &, const State &)> body) {
  if (shape.empty())
    return body({}, initial);
  return repeat(b, shape[0], initial, [&](const Scalar &i, const State &outer) {
    return forEach(b, shape.from(1), outer, [&](const Scalars &rest, const State &inner) {
      return body(Scalars{i} + rest, inner);
    });
  });
}

Tensor update(Builder &b, const Shape &shape, const Tensor &initial,
              function_ref<Tensor(const Scalars &, const Tensor &)> body) {
  auto step = [&](const Scalars &at, const State &state) {
    return State{{body(at, state.tensors[0])}};
  };
  return forEach(b, shape, {{initial}}, step).tensors[0];
}

State repeatWhile(Builder &b, const State &initial, function_ref<Scalar(const State &)> condition,
                  function_ref<State(const State &)> body) {
  SmallVector<Value> values = flatten(b, initial, initial);
  auto loop =
      scf::WhileOp::create(b.ir, b.loc, ValueRange(values).getTypes(), values, nullptr, nullptr);
  {
    Builder::Inside inside(b, loop.getBeforeBody());
    Scalar goOn = condition(unflatten(b, loop.getBeforeArguments(), initial));
    scf::ConditionOp::create(b.ir, b.loc, goOn.value(), loop.getBeforeArguments());
  }
  Builder::Inside inside(b, loop.getAfterBody());
  State next = body(unflatten(b, loop.getAfterArguments(), initial));
  scf::YieldOp::create(b.ir, b.loc, flatten(b, next, initial));
  return unflatten(b, loop.getResults(), initial);
}

State when(Builder &b, const Scalar &condition, const State &otherwise,
           function_ref<State()> body) {
  SmallVector<Value> values = flatten(b, otherwise, otherwise);
  auto branch = scf::IfOp::create(b.ir, b.loc, ValueRange(values).getTypes(), condition.value(),
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  {
    Builder::Inside inside(b, branch.elseBlock());
    scf::YieldOp::create(b.ir, b.loc, values);
  }
  Builder::Inside inside(b, branch.thenBlock());
  scf::YieldOp::create(b.ir, b.loc, flatten(b, body(), otherwise));
  return unflatten(b, branch.getResults(), otherwise);
}

} // namespace mlc::importer
