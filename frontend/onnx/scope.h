// Walks graphs and functions, and keeps track of what their names stand for.
#ifndef MLC_FRONTEND_ONNX_SCOPE_H
#define MLC_FRONTEND_ONNX_SCOPE_H

#include "frontend/onnx/labels.h"
#include "frontend/onnx/model_file.h"
#include "frontend/onnx/node.h"
#include "frontend/onnx/node_order.h"
#include "llvm/ADT/StringMap.h"

namespace onnx {
class FunctionProto;
class GraphProto;
} // namespace onnx

namespace mlc::importer {

// Counted with every function call expanded and every loop over sequences unrolled.
constexpr int64_t kMaxNodes = 500'000;

struct Operator;

class Scope {
public:
  // The scope of the model's own graph. Refuses the model if any operator is unsupported.
  Scope(Builder &b, ModelFile &file);

  void define(llvm::StringRef name, Operand value);
  // The graph's inputs must be defined already.
  Operands importGraph(const onnx::GraphProto &graph);
  // A subgraph sees the names of this scope.
  Operands importSubgraph(const onnx::GraphProto &graph, const Operands &arguments);
  // Errors inside a built-in function are reported as the caller's.
  Operands importCall(const onnx::FunctionProto &function, const onnx::NodeProto &caller,
                      const Operands &arguments, bool isBuiltIn);
  // Only a model that uses ai.onnx.ml may have constants of text.
  Tensor importConstant(const onnx::TensorProto &tensor);
  // Gives `what` as the location of the operations and errors that come from `action`.
  void located(const llvm::Twine &what, llvm::function_ref<void()> action);

  [[nodiscard]] Builder &builder() const { return b; }
  [[nodiscard]] ModelFile &file() const;
  [[nodiscard]] Labels &labels() const;
  [[nodiscard]] int opset() const { return version; }

private:
  struct Model;

  Scope(const Scope &outer, bool seesOuterNames);
  [[nodiscard]] const Operand *find(llvm::StringRef name) const;
  [[nodiscard]] Operand lookUp(llvm::StringRef name) const;
  [[nodiscard]] const onnx::OpSchema &schemaFor(const onnx::NodeProto &node,
                                                const Operator &row) const;
  void importNodes(const Nodes &nodes);
  void importNode(const onnx::NodeProto &node);

  Builder &b;
  std::shared_ptr<Model> model;
  const Scope *parent = nullptr;
  int version = 0;
  int depth = 0;
  bool inBuiltIn = false;
  llvm::StringMap<Operand> values;
};

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_SCOPE_H
