// What ONNX Runtime's optimisers fuse into products and activations. Each is imported as the
// standard operators that it was made of.
#include "frontend/onnx/operators/onnxruntime/fused_products.h"

#include "frontend/builder/broadcast.h"
#include "frontend/builder/layout.h"
#include "frontend/onnx/operators/activations.h"
#include "frontend/onnx/operators/heads.h"
#include "frontend/onnx/operators/table.h"

namespace mlc::importer {
namespace {

Tensor withBias(const Node &n, const Tensor &x, int64_t bias) {
  return n.has(bias) ? add(n.b, x, n.b.withShape(n[bias], {x.shape.back()})) : x;
}

Tensor mapElements(Builder &b, const Tensor &x,
                   llvm::function_ref<Scalar(const Scalar &)> function) {
  return elementwise(b, x.type, {x}, [&](const Point &p) { return function(p[0]); });
}

template <Scalar (*function)(const Scalar &)>
Results biasedActivation(const Node &n) {
  return mapElements(n.b, withBias(n, n[0], 1), function);
}

Results quickGelu(const Node &n) {
  Activation swish = findActivation("Swish");
  swish.alpha = n.real("alpha");
  return mapElements(n.b, n[0], swish);
}

// Applies the function that the attribute `activation` names, with the parameters that are given.
Tensor activate(const Node &n, const Tensor &x, const List<std::optional<double>> &parameters) {
  if (n.text("activation").empty())
    return x;
  Activation activation = findActivation(n.text("activation"));
  activation.alpha = parameters[0] ? parameters[0] : activation.alpha;
  activation.beta = parameters[1] ? parameters[1] : activation.beta;
  return mapElements(n.b, x, activation);
}

Results fusedConvolution(const Node &n) {
  Tensor y = n.apply("Conv", {n.operand(0), n.operand(1), n.operand(2)})[0].tensor();
  if (n.has(3))
    y = add(n.b, y, n.b.withShape(n[3], y.shape));
  auto parameters = n.reals("activation_params").as<std::optional<double>>();
  parameters.resize(2);
  return activate(n, y, parameters);
}

Results fusedGemm(const Node &n) {
  auto parameter = [&](llvm::StringRef name) {
    return n.has(name) ? std::optional(n.real(name)) : std::nullopt;
  };
  return activate(n, n.apply("Gemm", n.inputs)[0].tensor(),
                  {parameter("activation_alpha"),
                   parameter(n.has("activation_gamma") ? "activation_gamma" : "activation_beta")});
}

Results fusedMatmul(const Node &n) {
  auto operand = [&](int64_t input, llvm::StringRef batchFlag, llvm::StringRef flag) {
    Tensor x = n[input];
    int64_t rank = x.rank();
    // The rows come first, before the batch.
    if (n.flag(batchFlag) && rank > 2)
      x = moveAxis(n.b, x, 0, rank - 2);
    return n.flag(flag) && rank > 1 ? moveAxis(n.b, x, rank - 2, rank - 1) : x;
  };
  Tensor y = n.apply("MatMul",
                     {operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB")})[0]
                 .tensor();
  return n.real("alpha") == 1
             ? y
             : mapElements(n.b, y, [&](const Scalar &x) { return x * n.real("alpha"); });
}

Results integerMatmulToFloat(const Node &n) {
  enum : uint8_t { A, B, ScaleOfA, ScaleOfB, ZeroOfA, ZeroOfB, Bias };
  Tensor y = multiplyQuantized(n, {n[A], n[ScaleOfA], n.operand(ZeroOfA)},
                               {n[B], n[ScaleOfB], n.operand(ZeroOfB)});
  return withBias(n, y, Bias);
}

Results dynamicallyQuantizedMatmul(const Node &n) {
  enum : uint8_t { A, B, Scale, Zero, Bias };
  Operands a = n.apply("DynamicQuantizeLinear", {n[A]});
  Tensor y =
      multiplyQuantized(n, {a[0].tensor(), a[1].tensor(), a[2]}, {n[B], n[Scale], n.operand(Zero)});
  return withBias(n, y, Bias);
}

// The weights are [directions, depth, gates], with a scale for each direction or each gate.
Results dynamicallyQuantizedLstm(const Node &n) {
  enum : uint8_t { W = 1, R, ScaleOfW = 8, ScaleOfR = 10 };
  Builder &b = n.b;
  auto dequantized = [&](int64_t weights, int64_t scale) {
    auto parameter = [&](const Tensor &x) {
      return unsqueeze(b, x, x.rank() == 1 ? Integers{1, 2} : Integers{1});
    };
    Tensor real = elementwise(
        b, Element::F32, {n[weights], parameter(n[scale + 1]), parameter(n[scale])},
        [](const Point &p) { return (p[0].to(Element::F32) - p[1].to(Element::F32)) * p[2]; });
    expectRank(real, 3, "a weight");
    return transpose(b, real, {0, 2, 1});
  };
  return n.apply(
      "LSTM",
      n.inputs.first(ScaleOfW).with(W, dequantized(W, ScaleOfW)).with(R, dequantized(R, ScaleOfR)));
}

} // namespace

Tensor multiplyQuantized(const Node &n, const Quantized &left, const Quantized &right) {
  Builder &b = n.b;
  Tensor sums =
      n.apply("MatMulInteger", {left.codes, right.codes, left.zero, right.zero})[0].tensor();
  Tensor scale = elementwise(b, widened(left.scale.type), {left.scale, right.scale},
                             [](const Point &p) { return p[0] * p[1]; });
  if (product(scale.shape) == 1)
    scale = reshape(b, scale, {});
  return generate(b, left.scale.type, sums.shape, {whole(b, sums), broadcast(b, scale, sums.shape)},
                  [](const Point &p) { return p[0].to(p[1].type()) * p[1]; });
}

Family fusedProductOperators() {
  using S = Signature;
  using enum Element;
  using enum S::Absent;
  S::Types real{"T", {F32, F16, BF16, F64}};
  S biased{.inputs = {{"X", real}, {"bias", real, S::Optional}}};
  S convolution{
      .inputs = {{"X", real}, {"W", real}, {"B", real, S::Optional}, {"Z", real, S::Optional}},
      .attributes = {{"activation", ""},
                     {"activation_params", Reals},
                     {"auto_pad", "NOTSET"},
                     {"dilations", Numbers},
                     {"group", 1},
                     {"kernel_shape", Numbers},
                     {"pads", Numbers},
                     {"strides", Numbers}}};
  S gemm{.inputs = {{"A", real}, {"B", real}, {"C", real, S::Optional}},
         .attributes = {{"activation", ""},
                        {"activation_alpha", Real},
                        {"activation_beta", Real},
                        {"activation_gamma", Real},
                        {"alpha", 1.0},
                        {"beta", 1.0},
                        {"transA", 0},
                        {"transB", 0}}};
  S matmul{
      .inputs = {{"A", real}, {"B", real}},
      .attributes = {
          {"alpha", 1.0}, {"transA", 0}, {"transB", 0}, {"transBatchA", 0}, {"transBatchB", 0}}};
  S integer{.inputs = {{"A", S::bytes("TA")},
                       {"B", S::bytes("TB")},
                       {"a_scale", S::floats()},
                       {"b_scale", S::floats()},
                       {"a_zero_point", S::bytes("TA"), S::Optional},
                       {"b_zero_point", S::bytes("TB"), S::Optional},
                       {"bias", S::floats(), S::Optional}}};
  S dynamic{.inputs = {{"A", S::only(F32)},
                       {"B", S::bytes()},
                       {"b_scale", S::only(F32)},
                       {"b_zero_point", S::bytes(), S::Optional},
                       {"bias", S::only(F32), S::Optional}}};
  S lstm{.inputs = {{"X", S::only(F32)},
                    {"W", S::bytes()},
                    {"R", S::bytes()},
                    {"B", S::only(F32), S::Optional},
                    {"sequence_lens", S::only(I32), S::Optional},
                    {"initial_h", S::only(F32), S::Optional},
                    {"initial_c", S::only(F32), S::Optional},
                    {"P", S::only(F32), S::Optional},
                    {"W_scale", S::only(F32)},
                    {"W_zero_point", S::bytes()},
                    {"R_scale", S::only(F32)},
                    {"R_zero_point", S::bytes()}},
         .outputCount = 3,
         .attributes = {{"activation_alpha", Reals},
                        {"activation_beta", Reals},
                        {"activations", Texts},
                        {"clip", Real},
                        {"direction", "forward"},
                        {"hidden_size", Number},
                        {"input_forget", 0}}};
  return {
      "ONNX Runtime's products and activations",
      {foreignOperator(kMicrosoft, "BiasGelu", biasedActivation<gelu>, biased),
       foreignOperator(kMicrosoft, "DynamicQuantizeLSTM", dynamicallyQuantizedLstm, lstm,
                       "Its activations stay in f32, where ONNX Runtime rounds them."),
       foreignOperator(kMicrosoft, "DynamicQuantizeMatMul", dynamicallyQuantizedMatmul, dynamic),
       foreignOperator(kMicrosoft, "FastGelu", biasedActivation<geluByTanh>, biased),
       foreignOperator(kMicrosoft, "FusedConv", fusedConvolution, convolution),
       foreignOperator(kMicrosoft, "FusedGemm", fusedGemm, gemm),
       foreignOperator(kMicrosoft, "FusedMatMul", fusedMatmul, matmul),
       foreignOperator(kMicrosoft, "Gelu", biasedActivation<gelu>, {.inputs = {{"X", real}}}),
       foreignOperator(kMicrosoft, "MatMulIntegerToFloat", integerMatmulToFloat, integer),
       foreignOperator(kMicrosoft, "QuickGelu", quickGelu,
                       {.inputs = {{"X", real}}, .attributes = {{"alpha", 1.702}}})}};
}

} // namespace mlc::importer
