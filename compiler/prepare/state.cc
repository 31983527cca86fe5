// Makes a stateless model stream: a result becomes the next call's input.
#include "compiler/prepare/steps.h"
#include "compiler/support/assertions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace mlc {
namespace {

// The name of the input that `pair` gives the result `name`, if it applies to that result.
std::optional<std::string> matchOutput(const StatePair &pair, StringRef name) {
  if (!StringRef(pair.output).contains('*'))
    return name == pair.output ? std::optional(pair.input) : std::nullopt;
  auto [prefix, suffix] = StringRef(pair.output).split('*');
  if (!name.consume_front(prefix) || !name.consume_back(suffix))
    return std::nullopt;
  auto [before, after] = StringRef(pair.input).split('*');
  return (before + name + after).str();
}

// Casts the returned value to the type of the input that it replaces.
void castResult(OpOperand &result, RankedTensorType type, StringRef name) {
  ImplicitLocOpBuilder b(result.get().getLoc(), result.getOwner());
  for (auto [dim, size] : llvm::enumerate(type.getShape())) {
    if (ShapedType::isDynamic(size) || !cast<TensorType>(result.get().getType()).isDynamicDim(dim))
      continue;
    Value found = tensor::DimOp::create(b, result.get(), int64_t(dim));
    Value same = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, found,
                                       arith::ConstantIndexOp::create(b, size));
    createAssertion(b, same,
                    {"dimension ", int64_t(dim), " of the state '", name, "' must stay ", size,
                     ", but becomes ", found});
  }
  result.set(b.createOrFold<tensor::CastOp>(type, result.get()));
}

bool isAppendedTo(Value value, uint64_t dim) {
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    if (auto cast = dyn_cast<tensor::CastOp>(user))
      return isAppendedTo(cast, dim);
    return isa<tensor::ConcatOp>(user) && cast<tensor::ConcatOp>(user).getDim() == dim;
  });
}

// A size that starts as 0, follows no input and does not grow would make every result empty.
void requireStartingSizes(func::FuncOp function, BlockArgument state, OpOperand &result,
                          const ValueInfo &value) {
  ImplicitLocOpBuilder b(state.getLoc(), result.getOwner());
  auto isShared = [&](StringRef name) {
    return !name.empty() && llvm::any_of(function.getArguments(), [&](BlockArgument other) {
      auto names = function.getArgAttrOfType<ArrayAttr>(other.getArgNumber(), dimNamesAttrName);
      return other != state && names && llvm::is_contained(names, b.getStringAttr(name));
    });
  };
  for (auto [dim, size, name] : llvm::enumerate(value.shape, value.dimNames)) {
    if (size != MLC_DYNAMIC || isShared(name) || isAppendedTo(state, dim))
      continue;
    Value before = tensor::DimOp::create(b, state, int64_t(dim));
    Value after = tensor::DimOp::create(b, result.get(), int64_t(dim));
    Value isSet =
        arith::CmpIOp::create(b, arith::CmpIPredicate::ne, arith::AddIOp::create(b, before, after),
                              arith::ConstantIndexOp::create(b, 0));
    cf::AssertOp::create(b, isSet,
                         llvm::formatv("nothing gives dimension {0} of the state '{1}' a size; "
                                       "give the state a first value, as with --input={1}=VALUE",
                                       dim, value.name)
                             .str());
  }
}

LogicalResult bindPair(func::FuncOp function, OpOperand &result, StringRef input, ModelInfo &info) {
  unsigned resultIndex = result.getOperandNumber();
  auto refuse = [&] {
    return emitError(function.getLoc())
           << "cannot make the result '" << getValueName(function.getResultAttrDict(resultIndex))
           << "' the state '" << input << "': ";
  };
  const auto *argument = llvm::find_if(function.getArguments(), [&](BlockArgument candidate) {
    return getValueName(function.getArgAttrDict(candidate.getArgNumber())) == input;
  });
  if (argument == function.getArguments().end())
    return refuse() << "the model has no such input";
  unsigned index = argument->getArgNumber();
  if (function.getArgAttr(index, globalAttrName) ||
      function.getResultAttr(resultIndex, globalAttrName))
    return refuse() << "one of the two is already state";

  Type declared = argument->getType();
  if (declared.isIntOrIndexOrFloat() && declared == result.get().getType()) {
    ImplicitLocOpBuilder b(function.getLoc(), result.getOwner());
    auto holder = RankedTensorType::get({}, declared);
    result.set(tensor::FromElementsOp::create(b, holder, result.get()));
    BlockArgument(*argument).setType(holder);
    b.setInsertionPointToStart(&function.front());
    auto scalar = tensor::ExtractOp::create(b, *argument, ValueRange());
    BlockArgument(*argument).replaceAllUsesExcept(scalar, scalar);
  }
  auto type = dyn_cast<RankedTensorType>(argument->getType());
  if (!type || type.getEncoding() || !isa<RankedTensorType>(result.get().getType()) ||
      !tensor::CastOp::areCastCompatible(result.get().getType(), Type(type)))
    return refuse() << "their types " << result.get().getType() << " and " << declared
                    << " must agree, and be dense and ranked";
  ArrayRef<int64_t> nextShape = cast<TensorType>(skipCasts(result.get()).getType()).getShape();
  castResult(result, type, input);
  updateFunctionType(function);

  FailureOr<ValueInfo> value =
      describeValue(function.getLoc(), type, function.getArgAttrDict(index));
  if (failed(value))
    return failure();
  requireStartingSizes(function, *argument, result, *value);
  auto global = llvm::find_if(info.globals,
                              [&](const GlobalInfo &other) { return other.value.name == input; });
  if (global == info.globals.end()) {
    global = info.globals.insert(global, {*value, value->shape});
    // A size that the result fixes does not grow, so the first call needs it too.
    for (auto [size, next] : llvm::zip(global->initialShape, nextShape))
      if (size == MLC_DYNAMIC)
        size = ShapedType::isStatic(next) ? next : 0;
  } else if (global->value.shape != value->shape ||
             global->value.element.code != value->element.code ||
             global->value.element.bits != value->element.bits) {
    return refuse() << "there is other state of that name, with another type";
  }
  IntegerAttr number = Builder(function).getI64IntegerAttr(global - info.globals.begin());
  for (unsigned other = 0; other < function.getNumArguments(); ++other)
    if (function.getArgAttr(other, globalAttrName) == number)
      return refuse() << "the function already uses a global of that name";
  function.setArgAttr(index, globalAttrName, number);
  function.setResultAttr(resultIndex, globalAttrName, number);
  return success();
}

} // namespace

LogicalResult bindStates(ModuleOp module, const CompileOptions &options, ModelInfo &info) {
  Location nowhere = UnknownLoc::get(module.getContext());
  for (const StatePair &pair : options.states) {
    size_t stars = StringRef(pair.output).count('*');
    if (stars > 1 || stars != StringRef(pair.input).count('*'))
      return emitError(nowhere) << "the state '" << pair.output << "=" << pair.input
                                << "' needs one * in both names, or in neither";
    bool found = false;
    for (func::FuncOp function : getEntryFunctions(module)) {
      for (OpOperand &result : function.front().getTerminator()->getOpOperands()) {
        StringRef name = getValueName(function.getResultAttrDict(result.getOperandNumber()));
        std::optional<std::string> input = name.empty() ? std::nullopt : matchOutput(pair, name);
        if (input && failed(bindPair(function, result, *input, info)))
          return failure();
        found |= input.has_value();
      }
    }
    if (!found)
      return reportMissingResult(module, "make state of", pair.output);
  }
  return success();
}

} // namespace mlc
