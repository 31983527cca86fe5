// A node as the code for its operator sees it.
#ifndef MLC_FRONTEND_ONNX_NODE_H
#define MLC_FRONTEND_ONNX_NODE_H

#include "frontend/builder/builder.h"

namespace onnx {
class AttributeProto;
class NodeProto;
class OpSchema;
} // namespace onnx

namespace mlc::importer {

class Labels;
class Scope;

// Sequences exist only during the import, as lists of tensors.
struct Sequence {
  Element type;
  Tensors items;
};

// What a name in a graph stands for. An optional is its content, or nothing.
struct Operand : std::variant<std::monostate, Tensor, Sequence> {
  using variant::variant;

  [[nodiscard]] bool isNone() const { return std::holds_alternative<std::monostate>(*this); }
  [[nodiscard]] bool isTensor() const { return std::holds_alternative<Tensor>(*this); }
  [[nodiscard]] const Tensor &tensor() const;
  [[nodiscard]] const Sequence &sequence() const;
};

using Operands = List<Operand>;

// A node's outputs. It may have more than the node asks for.
struct Results : Operands {
  Results(std::initializer_list<Operand> outputs) : Operands(outputs) {}
  Results(const Tensor &output) : Operands{output} {}
  Results(const Tensors &outputs) : Operands(outputs.as<Operand>()) {}
  Results(Operands outputs) : Operands(std::move(outputs)) {}
};

// The node has been checked against its schema: the counts and types of its inputs, and the names
// and types of its attributes. Shapes and values are for the operator to check.
class Node {
public:
  Node(Scope &scope, const onnx::NodeProto &proto, const onnx::OpSchema &schema, Operands inputs);

  Builder &b;
  const Operands inputs;
  // The opset that last changed this operator's meaning.
  const int version;

  [[nodiscard]] bool has(int64_t input) const {
    return input < inputs.size() && !inputs[input].isNone();
  }
  const Tensor &operator[](int64_t input) const;
  [[nodiscard]] std::optional<Tensor> optional(int64_t input) const;
  [[nodiscard]] Operand operand(int64_t input) const {
    return has(input) ? inputs[input] : Operand();
  }
  [[nodiscard]] Tensors tensors() const;
  // Such as "Conv".
  [[nodiscard]] llvm::StringRef type() const;
  [[nodiscard]] int64_t outputCount() const;
  [[nodiscard]] bool wants(int64_t output) const;

  // Whether the node or its schema gives the attribute a value.
  [[nodiscard]] bool has(llvm::StringRef attribute) const { return find(attribute) != nullptr; }
  [[nodiscard]] int64_t integer(llvm::StringRef name) const;
  [[nodiscard]] int64_t integer(llvm::StringRef name, int64_t otherwise) const {
    return has(name) ? integer(name) : otherwise;
  }
  [[nodiscard]] bool flag(llvm::StringRef name) const { return integer(name, 0) != 0; }
  // A positive integer of at most 32 bits.
  [[nodiscard]] int64_t count(llvm::StringRef name) const;
  [[nodiscard]] double real(llvm::StringRef name) const;
  [[nodiscard]] llvm::StringRef text(llvm::StringRef name) const;
  // The attribute, which must be one of `options`, or the first of them if it is absent.
  [[nodiscard]] llvm::StringRef choice(llvm::StringRef name,
                                       const List<llvm::StringRef> &options) const;
  [[nodiscard]] Integers integers(llvm::StringRef name, const Integers &otherwise = {}) const;
  [[nodiscard]] List<double> reals(llvm::StringRef name) const;
  [[nodiscard]] List<llvm::StringRef> texts(llvm::StringRef name) const;
  [[nodiscard]] Tensor tensor(llvm::StringRef name) const;
  // An attribute that names an element type, where 0 is none.
  [[nodiscard]] Element element(llvm::StringRef name, Element otherwise) const;
  [[nodiscard]] int64_t axis(int64_t rank) const { return checkedAxis(integer("axis"), rank); }

  // A list that older opsets give as an attribute and newer ones as an input.
  [[nodiscard]] std::optional<Shape> list(llvm::StringRef attribute, int64_t input) const;
  // The same for "axes", which must be constant.
  [[nodiscard]] std::optional<Integers> axes(int64_t input) const;

  // Imports a subgraph at the builder's position.
  [[nodiscard]] Operands call(llvm::StringRef graph, const Operands &arguments) const;
  // Imports the function that libonnx defines this operator by.
  [[nodiscard]] Operands expand() const;
  // Imports a standard operator, with those of this node's attributes that it has.
  [[nodiscard]] Operands apply(llvm::StringRef type, const Operands &operands) const;

  [[nodiscard]] Labels &labels() const;

private:
  [[nodiscard]] const onnx::AttributeProto *find(llvm::StringRef name) const;
  [[nodiscard]] const onnx::AttributeProto &get(llvm::StringRef name) const;

  Scope &scope;
  const onnx::NodeProto &proto;
  const onnx::OpSchema &schema;
};

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_NODE_H
