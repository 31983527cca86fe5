#include "frontend/onnx/importer.h"

#include "frontend/builder/broadcast.h"
#include "frontend/builder/constants.h"
#include "frontend/builder/reduction.h"
#include "frontend/onnx/scope.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/StringSet.h"

#include <clocale>
#include <onnx/onnx_pb.h>

using namespace mlir;

namespace mlc::importer {
namespace {

using Dimension = onnx::TensorShapeProto::Dimension;

// Some exporters write a placeholder for every size that they do not know.
StringRef dimName(const Dimension &dim) {
  return llvm::is_contained({"?", "None", "-1"}, dim.dim_param()) ? StringRef() : dim.dim_param();
}

bool isFixed(const Dimension &dim) { return dim.has_dim_value() && dim.dim_value() >= 0; }

void checkCrossesBoundary(Element type) {
  if (bitsOf(type) == 4)
    refuse(nameOf(type) + " can be used inside a model, but not for its inputs and outputs");
}

// The arguments that `value` is computed from, and for each whether its elements matter.
std::map<unsigned, bool> argumentsBehind(Value value, Block *entry) {
  std::map<unsigned, bool> arguments;
  llvm::DenseSet<Operation *> seen;
  SmallVector<Value> pending{value};
  while (!pending.empty()) {
    Value next = pending.pop_back_val();
    auto argument = dyn_cast<BlockArgument>(next);
    if (argument && argument.getOwner() == entry) {
      arguments[argument.getArgNumber()] = true;
      continue;
    }
    Operation *op = argument ? argument.getOwner()->getParentOp() : next.getDefiningOp();
    if (auto dim = dyn_cast<tensor::DimOp>(op)) {
      auto source = dyn_cast<BlockArgument>(dim.getSource());
      if (source && source.getOwner() == entry) {
        arguments.try_emplace(source.getArgNumber(), false);
        continue;
      }
    }
    if (!seen.insert(op).second)
      continue;
    // The body of a loop that is still being built says nothing about its trip count.
    if (argument)
      llvm::append_range(pending, op->getOperands());
    else
      op->walk([&](Operation *inner) { llvm::append_range(pending, inner->getOperands()); });
  }
  return arguments;
}

class Importer {
public:
  Importer(func::FuncOp function, ModelFile &file, const LoadOptions &options)
      : function(function), graph(file.model().graph()), options(options),
        b(function.addEntryBlock()), scope(b, file) {
    llvm::StringSet<> weights;
    for (const onnx::TensorProto &weight : graph.initializer())
      weights.insert(weight.name());
    for (const onnx::SparseTensorProto &weight : graph.sparse_initializer())
      weights.insert(weight.values().name());
    for (const onnx::ValueInfoProto &input : graph.input())
      if (!weights.contains(input.name()))
        inputs.push_back(&input);
  }

  llvm::Error run() {
    InputsNeededError request;
    for (const onnx::ValueInfoProto *input : inputs) {
      request.inputs.push_back(input->name());
      request.reason = "the model does not say what rank its inputs have";
      if (input->type().has_tensor_type() && !input->type().tensor_type().has_shape() &&
          !pinnedShape(*input))
        request.needs.push_back({input->name(), false});
    }
    if (!request.needs.empty())
      return llvm::make_error<InputsNeededError>(request);
    try {
      forEach(inputs, "input", [&](const onnx::ValueInfoProto &input) { pinNames(input); });
      forEach(inputs, "input", [&](const onnx::ValueInfoProto &input) { addInput(input); });
      Operands results = scope.importGraph(graph);
      fixCacheSizes();
      addOutputs(results);
    } catch (const ImportError &error) {
      if (error.kind != ImportError::Kind::NotConstant)
        throw;
      request.reason = error.message;
      for (auto [argument, value] : argumentsBehind(error.unknown, &function.front()))
        request.needs.push_back(
            {inputs[argument]->name(), value,
             cast<ShapedType>(function.getArgument(argument).getType()).getRank()});
      if (request.needs.empty() || llvm::any_of(request.needs, [&](const auto &need) {
            return options.values.contains(need.name);
          }))
        throw;
      return llvm::make_error<InputsNeededError>(request);
    }
    return llvm::Error::success();
  }

private:
  using Declarations = List<const onnx::ValueInfoProto *>;

  void forEach(const Declarations &values, StringRef kind,
               function_ref<void(const onnx::ValueInfoProto &)> action) {
    for (const onnx::ValueInfoProto *value : values)
      scope.located(kind + " " + quote(value->name()), [&] { action(*value); });
  }

  [[nodiscard]] const std::vector<int64_t> *pinnedShape(const onnx::ValueInfoProto &input) const {
    if (auto bound = options.values.find(input.name()); bound != options.values.end())
      return &bound->second.shape;
    auto pinned = options.shapes.find(input.name());
    return pinned == options.shapes.end() ? nullptr : &pinned->second;
  }

  // A size that is pinned in one input is pinned wherever else its name occurs.
  void pinNames(const onnx::ValueInfoProto &input) {
    const std::vector<int64_t> *pinned = pinnedShape(input);
    if (!pinned || !input.type().tensor_type().has_shape())
      return;
    const auto &declared = input.type().tensor_type().shape().dim();
    std::string given = "the shape " + describe(Shape(pinned->begin(), pinned->end()));
    if (std::cmp_not_equal(pinned->size(), declared.size()))
      refuse(given + " does not have its rank of " + Twine(declared.size()));
    for (auto [dim, size] : llvm::zip(declared, *pinned)) {
      if (size == -1)
        continue;
      Dim expected = isFixed(dim) ? dim.dim_value() : size;
      if (!dimName(dim).empty())
        expected = namedSizes.try_emplace(dimName(dim), size).first->second;
      if (expected != size)
        refuse(given + " has " + Twine(size) + " where " + expected.str() + " is needed");
    }
  }

  DictionaryAttr signature(StringRef name, Element type, const List<StringRef> &dimNames) {
    NamedAttrList attributes;
    attributes.set("mlc.name", b.ir.getStringAttr(name));
    attributes.set("mlc.dim_names", b.ir.getStrArrayAttr(dimNames));
    if (isUnsigned(type) && type != Element::Bool)
      attributes.set("mlc.unsigned", b.ir.getUnitAttr());
    return attributes.getDictionary(b.ir.getContext());
  }

  void addInput(const onnx::ValueInfoProto &input) {
    if (!input.type().has_tensor_type())
      refuse("only tensors can be a model's inputs, not sequences, maps or optionals");
    Element type = elementFromOnnx(input.type().tensor_type().elem_type());
    checkCrossesBoundary(type);
    const auto &declared = input.type().tensor_type().shape().dim();
    Sizes sizes;
    List<StringRef> names;
    for (const Dimension &dim : declared) {
      names.push_back(dimName(dim));
      sizes.push_back(isFixed(dim) ? std::optional<Dim>(dim.dim_value()) : std::nullopt);
      if (auto named = namedSizes.find(dimName(dim)); named != namedSizes.end())
        sizes.back() = named->second;
    }
    if (const std::vector<int64_t> *pinned = pinnedShape(input)) {
      sizes.resize(pinned->size());
      for (auto [size, given] : llvm::zip(sizes, *pinned))
        if (given != -1)
          size = given;
    }
    names.resize(sizes.size());
    if (sizes.size() > kMaxRank)
      refuse("its rank is past the limit of " + Twine(kMaxRank));

    Tensor tensor{function.front().addArgument(b.typeOf(type, sizes), b.loc), type};
    for (int64_t i = 0; i < sizes.size(); ++i) {
      if (!sizes[i] && names[i].empty())
        sizes[i] = b.measure(tensor.value, i);
      else if (!sizes[i] && !namedSizes.contains(names[i]))
        namedSizes[names[i]] = b.measure(tensor.value, i, printable(names[i]));
      tensor.shape.push_back(sizes[i].value_or(namedSizes.lookup(names[i])));
    }
    argumentAttributes.push_back(signature(input.name(), type, names));
    auto bound = options.values.find(input.name());
    scope.define(input.name(),
                 bound == options.values.end() ? tensor : bind(tensor, bound->second));
  }

  // ONNX Runtime GenAI leaves the head size of its caches open, and kernels need their strides. A
  // named size that every call checks to be one number becomes that number in their signature.
  void fixCacheSizes() {
    llvm::StringSet<> attended;
    for (const onnx::NodeProto &node : graph.node())
      if (llvm::is_contained({"GroupQueryAttention", "MultiHeadAttention"}, node.op_type()))
        attended.insert_range(node.input());
    for (auto [argument, input] : llvm::zip(function.getArguments(), inputs)) {
      // Other operations tie their own types to their operands'.
      if (!attended.contains(input->name()) ||
          !llvm::all_of(argument.getUsers(), llvm::IsaPred<tensor::CastOp, tensor::DimOp>))
        continue;
      auto type = cast<RankedTensorType>(argument.getType());
      SmallVector<int64_t> sizes(type.getShape());
      for (auto [size, dim] : llvm::zip(sizes, input->type().tensor_type().shape().dim()))
        if (auto named = namedSizes.find(dimName(dim)); named != namedSizes.end())
          if (Dim fixed = b.resolve(named->second); fixed.isConstant() && fixed.constant() >= 0)
            size = fixed.constant();
      argument.setType(type.clone(sizes));
    }
  }

  Tensor bind(const Tensor &argument, const BoundValue &value) {
    Tensor constant = constantFromBytes(b, argument.type, argument.shape, value.bytes);
    Tensor same = Reduction(b, argument.shape, iota(0, argument.rank()))
                      .reduce(b.scalar(Element::Bool, 1),
                              elementwise(b, Element::Bool, {argument, constant},
                                          [](const Point &p) {
                                            return (p[0] == p[1]) | (isNan(p[0]) & isNan(p[1]));
                                          }),
                              {}, [](const Point &p) { return p.accumulator & p[0]; });
    b.checkAtRunTime(b.only(same), "it differs from the value that the model was compiled for");
    return constant;
  }

  // A name promises equal sizes, so an output shares one with an input only where that is proved.
  List<StringRef> dimNames(const onnx::ValueInfoProto &output, const Shape &shape) {
    const auto &declared = output.type().tensor_type().shape().dim();
    List<StringRef> names(shape.size());
    for (int i = 0; i < shape.size(); ++i) {
      StringRef name = declared.size() == shape.size() ? dimName(declared[i]) : "";
      if (!name.empty() &&
          b.resolve(namedSizes.try_emplace(name, shape[i]).first->second) == shape[i])
        names[i] = name;
    }
    return names;
  }

  void addOutputs(const Operands &results) {
    if (results.empty())
      refuse("the graph has no outputs");
    SmallVector<Value> values;
    SmallVector<DictionaryAttr> attributes;
    Declarations outputs(graph.output().pointer_begin(), graph.output().pointer_end());
    forEach(outputs, "output", [&](const onnx::ValueInfoProto &output) {
      const Operand &result = results[static_cast<int64_t>(values.size())];
      if (!result.isTensor())
        refuse("only tensors can be a model's outputs, not sequences or optionals");
      const Tensor &tensor = result.tensor();
      checkCrossesBoundary(tensor.type);
      if (int declared = output.type().tensor_type().elem_type();
          declared != 0 && declared != static_cast<int>(tensor.type))
        refuse("it is declared as " + nameOf(elementFromOnnx(declared)) + ", but computed as " +
               nameOf(tensor.type));
      values.push_back(tensor.value);
      attributes.push_back(signature(output.name(), tensor.type, dimNames(output, tensor.shape)));
    });
    func::ReturnOp::create(b.ir, b.loc, values);
    function.setType(
        b.ir.getFunctionType(function.front().getArgumentTypes(), ValueRange(values).getTypes()));
    function.setAllArgAttrs(argumentAttributes);
    function.setAllResultAttrs(attributes);
    for (const auto &[name, texts] :
         {std::pair("mlc.labels", scope.labels().all()),
          std::pair("mlc.score_names", scope.labels().scoreNames(values))})
      if (!texts.empty())
        function->getParentOp()->setAttr(name, b.ir.getStrArrayAttr(texts.as<StringRef>()));
  }

  func::FuncOp function;
  const onnx::GraphProto &graph;
  const LoadOptions &options;
  Builder b;
  Scope scope;
  Declarations inputs;
  llvm::StringMap<Dim> namedSizes;
  SmallVector<DictionaryAttr> argumentAttributes;
};

// Gives this thread the C locale while it lives. libonnx reads numbers with strtod, in a text model
// and in the functions that define its own operators, and a host may have set a decimal comma.
class PlainLocale {
public:
  PlainLocale() = default;
  ~PlainLocale() { uselocale(previous); }
  PlainLocale(const PlainLocale &) = delete;
  PlainLocale &operator=(const PlainLocale &) = delete;

private:
  static locale_t plain() {
    static locale_t locale = newlocale(LC_ALL_MASK, "C", nullptr);
    return locale;
  }

  locale_t previous = uselocale(plain());
};

// The builder emits every index, size and known element, whether or not it is then used.
void eraseDeadCode(func::FuncOp function) {
  function.getBody().walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });
}

void verifyImported(ModuleOp module) {
  std::string problem;
  ScopedDiagnosticHandler handler(module.getContext(), [&](Diagnostic &diagnostic) {
    if (auto name = dyn_cast<NameLoc>(diagnostic.getLocation()))
      problem = name.getName().str() + ": ";
    problem += "the model is inconsistent: " + printable(diagnostic.str());
  });
  if (failed(verify(module)))
    refuse(problem);
}

} // namespace
} // namespace mlc::importer

llvm::Expected<mlc::LoadedModel> mlc::importOnnx(MLIRContext &context, const MappedFile &file,
                                                 bool isText, const LoadOptions &options) {
  using namespace importer;
  loadBuilderDialects(context);
  context.loadDialect<func::FuncDialect, ml_program::MLProgramDialect>();
  OpBuilder builder(&context);
  OwningOpRef<ModuleOp> module = ModuleOp::create(builder.getUnknownLoc());
  // Tells the compiler that every index and size already has its check.
  (*module)->setAttr("mlc.checked", builder.getUnitAttr());
  builder.setInsertionPointToEnd(module->getBody());
  auto function =
      func::FuncOp::create(builder, module->getLoc(), "main", builder.getFunctionType({}, {}));
  try {
    PlainLocale locale;
    ModelFile model(file, isText);
    if (llvm::Error error = Importer(function, model, options).run())
      return error;
    eraseDeadCode(function);
    verifyImported(*module);
    return LoadedModel{std::move(module), model.pathsRead()};
  } catch (const std::exception &error) {
    return llvm::createStringError(file->getBufferIdentifier() + ": " + error.what());
  }
}
