#include "frontend/onnx/node.h"

#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/scope.h"
#include "frontend/onnx/weights.h"
#include "llvm/ADT/StringExtras.h"

#include <onnx/defs/schema.h>

namespace mlc::importer {
namespace {

using llvm::StringRef;

// As schemas spell it.
std::string typeName(const Operand &operand) {
  if (operand.isTensor())
    return ("tensor(" + nameOf(operand.tensor().type) + ")").str();
  return ("seq(tensor(" + nameOf(operand.sequence().type) + "))").str();
}

onnx::TypeProto typeProto(const Operand &operand) {
  onnx::TypeProto proto;
  if (operand.isTensor()) {
    proto.mutable_tensor_type()->set_elem_type(static_cast<int>(operand.tensor().type));
    onnx::TensorShapeProto *shape = proto.mutable_tensor_type()->mutable_shape();
    for (Dim size : operand.tensor().shape)
      if (onnx::TensorShapeProto::Dimension *dim = shape->add_dim(); size.isConstant())
        dim->set_dim_value(size.constant());
  } else if (!operand.isNone()) {
    proto.mutable_sequence_type()->mutable_elem_type()->mutable_tensor_type()->set_elem_type(
        static_cast<int>(operand.sequence().type));
  }
  return proto;
}

bool onlyMovesText(StringRef type) {
  return llvm::is_contained({"ArrayFeatureExtractor", "Cast", "Concat", "Flatten", "Gather",
                             "Identity", "LabelEncoder", "Reshape", "Slice", "Squeeze", "Unsqueeze",
                             "Where"},
                            type);
}

void checkInputTypes(const onnx::OpSchema &schema, const Operands &inputs) {
  llvm::StringMap<std::string> bound;
  for (auto [position, input] : llvm::enumerate(inputs)) {
    if (input.isNone())
      continue;
    const auto &formal = schema.inputs()[std::min(position, schema.inputs().size() - 1)];
    if (formal.GetTypes().empty())
      refuse("its input " + formal.GetName() + " is not supported");
    if (input.isTensor() && input.tensor().type == Element::Text && !onlyMovesText(schema.Name()))
      refuse("its input " + formal.GetName() +
             " is text, which mlc holds only as a classifier's labels");
    std::string name = typeName(input);
    std::string optional = "optional(" + name + ")";
    if (llvm::none_of(formal.GetTypes(),
                      [&](onnx::DataType type) { return *type == name || *type == optional; }))
      refuse("its input " + formal.GetName() + " cannot be a " + name);
    const std::string &first = bound.try_emplace(formal.GetTypeStr(), name).first->second;
    if (formal.GetIsHomogeneous() && first != name)
      refuse(llvm::Twine("its inputs mix the types ") + first + " and " + name);
  }
}

} // namespace

const Tensor &Operand::tensor() const {
  if (!isTensor())
    refuse(isNone() ? "a value is missing where a tensor is needed"
                    : "a sequence stands where a tensor is needed");
  return std::get<Tensor>(*this);
}

const Sequence &Operand::sequence() const {
  if (!std::holds_alternative<Sequence>(*this))
    refuse("a sequence is needed");
  return std::get<Sequence>(*this);
}

Node::Node(Scope &scope, const onnx::NodeProto &proto, const onnx::OpSchema &schema, Operands given)
    : b(scope.builder()), inputs(std::move(given)), version(schema.SinceVersion()), scope(scope),
      proto(proto), schema(schema) {
  try {
    // Exporters still write Upsample and Scatter, whose schemas reject every node as deprecated.
    if (!schema.Deprecated())
      schema.Verify(proto);
  } catch (const std::runtime_error &error) {
    refuse(printable(error.what()));
  }
  if (inputs.size() > schema.max_input())
    refuse("it has too many inputs");
  checkInputTypes(schema, inputs);
}

const Tensor &Node::operator[](int64_t input) const {
  if (!has(input))
    refuse("its input " + llvm::Twine(input) + " is missing");
  return inputs[input].tensor();
}

std::optional<Tensor> Node::optional(int64_t input) const {
  return has(input) ? std::optional((*this)[input]) : std::nullopt;
}

Tensors Node::tensors() const {
  return inputs.map([](const Operand &input) { return input.tensor(); });
}

StringRef Node::type() const { return proto.op_type(); }

int64_t Node::outputCount() const { return proto.output_size(); }

bool Node::wants(int64_t output) const {
  return output < outputCount() && !proto.output(static_cast<int>(output)).empty();
}

const onnx::AttributeProto *Node::find(StringRef name) const {
  for (const onnx::AttributeProto &attribute : proto.attribute())
    if (attribute.name() == name)
      return &attribute;
  auto declared = schema.attributes().find(name.str());
  if (declared == schema.attributes().end() || !declared->second.default_value.has_type())
    return nullptr;
  return &declared->second.default_value;
}

const onnx::AttributeProto &Node::get(StringRef name) const {
  const onnx::AttributeProto *attribute = find(name);
  if (!attribute)
    refuse("its attribute '" + name + "' is missing");
  return *attribute;
}

int64_t Node::integer(StringRef name) const { return get(name).i(); }

int64_t Node::count(StringRef name) const {
  if (integer(name) < 1 || !llvm::isInt<32>(integer(name)))
    refuse("its " + name + " is out of range");
  return integer(name);
}

double Node::real(StringRef name) const { return get(name).f(); }

StringRef Node::text(StringRef name) const { return get(name).s(); }

StringRef Node::choice(StringRef name, const List<StringRef> &options) const {
  if (!has(name))
    return options[0];
  if (!options.contains(text(name)))
    refuse("its " + name + " is " + quote(text(name)) + ", not one of " +
           llvm::join(options, ", "));
  return text(name);
}

Integers Node::integers(StringRef name, const Integers &otherwise) const {
  return has(name) ? Integers(get(name).ints().begin(), get(name).ints().end()) : otherwise;
}

List<double> Node::reals(StringRef name) const {
  return has(name) ? List<double>(get(name).floats().begin(), get(name).floats().end())
                   : List<double>();
}

List<StringRef> Node::texts(StringRef name) const {
  return has(name) ? List<StringRef>(get(name).strings().begin(), get(name).strings().end())
                   : List<StringRef>();
}

Tensor Node::tensor(StringRef name) const {
  const onnx::AttributeProto &attribute = get(name);
  return attribute.has_sparse_tensor() ? importWeight(b, scope.file(), attribute.sparse_tensor())
                                       : scope.importConstant(attribute.t());
}

Element Node::element(StringRef name, Element otherwise) const {
  return flag(name) ? elementFromOnnx(integer(name)) : otherwise;
}

std::optional<Shape> Node::list(StringRef attribute, int64_t input) const {
  if (has(attribute))
    return integers(attribute).as<Dim>();
  return has(input) ? std::optional(b.dimsOf((*this)[input])) : std::nullopt;
}

std::optional<Integers> Node::axes(int64_t input) const {
  std::optional<Shape> axes = list("axes", input);
  if (!axes)
    return std::nullopt;
  return axes->map([&](Dim axis) { return b.constant(axis, "its axes"); });
}

Operands Node::call(StringRef graph, const Operands &arguments) const {
  return scope.importSubgraph(get(graph).g(), arguments);
}

Operands Node::apply(StringRef type, const Operands &operands) const {
  constexpr int kOpset = 22;
  const onnx::OpSchema &standard = *onnx::OpSchemaRegistry::Schema(type.str(), kOpset);
  onnx::NodeProto node;
  node.set_op_type(type.str());
  for (const Operand &input : operands)
    node.add_input(input.isNone() ? "" : "input");
  for (int i = 0; i < standard.max_output(); ++i)
    node.add_output(i < standard.min_output() || wants(i) ? "output" : "");
  for (const onnx::AttributeProto &attribute : proto.attribute())
    if (standard.attributes().contains(attribute.name()))
      *node.add_attribute() = attribute;
  return findOperator("", type)->import(Node(scope, node, standard, operands));
}

Labels &Node::labels() const { return scope.labels(); }

Operands Node::expand() const {
  onnx::FunctionProto function;
  if (schema.HasContextDependentFunction()) {
    std::vector<onnx::TypeProto> types = inputs.map(typeProto);
    onnx::FunctionBodyBuildContextImpl context(proto, types);
    try {
      if (!schema.BuildContextDependentFunction(context, function, scope.opset()))
        refuse("its attributes or input types do not fit together");
    } catch (const std::runtime_error &error) {
      refuse(printable(error.what()));
    }
  } else {
    function = *schema.GetFunction();
  }
  for (const auto &[name, attribute] : schema.attributes())
    if (attribute.default_value.has_type())
      *function.add_attribute_proto() = attribute.default_value;
  return scope.importCall(function, proto, inputs, /*isBuiltIn=*/true);
}

} // namespace mlc::importer
