#include "frontend/onnx/operators/activations.h"

#include "frontend/builder/broadcast.h"
#include "frontend/builder/layout.h"
#include "frontend/onnx/operators/table.h"

#include <numbers>

namespace mlc::importer {
namespace {

using X = const Scalar &;

Scalar relu(X x) { return select(x < 0, 0, x); }
Scalar sigmoid(X x) { return 1 / (1 + exp(-x)); }
Scalar elu(X x, double alpha) { return select(x < 0, alpha * mathFunction("expm1", x), x); }
// In a form that does not overflow for large x.
Scalar softplus(X x) { return relu(x) + mathFunction("log1p", exp(-abs(x))); }

Results activate(const Node &n) {
  Activation activation = findActivation(n.type());
  if (n.has("alpha"))
    activation.alpha = n.real("alpha");
  for (llvm::StringRef second : {"beta", "gamma"})
    if (n.has(second))
      activation.beta = n.real(second);
  return elementwise(n.b, n[0].type, {n[0]}, [&](const Point &p) { return activation(p[0]); });
}

Results chooseGelu(const Node &n) {
  auto function = n.choice("approximate", {"none", "tanh"}) == "tanh" ? geluByTanh : gelu;
  return elementwise(n.b, n[0].type, {n[0]}, [&](const Point &p) { return function(p[0]); });
}

Results prelu(const Node &n) {
  Tensor slope = n[1];
  // Before opset 7, a vector of slopes goes with the channels.
  if (n.version < 7 && slope.rank() == 1)
    slope = unsqueeze(n.b, slope, iota(1, n[0].rank() - 1));
  return generate(n.b, n[0].type, n[0].shape, {whole(n.b, n[0]), broadcast(n.b, slope, n[0].shape)},
                  [](const Point &p) { return select(p[0] < 0, p[0] * p[1], p[0]); });
}

Results shrink(const Node &n) {
  return elementwise(n.b, n[0].type, {n[0]}, [&](const Point &p) {
    Scalar x = isFloat(p[0].type()) ? p[0] : p[0].to(Element::F64);
    return select(x < -n.real("lambd"), x + n.real("bias"),
                  select(x > n.real("lambd"), x - n.real("bias"), 0));
  });
}

} // namespace

Scalar gelu(X x) { return 0.5 * x * (1 + mathFunction("erf", x * (1 / std::numbers::sqrt2))); }

Scalar geluByTanh(X x) {
  return 0.5 * x * (1 + tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

Activation findActivation(llvm::StringRef name) {
  static const std::vector<Activation> activations{
      {"Affine", [](X x, double a, double b) { return a * x + b; }, 1, 0},
      {"Celu",
       [](X x, double a, double) { return select(x < 0, a * mathFunction("expm1", x / a), x); }, 1},
      {"Clip", [](X x, double a, double b) { return clamp(x, a, b); }, -INFINITY, INFINITY},
      {"Elu", [](X x, double a, double) { return elu(x, a); }, 1},
      {"HardSigmoid", [](X x, double a, double b) { return clamp(a * x + b, 0, 1); }, 0.2, 0.5},
      {"HardSwish", [](X x, double, double) { return x * clamp(x * (1.0 / 6) + 0.5, 0, 1); }},
      {"LeakyRelu", [](X x, double a, double) { return select(x < 0, a * x, x); }, 0.01},
      {"Mish", [](X x, double, double) { return x * tanh(softplus(x)); }},
      {"Relu", [](X x, double, double) { return relu(x); }},
      {"ScaledTanh", [](X x, double a, double b) { return a * tanh(b * x); }, 1, 1},
      {"Selu", [](X x, double a, double b) { return b * elu(x, a); }, 1.67326319, 1.05070102},
      {"Sigmoid", [](X x, double, double) { return sigmoid(x); }},
      {"Softplus", [](X x, double, double) { return softplus(x); }},
      {"Softsign", [](X x, double, double) { return x / (1 + abs(x)); }},
      {"Swish", [](X x, double a, double) { return x * sigmoid(a * x); }, 1},
      {"Tanh", [](X x, double, double) { return tanh(x); }},
      {"ThresholdedRelu", [](X x, double a, double) { return select(x > a, x, 0); }, 1},
  };
  for (const Activation &activation : activations)
    if (activation.name.equals_insensitive(name))
      return activation;
  refuse("the activation " + quote(name) + " is unknown");
}

Family activationOperators() {
  return {"Activations",
          {
              {"Celu", activate},
              {"Elu", activate},
              {"Gelu", chooseGelu},
              {"HardSigmoid", activate},
              {"HardSwish", activate},
              {"LeakyRelu", activate},
              {"Mish", activate},
              {"PRelu", prelu},
              {"Relu", activate},
              {"Selu", activate},
              {"Shrink", shrink},
              {"Sigmoid", activate},
              {"Softplus", activate},
              {"Softsign", activate},
              {"Swish", activate},
              {"Tanh", activate},
              {"ThresholdedRelu", activate},
          }};
}

} // namespace mlc::importer
