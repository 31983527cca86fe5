// If, Loop and Scan.
#include "frontend/builder/control.h"
#include "frontend/builder/layout.h"
#include "frontend/onnx/operators/table.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlc::importer {
namespace {

using namespace mlir;

bool allTensors(const Operands &operands) {
  return llvm::all_of(operands, [](const Operand &operand) { return operand.isTensor(); });
}

Tensors tensorsOf(const Operands &operands) {
  return operands.map([](const Operand &operand) { return operand.tensor(); });
}

bool haveSameRanks(const Operands &a, const Operands &b) {
  return allTensors(a) && allTensors(b) &&
         llvm::equal(a, b, [](const Operand &x, const Operand &y) {
           return x.tensor().rank() == y.tensor().rank();
         });
}

void expectSameType(const Tensor &a, const Tensor &b) {
  if (a.type != b.type)
    refuse("one of its values is " + nameOf(a.type) + " on one path and " + nameOf(b.type) +
           " on another");
}

Tensor measured(Builder &b, Value value, Element type, const Sizes &sizes) {
  return {value, type, iota(0, sizes.size()).map([&](int64_t i) {
            std::optional<Dim> size = sizes[i];
            return size ? *size : b.measure(value, i);
          })};
}

// The types of a region's results are known only once it is built, so it is built in a stand-in.
scf::IfOp createScaffold(Builder &b, const Scalar &condition) {
  return scf::IfOp::create(b.ir, b.loc, TypeRange(), condition.value(), true, true);
}

bool isVisibleOutside(Builder &b, Dim size, Operation *scaffold) {
  return !scaffold->isAncestor(b.dims.valueOf(size).getParentBlock()->getParentOp());
}

struct Branch {
  Operands outputs;
  // Why it cannot run with these shapes. Exporters guard such branches with the condition.
  std::optional<ImportError> fault;
};

Branch importBranch(const Node &n, llvm::StringRef name, Block *block) {
  Builder::Inside inside(n.b, block);
  try {
    Operands outputs = n.call(name, {});
    if (outputs.size() != n.outputCount())
      refuse("its " + name + " does not have as many outputs as it has");
    return {outputs};
  } catch (const ImportError &error) {
    if (error.kind != ImportError::Kind::Mismatch)
      throw;
    return {{}, error};
  }
}

Results branchAtRunTime(const Node &n, const Scalar &condition) {
  Builder &b = n.b;
  const List<llvm::StringRef> names{"then_branch", "else_branch"};
  scf::IfOp scaffold = createScaffold(b, condition);
  List<Branch> branches{importBranch(n, names[0], scaffold.thenBlock()),
                        importBranch(n, names[1], scaffold.elseBlock())};
  for (int side : {0, 1}) {
    if (const std::optional<ImportError> &fault = branches[side].fault) {
      b.discard(scaffold);
      b.checkAtRunTime(side == 0 ? !condition : condition, fault->message);
      return n.call(names[1 - side], {});
    }
  }
  if (!haveSameRanks(branches[0].outputs, branches[1].outputs))
    throw ImportError(ImportError::Kind::NotConstant,
                      "its branches give sequences or different ranks, and its condition must be "
                      "known before a call",
                      condition.value());

  List<Sizes> sizes;
  SmallVector<Type> types;
  for (int64_t i = 0; i < n.outputCount(); ++i) {
    const Tensor &yes = branches[0].outputs[i].tensor();
    const Tensor &no = branches[1].outputs[i].tensor();
    expectSameType(yes, no);
    sizes.push_back(iota(0, yes.rank()).map([&](int64_t axis) {
      return yes.shape[axis] == no.shape[axis] ? std::optional(yes.shape[axis]) : std::nullopt;
    }));
    types.push_back(b.typeOf(yes.type, sizes.back()));
  }
  auto branch = scf::IfOp::create(b.ir, b.loc, types, condition.value(), false, false);
  for (int side : {0, 1}) {
    branch->getRegion(side).takeBody(scaffold->getRegion(side));
    Builder::Inside inside(b, &branch->getRegion(side).front());
    SmallVector<Value> values;
    for (auto [output, type] : llvm::zip(branches[side].outputs, types))
      values.push_back(b.castTo(output.tensor().value, type));
    scf::YieldOp::create(b.ir, b.loc, values);
  }
  scaffold.erase();
  return iota(0, n.outputCount()).map([&](int64_t i) {
    return measured(b, branch.getResult(i), branches[0].outputs[i].tensor().type, sizes[i]);
  });
}

Results branch(const Node &n) {
  Scalar condition = n.b.only(n[0]);
  if (std::optional<double> known = condition.constant())
    return n.call(*known != 0 ? "then_branch" : "else_branch", {});
  return branchAtRunTime(n, condition);
}

// What one iteration gives.
struct Step {
  Scalar goOn;
  Operands carried;
  // Each is stacked with those of the other iterations.
  Tensors rows;
};

// A loop of at most `count` iterations, which stops early once its condition is false.
class Iteration {
public:
  using Body = llvm::function_ref<Step(Dim i, const Operands &carried)>;

  Iteration(Builder &b, std::optional<Dim> count, const Scalar &starts, Operands initial, Body body)
      : b(b), count(count), starts(starts), initial(std::move(initial)), body(body) {}

  // The carried values, then the stacked rows.
  Operands run() { return allTensors(initial) && findSizes() ? emit() : unroll(); }

private:
  Tensors carriedFrom(const Tensors &values) {
    return iota(0, initial.size()).map([&](int64_t i) {
      return measured(b, values[i].value, values[i].type, sizes[i]);
    });
  }

  Tensors loosened() {
    return iota(0, initial.size()).map([&](int64_t i) {
      Tensor tensor = initial[i].tensor();
      tensor.value = b.castTo(tensor.value, b.typeOf(tensor.type, sizes[i]));
      return tensor;
    });
  }

  // Tries the body until it keeps every size that it is assumed to keep. Fails if a rank changes.
  bool findSizes() {
    sizes = initial.map(
        [](const Operand &value) { return value.tensor().shape.as<std::optional<Dim>>(); });
    for (;;) {
      List<Sizes> assumed = sizes;
      scf::IfOp scaffold = createScaffold(b, starts);
      bool keepsRanks = tryBody(scaffold);
      b.discard(scaffold);
      if (!keepsRanks || sizes == assumed)
        return keepsRanks;
    }
  }

  bool tryBody(scf::IfOp scaffold) {
    Builder::Inside inside(b, scaffold.thenBlock());
    Tensors before = carriedFrom(loosened());
    // Stands for the iteration's number, and depends on what the count and the condition do.
    Value number =
        UnrealizedConversionCastOp::create(b.ir, b.loc, b.ir.getIndexType(),
                                           {b.index(count.value_or(0)).value(), starts.value()})
            .getResult(0);
    Step step;
    try {
      step = body(b.dims.size(number), before.as<Operand>());
    } catch (const ImportError &error) {
      if (error.kind != ImportError::Kind::NotConstant || !count || !count->isConstant())
        throw;
      return false;
    }
    if (!haveSameRanks(initial, step.carried))
      return false;
    for (int64_t i = 0; i < initial.size(); ++i) {
      expectSameType(before[i], step.carried[i].tensor());
      for (int64_t axis = 0; axis < before[i].rank(); ++axis)
        if (b.resolve(before[i].shape[axis]) != step.carried[i].tensor().shape[axis])
          sizes[i][axis].reset();
    }
    stopsEarly = !count || starts.constant() != 1.0 || step.goOn.constant() != 1.0;
    rows = step.rows.map([&](const Tensor &row) {
      return std::pair(row.type, row.shape.map([&](Dim size) {
        return isVisibleOutside(b, size, scaffold) ? std::optional(size) : std::nullopt;
      }));
    });
    return true;
  }

  // A stack is allocated whole if its shape is known before the loop, and otherwise grows by
  // doubling.
  [[nodiscard]] Sizes stackSizes(int64_t k) const {
    const Sizes &row = rows[k].second;
    return row.inserting(0, stopsEarly || row.contains(std::nullopt) ? std::nullopt : count);
  }

  Tensor append(int64_t k, const Tensor &carried, const Tensor &row, Dim i) {
    Sizes known = stackSizes(k);
    Tensor stack = measured(b, carried.value, carried.type, known);
    if (!known[0]) {
      for (int64_t axis = 0; axis < row.rank(); ++axis)
        b.check(either(equal(i, 0), equal(row.shape[axis], stack.shape[1 + axis])),
                "a scan output changes its shape between iterations: a size of {} becomes {}",
                {stack.shape[1 + axis], row.shape[axis]});
      auto grow = [&] {
        Tensor larger = b.empty(row.type, Shape{2 * i + 8} + row.shape);
        return State{{insertSlice(b, stack, larger, Shape(stack.rank(), 0))}};
      };
      Value value = when(b, b.scalar(Element::Bool, equal(i, stack.shape[0])), {{stack}}, grow)
                        .tensors[0]
                        .value;
      stack = b.assume(value, stack.type, Shape{b.measure(value, 0)} + row.shape);
    }
    return put(b, row, stack, i);
  }

  State advance(Dim i, const State &state) {
    Step step = body(i, carriedFrom(state.tensors).as<Operand>());
    State next{tensorsOf(step.carried), {i + 1, step.goOn}};
    for (int64_t k = 0; k < rows.size(); ++k)
      next.tensors.push_back(append(k, state.tensors[initial.size() + k], step.rows[k], i));
    return next;
  }

  Operands emit() {
    State state{loosened()};
    for (int64_t k = 0; k < rows.size(); ++k) {
      Sizes known = stackSizes(k);
      Tensor stack = b.empty(rows[k].first,
                             known.map([](std::optional<Dim> size) { return size.value_or(0); }));
      stack.value = b.castTo(stack.value, b.typeOf(stack.type, known));
      state.tensors.push_back(stack);
    }
    Dim done = count.value_or(0);
    if (stopsEarly) {
      state.scalars = {b.index(0), starts};
      state = repeatWhile(
          b, state,
          [&](const State &now) {
            return count ? now.scalars[1] & (now.scalars[0] < *count) : now.scalars[1];
          },
          [&](const State &now) { return advance(b.dims.size(now.scalars[0].value()), now); });
      done = b.dims.size(state.scalars[0].value());
    } else {
      state = repeat(b, done, state,
                     [&](const Scalar &i, const State &now) { return advance(b.dimOf(i), now); });
    }
    Tensors results = carriedFrom(state.tensors);
    for (int64_t k = 0; k < rows.size(); ++k) {
      const Tensor &stack = state.tensors[initial.size() + k];
      results.push_back(
          sliceAxis(b, measured(b, stack.value, stack.type, stackSizes(k)), 0, 0, done));
    }
    return results.as<Operand>();
  }

  Operands unroll() {
    constexpr llvm::StringLiteral kWhy =
        "it carries sequences or changes ranks, and its number of iterations";
    int64_t limit = count ? b.constant(*count, kWhy) : std::numeric_limits<int64_t>::max();
    Step step{starts, initial};
    List<Tensors> stacks;
    for (int64_t i = 0; i < limit && b.constant(b.dims.dimOf(step.goOn.value()), kWhy) != 0; ++i) {
      step = body(i, step.carried);
      stacks.resize(step.rows.size());
      for (int64_t k = 0; k < stacks.size(); ++k)
        stacks[k].push_back(step.rows[k]);
    }
    return step.carried +
           stacks.map([&](const Tensors &parts) { return Operand(stack(b, parts, 0)); });
  }

  Builder &b;
  std::optional<Dim> count;
  Scalar starts;
  Operands initial;
  Body body;

  List<Sizes> sizes;
  List<std::pair<Element, Sizes>> rows;
  bool stopsEarly = false;
};

Results loop(const Node &n) {
  Builder &b = n.b;
  Operands initial = n.inputs.size() > 2 ? n.inputs.from(2) : Operands();
  Scalar yes = b.scalar(Element::Bool, 1);
  auto body = [&](Dim i, const Operands &carried) {
    Operands outputs = n.call("body", Operands{b.fromElements(Element::I64, {}, {i}),
                                               b.fromElements(Element::Bool, {}, {yes})} +
                                          carried);
    if (outputs.size() < 1 + carried.size())
      refuse("its body has too few outputs");
    // The body's condition counts even without a first one, which is how exporters write `break`.
    return Step{b.only(outputs[0].tensor()).to(Element::Bool), outputs.slice(1, 1 + carried.size()),
                tensorsOf(outputs.from(1 + carried.size()))};
  };
  std::optional<Dim> count = n.has(0) ? std::optional(max(b.dimOf(b.only(n[0])), 0)) : std::nullopt;
  return Iteration(b, count, n.has(1) ? b.only(n[1]) : yes, initial, body).run();
}

Tensor reversed(Builder &b, const Tensor &x) {
  return slice(b, x, Shape(x.rank(), 0).with(0, x.shape[0] - 1), x.shape,
               Shape(x.rank(), 1).with(0, -1));
}

Operands scanOnce(const Node &n, const Tensors &inputs) {
  Builder &b = n.b;
  int64_t count = n.integer("num_scan_inputs");
  if (count < 1 || count > inputs.size())
    refuse("its num_scan_inputs is out of range");
  int64_t states = inputs.size() - count;
  auto entry = [&](llvm::StringRef name, int64_t i) {
    return n.has(name) ? n.integers(name)[i] : 0;
  };
  Tensors scanned = iota(0, count).map([&](int64_t i) {
    const Tensor &x = inputs[states + i];
    return moveAxis(b, x, checkedAxis(entry("scan_input_axes", i), x.rank()), 0);
  });
  Dim length = scanned[0].shape[0];
  for (const Tensor &x : scanned)
    length = b.unify(length, x.shape[0]);
  Scalar yes = b.scalar(Element::Bool, 1);
  auto body = [&](Dim i, const Operands &carried) {
    Operands arguments = carried;
    for (int64_t k = 0; k < count; ++k) {
      bool backwards = entry(n.version < 9 ? "directions" : "scan_input_directions", k) != 0;
      arguments.push_back(take(b, b.resolve(scanned[k]), 0, backwards ? length - 1 - i : i));
    }
    Operands outputs = n.call("body", arguments);
    return Step{yes, outputs.first(states), tensorsOf(outputs.from(states))};
  };
  Operands results = Iteration(b, length, yes, inputs.first(states).as<Operand>(), body).run();
  for (int64_t k = 0; states + k < results.size(); ++k) {
    Tensor y = results[states + k].tensor();
    if (entry("scan_output_directions", k) != 0)
      y = reversed(b, y);
    results[states + k] = moveAxis(b, y, 0, checkedAxis(entry("scan_output_axes", k), y.rank()));
  }
  return results;
}

Results scan(const Node &n) {
  if (n.version >= 9)
    return scanOnce(n, n.tensors());
  // Opset 8 scans each entry of a leading batch axis.
  if (n.has(0))
    refuse("sequence_lens is not supported; export with opset 9 or later");
  Builder &b = n.b;
  Tensors inputs = tensorsOf(n.inputs.from(1));
  Dim batch = inputs[0].shape[0];
  inputs = inputs.map([&](const Tensor &x) { return b.withShape(x, x.shape.with(0, batch)); });
  Scalar yes = b.scalar(Element::Bool, 1);
  auto body = [&](Dim i, const Operands &) {
    return Step{yes, {}, tensorsOf(scanOnce(n, inputs.map([&](const Tensor &x) {
                  return take(b, x, 0, i);
                })))};
  };
  return Iteration(b, batch, yes, {}, body).run();
}

} // namespace

Family controlFlowOperators() {
  return {
      "Control flow",
      {
          {"If", branch, "Binds the condition if the branches give sequences or different ranks."},
          {"Loop", loop,
           "Binds the trip count and is unrolled if it carries sequences or changes ranks."},
          {"Scan", scan, "No `sequence_lens` in opset 8."},
      }};
}

} // namespace mlc::importer
