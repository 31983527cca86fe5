// The operators of the com.microsoft domain that ONNX Runtime's quantiser writes in its QOperator
// format. Each is an operator of ONNX between DequantizeLinear and QuantizeLinear.
#include "frontend/onnx/operators/table.h"

#include <onnx/defs/attr_proto_util.h>

namespace mlc::importer {
namespace {

using llvm::StringRef;
using onnx::NodeProto;
using Names = List<std::string>;

// A function under construction. A quantised operand is three of its inputs in a row: the levels,
// the scale and the zero point.
class Definition {
public:
  Definition(const NodeProto &node, const Operands &inputs) : node(node), inputs(inputs) {
    for (int64_t i = 0; i < inputs.size(); ++i)
      function.add_input(input(i));
    function.add_opset_import()->set_version(21);
  }

  [[nodiscard]] bool has(int64_t i) const { return i < inputs.size() && !inputs[i].isNone(); }
  [[nodiscard]] std::string input(int64_t i) const {
    return i < inputs.size() ? "input" + std::to_string(i) : "";
  }

  // One of the node's attributes, or else an empty one.
  [[nodiscard]] const onnx::AttributeProto &attribute(StringRef name) const {
    auto found = llvm::find_if(node.attribute(), [&](const auto &a) { return a.name() == name; });
    return found == node.attribute().end() ? onnx::AttributeProto::default_instance() : *found;
  }

  // Returns the name of the new node's output.
  std::string add(StringRef type, const Names &operands) {
    NodeProto &added = *function.add_node();
    added.set_op_type(type.str());
    added.mutable_input()->Add(operands.begin(), operands.end());
    added.add_output("value" + std::to_string(function.node_size()));
    return added.output(0);
  }

  // Gives an attribute to the node that was added last.
  void set(const onnx::AttributeProto &value) {
    *function.mutable_node()->rbegin()->add_attribute() = value;
  }

  // The operator itself, which takes over the node's attributes.
  std::string compute(StringRef type, const Names &operands) {
    if (attribute("channels_last").i() != 0)
      refuse("channels_last is not supported; give mlc the model before ONNX Runtime optimises it");
    std::string result = add(type, operands);
    for (const onnx::AttributeProto &given : node.attribute())
      if (given.name() != "channels_last" && given.name() != "opset")
        set(given);
    return result;
  }

  std::string dequantize(int64_t first) {
    return add("DequantizeLinear", {input(first), input(first + 1), input(first + 2)});
  }

  // Without a zero point, the levels have the type of the first input.
  std::string quantize(const std::string &value, int64_t scale) {
    std::string result = add("QuantizeLinear", {value, input(scale), input(scale + 1)});
    if (!has(scale + 1))
      set(onnx::MakeAttribute("output_dtype", static_cast<int64_t>(inputs[0].tensor().type)));
    return result;
  }

  const NodeProto &node;
  const Operands &inputs;
  onnx::FunctionProto function;
};

// The inputs are `count` quantised operands, and then the result's scale and zero point.
template <int64_t count>
std::string plain(Definition &d) {
  Names operands = iota(0, count).map([&](int64_t i) { return d.dequantize(3 * i); });
  StringRef type = StringRef(d.node.op_type()).drop_front(std::strlen("QLinear"));
  return d.quantize(d.compute(type, operands), 3 * count);
}

std::string softmax(Definition &d) {
  // Before opset 13, Softmax works on everything from the axis on.
  if (d.attribute("opset").i() < 13)
    d.function.mutable_opset_import(0)->set_version(11);
  std::string result = d.compute("Softmax", {d.dequantize(0)});
  if (!d.attribute("axis").has_i())
    d.set(onnx::MakeAttribute("axis", int64_t{-1}));
  return d.quantize(result, 3);
}

std::string concatenate(Definition &d) {
  Names parts;
  for (int64_t first = 2; first < d.inputs.size(); first += 3)
    parts.push_back(d.dequantize(first));
  return d.quantize(d.compute("Concat", parts), 0);
}

std::string where(Definition &d) {
  return d.quantize(d.compute("Where", {d.input(0), d.dequantize(1), d.dequantize(4)}), 7);
}

// The bias is in the steps of the product. Without a scale for it, the result stays a float.
std::string gemm(Definition &d) {
  Names operands{d.dequantize(0), d.dequantize(3)};
  d.set(onnx::MakeAttribute("axis", int64_t{d.attribute("transB").i() == 0}));
  if (d.has(6)) {
    std::string levels = d.add("CastLike", {d.input(6), d.input(1)});
    operands.push_back(d.add("Mul", {levels, d.add("Mul", {d.input(1), d.input(4)})}));
  }
  std::string result = d.compute("Gemm", operands);
  if (d.attribute("alpha").has_f())
    d.set(onnx::MakeAttribute("beta", d.attribute("alpha").f()));
  return d.has(7) ? d.quantize(result, 7) : result;
}

// `body` returns the name of the function's output.
template <std::string (*body)(Definition &)>
Operator definedBy(StringRef name) {
  return {.name = name,
          .domain = kMicrosoft,
          .define = [](const NodeProto &node, const Operands &inputs) {
            Definition definition(node, inputs);
            std::string result = body(definition);
            definition.function.add_output(result);
            return definition.function;
          }};
}

} // namespace

Family qOperators() {
  return {"ONNX Runtime's QOperator format",
          {definedBy<gemm>("QGemm"), definedBy<plain<2>>("QLinearAdd"),
           definedBy<plain<1>>("QLinearAveragePool"), definedBy<concatenate>("QLinearConcat"),
           definedBy<plain<1>>("QLinearGlobalAveragePool"), definedBy<plain<1>>("QLinearLeakyRelu"),
           definedBy<plain<2>>("QLinearMul"), definedBy<plain<1>>("QLinearSigmoid"),
           definedBy<softmax>("QLinearSoftmax"), definedBy<where>("QLinearWhere")}};
}

} // namespace mlc::importer
