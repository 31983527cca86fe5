#include "frontend/onnx/scope.h"

#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/weights.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

#include <onnx/defs/schema.h>

#include <set>

namespace mlc::importer {
namespace {

using google::protobuf::RepeatedPtrField;
using llvm::StringRef;
using llvm::Twine;
using onnx::NodeProto;

bool isDefaultDomain(StringRef domain) { return domain.empty() || domain == "ai.onnx"; }

// Of several versions of one domain, the highest holds.
int opsetOf(const RepeatedPtrField<onnx::OperatorSetIdProto> &imports, int otherwise) {
  Integers versions;
  for (const onnx::OperatorSetIdProto &entry : imports)
    if (isDefaultDomain(entry.domain()))
      versions.push_back(entry.version());
  if (versions.empty())
    return otherwise;
  int64_t version = *llvm::max_element(versions);
  if (version < 1 || version > kNewestOpset)
    refuse("it uses opset " + Twine(version) + ", and mlc knows those up to " +
           Twine(kNewestOpset));
  return static_cast<int>(version);
}

// 0 if the model does not use the domain.
int mlOpsetOf(const onnx::ModelProto &model) {
  int64_t version = 0;
  for (const onnx::OperatorSetIdProto &entry : model.opset_import())
    if (entry.domain() == kMachineLearning)
      version = std::max(version, entry.version());
  if (version > kNewestMlOpset)
    refuse("it uses version " + Twine(version) + " of ai.onnx.ml, and mlc knows those up to " +
           Twine(kNewestMlOpset));
  return static_cast<int>(version);
}

// What a user can do about an operator that mlc lacks.
StringRef adviceFor(const NodeProto &node) {
  if (isDefaultDomain(node.domain()) || node.domain() == kMachineLearning)
    return "Export the model without the steps that use text, maps or images; mlc takes tensors of "
           "numbers.";
  if (StringRef(node.domain()).starts_with(kMicrosoft) ||
      StringRef(node.domain()).starts_with("com.ms."))
    return "Give mlc the model as it was before ONNX Runtime optimised it.";
  return "Export the model with standard operators in the place of custom ones.";
}

Nodes pointersTo(const RepeatedPtrField<NodeProto> &nodes) {
  return Nodes(nodes.pointer_begin(), nodes.pointer_end());
}

// Replaces the references to a function's attributes in its body. One without a value is dropped.
void bindAttributes(RepeatedPtrField<NodeProto> &nodes,
                    const llvm::StringMap<const onnx::AttributeProto *> &given) {
  for (NodeProto &node : nodes) {
    RepeatedPtrField<onnx::AttributeProto> bound;
    for (onnx::AttributeProto &attribute : *node.mutable_attribute()) {
      if (attribute.ref_attr_name().empty()) {
        if (attribute.has_g())
          bindAttributes(*attribute.mutable_g()->mutable_node(), given);
        bound.Add(std::move(attribute));
      } else if (const onnx::AttributeProto *value = given.lookup(attribute.ref_attr_name())) {
        bound.Add(onnx::AttributeProto(*value));
        bound.rbegin()->set_name(attribute.name());
      }
    }
    node.mutable_attribute()->Swap(&bound);
  }
}

const Operator *operatorFor(const NodeProto &node) {
  return findOperator(isDefaultDomain(node.domain()) ? "" : llvm::StringRef(node.domain()),
                      node.op_type());
}

} // namespace

struct Scope::Model {
  [[nodiscard]] const onnx::FunctionProto *functionFor(const NodeProto &node) const {
    if (isDefaultDomain(node.domain()) && operatorFor(node))
      return nullptr;
    auto found = functions.find({node.domain(), node.op_type(), node.overload()});
    return found == functions.end() ? nullptr : found->second;
  }

  // Looks at all that the graph can reach, so that one message lists every operator that is
  // missing.
  void checkSupport() const {
    std::set<std::string> unsupported;
    std::set<StringRef> advice;
    std::set<const onnx::FunctionProto *> seen;
    Nodes pending = pointersTo(file.model().graph().node());
    for (int64_t i = 0; i < pending.size(); ++i) {
      const NodeProto &node = *pending[i];
      auto visit = [&](const auto &body) { llvm::append_range(pending, pointersTo(body.node())); };
      for (const onnx::AttributeProto &attribute : node.attribute())
        visit(attribute.g());
      if (const onnx::FunctionProto *function = functionFor(node)) {
        if (seen.insert(function).second)
          visit(*function);
      } else if (!operatorFor(node)) {
        std::string prefix = isDefaultDomain(node.domain()) ? "" : node.domain() + ".";
        unsupported.insert(printable(prefix + node.op_type()));
        advice.insert(adviceFor(node));
      }
    }
    if (!unsupported.empty())
      refuse("unsupported operators: " + llvm::join(unsupported, ", ") + "\n" +
             llvm::join(advice, "\n"));
    if (pending.size() > kMaxNodes)
      refuseSize();
  }

  [[noreturn]] static void refuseSize() {
    refuse("the model is past the limit of " + Twine(kMaxNodes) + " nodes");
  }

  // Refuses a few functions that call each other many times before any of them is expanded.
  int64_t countNodes(const RepeatedPtrField<NodeProto> &nodes, int depth) {
    if (depth > kMaxNesting)
      refuse("functions call themselves, or they and subgraphs nest deeper than the limit of " +
             Twine(kMaxNesting));
    int64_t count = 0;
    for (const NodeProto &node : nodes) {
      ++count;
      for (const onnx::AttributeProto &attribute : node.attribute())
        if (attribute.has_g())
          count += countNodes(attribute.g().node(), depth + 1);
      if (const onnx::FunctionProto *function = functionFor(node)) {
        if (!sizes.contains(function))
          sizes[function] = countNodes(function->node(), depth + 1);
        count += sizes[function];
      }
      if (count > kMaxNodes)
        refuseSize();
    }
    return count;
  }

  ModelFile &file;
  std::map<std::tuple<StringRef, StringRef, StringRef>, const onnx::FunctionProto *> functions;
  std::map<const onnx::FunctionProto *, int64_t> sizes;
  int64_t nodesImported = 0;
  int mlOpset = mlOpsetOf(file.model());
  Labels labels;
};

Scope::Scope(Builder &b, ModelFile &file)
    : b(b), model(std::make_shared<Model>(Model{file})),
      version(opsetOf(file.model().opset_import(), 0)) {
  for (const onnx::FunctionProto &function : file.model().functions())
    model->functions[{function.domain(), function.name(), function.overload()}] = &function;
  model->checkSupport();
  model->countNodes(file.model().graph().node(), 0);
}

Scope::Scope(const Scope &outer, bool seesOuterNames)
    : b(outer.b), model(outer.model), parent(seesOuterNames ? &outer : nullptr),
      version(outer.version), depth(outer.depth + 1), inBuiltIn(outer.inBuiltIn) {
  if (depth > 2 * kMaxNesting)
    refuse("functions and subgraphs nest deeper than the limit of " + Twine(kMaxNesting));
  if (++model->nodesImported > kMaxNodes)
    Model::refuseSize();
}

ModelFile &Scope::file() const { return model->file; }

Labels &Scope::labels() const { return model->labels; }

Tensor Scope::importConstant(const onnx::TensorProto &tensor) {
  if (tensor.data_type() != onnx::TensorProto::STRING || model->mlOpset == 0)
    return importWeight(b, file(), tensor);
  return labels().encode(b, Shape(tensor.dims().begin(), tensor.dims().end()),
                         List<StringRef>(tensor.string_data().begin(), tensor.string_data().end()));
}

void Scope::define(StringRef name, Operand value) {
  if (!name.empty() && !values.try_emplace(name, std::move(value)).second)
    refuse(quote(name) + " is defined twice");
}

const Operand *Scope::find(StringRef name) const {
  if (auto found = values.find(name); found != values.end())
    return &found->second;
  return parent ? parent->find(name) : nullptr;
}

Operand Scope::lookUp(StringRef name) const {
  if (name.empty())
    return {};
  const Operand *value = find(name);
  if (!value)
    refuse("nothing produces " + quote(name));
  return value->isTensor() ? b.resolve(value->tensor()) : *value;
}

void Scope::located(const Twine &what, llvm::function_ref<void()> action) {
  if (inBuiltIn)
    return action();
  llvm::SaveAndRestore<mlir::Location> location(b.loc,
                                                mlir::NameLoc::get(b.ir.getStringAttr(what)));
  try {
    action();
  } catch (ImportError &error) {
    if (!std::exchange(error.located, true))
      error.message = (what + ": " + error.message).str();
    throw;
  }
}

const onnx::OpSchema &Scope::schemaFor(const NodeProto &node, const Operator &row) const {
  if (row.schema)
    return *row.schema;
  int opset = row.domain.empty() ? version : model->mlOpset;
  if (opset == 0)
    refuse("the model names no opset for " +
           (row.domain.empty() ? "the default domain" : row.domain.str()));
  const onnx::OpSchema *schema =
      onnx::OpSchemaRegistry::Schema(node.op_type(), opset, row.domain.str());
  if (!schema)
    refuse(printable(node.op_type()) + " is not in opset " + Twine(opset));
  return *schema;
}

void Scope::importNode(const NodeProto &node) {
  if (++model->nodesImported > kMaxNodes)
    Model::refuseSize();
  Operands inputs;
  for (const std::string &name : node.input())
    inputs.push_back(lookUp(name));
  Operands outputs;
  if (const onnx::FunctionProto *function = model->functionFor(node)) {
    outputs = importCall(*function, node, inputs, /*isBuiltIn=*/false);
  } else if (const Operator *row = operatorFor(node); !row) {
    refuse(printable(node.op_type()) + " is not supported");
  } else if (row->define) {
    outputs = importCall(row->define(node, inputs), node, inputs, /*isBuiltIn=*/true);
  } else {
    outputs = row->import(Node(*this, node, schemaFor(node, *row), std::move(inputs)));
  }

  for (int i = 0; i < node.output_size(); ++i) {
    if (node.output(i).empty())
      continue;
    if (i >= outputs.size())
      refuse("it names " + Twine(node.output_size()) + " outputs, but has " +
             Twine(outputs.size()));
    if (outputs[i].isTensor() && outputs[i].tensor().rank() > kMaxRank)
      refuse("the rank of its result is past the limit of " + Twine(kMaxRank));
    define(node.output(i), std::move(outputs[i]));
  }
}

void Scope::importNodes(const Nodes &nodes) {
  for (const NodeProto *node : inDependencyOrder(nodes))
    located(describe(*node), [&] { importNode(*node); });
}

Operands Scope::importGraph(const onnx::GraphProto &graph) {
  auto defineWeight = [&](const std::string &name, llvm::function_ref<Tensor()> import) {
    located("initializer " + quote(name), [&] { define(name, import()); });
  };
  for (const onnx::TensorProto &weight : graph.initializer())
    defineWeight(weight.name(), [&] { return importConstant(weight); });
  for (const onnx::SparseTensorProto &weight : graph.sparse_initializer())
    defineWeight(weight.values().name(), [&] { return importWeight(b, file(), weight); });
  importNodes(pointersTo(graph.node()));
  Operands outputs;
  for (const onnx::ValueInfoProto &output : graph.output())
    outputs.push_back(lookUp(output.name()));
  return outputs;
}

Operands Scope::importSubgraph(const onnx::GraphProto &graph, const Operands &arguments) {
  // Old IR versions list initializers as further inputs.
  if (graph.input_size() < arguments.size() ||
      graph.input_size() > arguments.size() + graph.initializer_size())
    refuse("its subgraph has " + Twine(graph.input_size()) + " inputs, but needs " +
           Twine(arguments.size()));
  Scope inner(*this, /*seesOuterNames=*/true);
  for (int i = 0; i < arguments.size(); ++i)
    inner.define(graph.input(i).name(), arguments[i]);
  return inner.importGraph(graph);
}

Operands Scope::importCall(const onnx::FunctionProto &function, const NodeProto &caller,
                           const Operands &arguments, bool isBuiltIn) {
  if (arguments.size() > function.input_size())
    refuse("it has " + Twine(arguments.size()) + " inputs, but its function takes " +
           Twine(function.input_size()));
  Scope inner(*this, /*seesOuterNames=*/false);
  inner.version = opsetOf(function.opset_import(), version);
  inner.inBuiltIn = isBuiltIn;
  for (int i = 0; i < function.input_size(); ++i)
    inner.define(function.input(i), i < arguments.size() ? arguments[i] : Operand());

  llvm::StringMap<const onnx::AttributeProto *> given;
  for (const auto *attributes : {&function.attribute_proto(), &caller.attribute()})
    for (const onnx::AttributeProto &attribute : *attributes)
      given[attribute.name()] = &attribute;
  RepeatedPtrField<NodeProto> body = function.node();
  bindAttributes(body, given);
  inner.importNodes(pointersTo(body));

  Operands outputs;
  for (int i = 0; i < std::min(function.output_size(), caller.output_size()); ++i)
    outputs.push_back(caller.output(i).empty() ? Operand() : inner.lookUp(function.output(i)));
  return outputs;
}

} // namespace mlc::importer
