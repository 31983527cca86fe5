// RNN, GRU and LSTM. The inputs of all steps are projected by one product before the loop.
#include "frontend/builder/broadcast.h"
#include "frontend/builder/contraction.h"
#include "frontend/builder/control.h"
#include "frontend/builder/layout.h"
#include "frontend/onnx/operators/activations.h"
#include "frontend/onnx/operators/table.h"

namespace mlc::importer {
namespace {

enum Input : uint8_t { X, W, R, B, Lengths, InitialHidden, InitialCell, Peepholes };

// x times the transpose of `weights`, over the last axis of x.
Tensor project(Builder &b, const Tensor &x, const Tensor &weights) {
  Integers leading = iota(0, x.rank() - 1);
  return contract(b, {{x, leading + Integers{-2}}, {weights, {-1, -2}}}, leading + Integers{-1});
}

Tensor add(Builder &b, const Tensor &x, const Tensor &y) {
  return elementwise(b, widened(x.type), {x, y}, [](const Point &p) { return p[0] + p[1]; });
}

// One direction of a layer. Its states are [batch, hidden], and its gates lie side by side.
struct Cell {
  // Gates `first` to `first + count - 1` of a tensor that has them along `axis`.
  [[nodiscard]] Tensor gates(const Tensor &tensor, int64_t axis, int64_t first,
                             int64_t count = 1) const {
    return sliceAxis(n.b, tensor, axis, hidden * first, hidden * count);
  }

  [[nodiscard]] Scalar activate(int64_t which, const Scalar &x) const {
    return activations[which](n.has("clip") ? clamp(x, -n.real("clip"), n.real("clip")) : x);
  }

  [[nodiscard]] Tensor compute(const Tensors &inputs, Body body) const {
    return elementwise(n.b, widened(recurrence.type), inputs, body);
  }

  const Node &n;
  Dim hidden;
  Tensor recurrence;
  List<Activation> activations;
  // The peepholes of an LSTM, or the recurrent bias that a GRU's reset gate scales.
  Tensors extra;
};

Tensors rnnStep(const Cell &cell, const Tensor &input, const Tensors &state) {
  return {cell.compute({project(cell.n.b, state[0], cell.recurrence), input},
                       [&](const Point &p) { return cell.activate(0, p[0] + p[1]); })};
}

// The gates are update, reset and hidden.
Tensors gruStep(const Cell &cell, const Tensor &input, const Tensors &state) {
  Builder &b = cell.n.b;
  bool resetsLast = cell.n.flag("linear_before_reset");
  Tensor mixed = project(b, state[0], cell.gates(cell.recurrence, 0, 0, resetsLast ? 3 : 2));
  auto gate = [&](int64_t which) {
    return cell.compute({cell.gates(mixed, 1, which), cell.gates(input, 1, which)},
                        [&](const Point &p) { return cell.activate(0, p[0] + p[1]); });
  };
  auto reset = [&](const Tensor &x) {
    return cell.compute({gate(1), x}, [](const Point &p) { return p[0] * p[1]; });
  };
  Tensor recalled;
  if (resetsLast)
    recalled = reset(cell.extra.empty() ? cell.gates(mixed, 1, 2)
                                        : add(b, cell.gates(mixed, 1, 2), cell.extra[0]));
  else
    recalled = project(b, reset(state[0]), cell.gates(cell.recurrence, 0, 2));
  return {cell.compute({gate(0), cell.gates(input, 1, 2), recalled, state[0]}, [&](const Point &p) {
    return (1 - p[0]) * cell.activate(1, p[1] + p[2]) + p[0] * p[3];
  })};
}

// The gates are input, output, forget and cell. The peepholes are those of the first three.
Tensors lstmStep(const Cell &cell, const Tensor &input, const Tensors &state) {
  Builder &b = cell.n.b;
  Tensor sums = add(b, project(b, state[0], cell.recurrence), input);
  auto gate = [&](int64_t which, const Tensor &memory) {
    if (cell.extra.empty())
      return cell.gates(sums, 1, which);
    return cell.compute({cell.gates(sums, 1, which), cell.gates(cell.extra[0], 0, which), memory},
                        [](const Point &p) { return p[0] + p[1] * p[2]; });
  };
  Tensor memory =
      cell.compute({gate(0, state[1]), gate(2, state[1]), cell.gates(sums, 1, 3), state[1]},
                   [&](const Point &p) {
                     Scalar admit = cell.activate(0, p[0]);
                     Scalar keep = cell.n.flag("input_forget") ? 1 - admit : cell.activate(0, p[1]);
                     return keep * p[3] + admit * cell.activate(1, p[2]);
                   });
  return {cell.compute(
              {gate(1, memory), memory},
              [&](const Point &p) { return cell.activate(0, p[0]) * cell.activations[2](p[1]); }),
          memory};
}

struct Kind {
  int64_t gates;
  int64_t states;
  List<llvm::StringRef> activations;
  Tensors (*step)(const Cell &, const Tensor &input, const Tensors &state);
};

class Layer {
public:
  Layer(const Node &n, Kind kind)
      : n(n), b(n.b), kind(std::move(kind)),
        direction(n.choice("direction", {"forward", "reverse", "bidirectional"})),
        directions(direction == "bidirectional" ? 2 : 1) {
    expectRank(n[X], 3, "X");
    expectRank(n[R], 3, "R");
    x = swapBatch(n[X]);
    hidden = n.has("hidden_size") ? b.checkedSize(n.integer("hidden_size")) : n[R].shape[2];
  }

  Results run() {
    List<Tensors> passes =
        iota(0, directions).map([&](int64_t which) { return runDirection(which); });
    return iota(0, 1 + kind.states).map([&](int64_t output) {
      Tensors parts =
          passes.map([&](const Tensors &pass) { return convert(b, pass[output], x.type); });
      if (output > 0)
        return swapBatch(stack(b, parts, 0));
      return n.flag("layout") ? moveAxis(b, stack(b, parts, 1), 2, 0) : stack(b, parts, 1);
    });
  }

private:
  Tensor swapBatch(const Tensor &tensor) {
    return n.flag("layout") ? transpose(b, tensor, {1, 0, 2}) : tensor;
  }

  Tensor partOf(const Tensor &tensor, int64_t which, const Shape &shape) {
    return take(b, b.withShape(tensor, Shape{directions} + shape), 0, which);
  }

  // Alphas and betas go in order to the functions that have such a parameter.
  List<Activation> activations(int64_t which) {
    List<llvm::StringRef> names = n.texts("activations");
    if (names.empty())
      names = kind.activations + kind.activations;
    List<Activation> all = names.map(findActivation);
    for (auto [attribute, parameter] : {std::pair("activation_alpha", &Activation::alpha),
                                        std::pair("activation_beta", &Activation::beta)}) {
      List<double> values = n.reals(attribute);
      int64_t next = 0;
      for (Activation &activation : all)
        if (activation.*parameter && next < values.size())
          activation.*parameter = values[next++];
    }
    return all.slice(which * kind.activations.size(), (which + 1) * kind.activations.size());
  }

  // [steps, batch, gates * hidden], with every bias that can be added this early.
  Tensor projectInputs(int64_t which, Cell &cell) {
    Tensor projected = project(b, x, partOf(n[W], which, {hidden * kind.gates, x.shape[2]}));
    if (!n.has(B))
      return projected;
    Tensor biases = partOf(n[B], which, {hidden * 2 * kind.gates});
    Tensor recurrent = cell.gates(biases, 0, kind.gates, kind.gates);
    if (n.flag("linear_before_reset")) {
      cell.extra = {cell.gates(recurrent, 0, 2)};
      recurrent = pad(b, cell.gates(recurrent, 0, 0, 2), {0}, {hidden}, 0);
    }
    return add(b, projected, add(b, cell.gates(biases, 0, 0, kind.gates), recurrent));
  }

  // `next` in the rows whose sequence reaches `time`, and `otherwise` or zero in the rest.
  Tensor whileActive(Dim time, const Tensor &next, const Tensors &otherwise) {
    if (!n.has(Lengths))
      return next;
    List<Access> inputs{along(b, n[Lengths], {0}), whole(b, next)};
    for (const Tensor &tensor : otherwise)
      inputs.push_back(whole(b, tensor));
    return generate(b, next.type, next.shape, inputs, [&](const Point &p) {
      return select(b.index(p[0]) > time, p[1], otherwise.empty() ? Scalar(0) : p[2]);
    });
  }

  // The outputs of all steps, then the last states.
  Tensors runDirection(int64_t which) {
    Cell cell{n, hidden, partOf(n[R], which, {hidden * kind.gates, hidden}), activations(which)};
    if (n.has(Peepholes))
      cell.extra = {partOf(n[Peepholes], which, {hidden * 3})};
    Tensor projected = projectInputs(which, cell);
    Dim steps = x.shape[0];
    Shape shape{x.shape[1], hidden};
    Tensors states = iota(InitialHidden, InitialHidden + kind.states).map([&](int64_t input) {
      return n.has(input) ? convert(b, partOf(swapBatch(n[input]), which, shape), projected.type)
                          : b.filled(projected.type, shape, 0);
    });
    shape = states[0].shape;
    bool backwards = which == 1 || direction == "reverse";
    auto step = [&](const Scalar &i, const State &carried) {
      Dim time = backwards ? steps - 1 - b.dimOf(i) : b.dimOf(i);
      Tensors before = carried.tensors.from(1);
      Tensors after = kind.step(cell, take(b, projected, 0, time), before);
      State next{{n.wants(0) ? put(b, whileActive(time, after[0], {}), carried.tensors[0], time)
                             : carried.tensors[0]}};
      for (int64_t k = 0; k < kind.states; ++k)
        next.tensors.push_back(whileActive(time, after[k], {before[k]}));
      return next;
    };
    return repeat(b, steps, {Tensors{b.empty(projected.type, Shape{steps} + shape)} + states}, step)
        .tensors;
  }

  const Node &n;
  Builder &b;
  Kind kind;
  llvm::StringRef direction;
  int64_t directions;
  // [steps, batch, features]
  Tensor x;
  Dim hidden;
};

Results rnn(const Node &n) { return Layer(n, {1, 1, {"Tanh"}, rnnStep}).run(); }
Results gru(const Node &n) { return Layer(n, {3, 1, {"Sigmoid", "Tanh"}, gruStep}).run(); }
Results lstm(const Node &n) {
  return Layer(n, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstmStep}).run();
}

} // namespace

Family recurrentOperators() {
  return {"Recurrent layers", {{"GRU", gru}, {"LSTM", lstm}, {"RNN", rnn}}};
}

} // namespace mlc::importer
