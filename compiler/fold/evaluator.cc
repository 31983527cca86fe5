#include "compiler/fold/evaluator.h"

#include "runtime/host.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlc {
namespace {

Type eraseSizes(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? tensor.clone(SmallVector<int64_t>(tensor.getRank(), ShapedType::kDynamic)) : type;
}

func::FuncOp outline(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  bool takesAnySize = generic && llvm::all_of(generic.getIndexingMapsArray(), [](AffineMap map) {
                        return map.isProjectedPermutation();
                      });
  auto function =
      func::FuncOp::create(op->getLoc(), "", FunctionType::get(op->getContext(), {}, {}));
  Block *body = function.addEntryBlock();
  IRMapping captures;
  for (auto [index, input] : llvm::enumerate(getInputs(op))) {
    bool isOperand = index < op->getNumOperands();
    Value argument = body->addArgument(
        isOperand && takesAnySize ? eraseSizes(input.getType()) : input.getType(), op->getLoc());
    if (!isOperand)
      captures.map(input, argument);
  }
  auto builder = OpBuilder::atBlockEnd(body);
  Operation *copy = builder.clone(*op, captures);
  copy->setOperands(body->getArguments().take_front(op->getNumOperands()));
  if (takesAnySize)
    for (Value result : copy->getResults())
      result.setType(eraseSizes(result.getType()));
  func::ReturnOp::create(builder, op->getLoc(), copy->getResults());
  function.setType(builder.getFunctionType(body->getArgumentTypes(), copy->getResultTypes()));
  return function;
}

DLTensor describe(Value value, const MlcValueInfo &info, const char *data) {
  auto type = dyn_cast<ShapedType>(value.getType());
  return {.data = const_cast<char *>(data),
          .device = {kDLCPU, 0},
          .ndim = info.rank,
          .dtype = {info.element.code, info.element.bits, 1},
          .shape = type ? const_cast<int64_t *>(type.getShape().data()) : nullptr};
}

} // namespace

SmallVector<Value> getInputs(Operation *op) {
  llvm::SetVector<Value> captured;
  getUsedValuesDefinedAbove(op->getRegions(), captured);
  SmallVector<Value> inputs = op->getOperands();
  llvm::append_range(inputs, captured);
  return inputs;
}

void Evaluator::add(Operation *op) {
  OwningOpRef<func::FuncOp> function = outline(op);
  auto twin = llvm::find_if(functions, [&](func::FuncOp other) {
    return other.getFunctionType() == function->getFunctionType() &&
           OperationEquivalence::isRegionEquivalentTo(&other.getBody(), &function->getBody(),
                                                      OperationEquivalence::IgnoreLocations);
  });
  numbers[op] = static_cast<int32_t>(twin - functions.begin());
  if (twin != functions.end())
    return;
  function->setName("constant_" + std::to_string(functions.size()));
  functions.push_back(function.release());
  module->push_back(functions.back());
}

LogicalResult Evaluator::compile(PlainCompiler compiler) {
  if (functions.empty())
    return success();
  if (llvm::Error error = compiler(*module).moveInto(compiled))
    return emitError(module->getLoc(), llvm::toString(std::move(error)));

  MlcModelParts parts{.module = compiled.module, .weights = compiled.weights.data(), .threads = 1};
  MlcModel *model = nullptr;
  MlcSession *created = nullptr;
  bool ready =
      mlcAdoptModel(&parts, &model) == MLC_OK && mlcSessionCreate(model, &created) == MLC_OK;
  mlcModelFree(model);
  session.reset(created);
  return ready ? success() : emitError(module->getLoc(), mlcLastError());
}

bool Evaluator::run(Operation *op, ArrayRef<const char *> inputs, ArrayRef<char *> results) {
  int32_t number = numbers.at(op);
  const MlcFunctionInfo &function = compiled.module->functions[number];
  SmallVector<DLTensor> arguments;
  SmallVector<DLTensor> buffers;
  for (auto [index, input] : llvm::enumerate(getInputs(op)))
    arguments.push_back(describe(input, function.inputs[index], inputs[index]));
  for (auto [index, result] : llvm::enumerate(op->getResults()))
    buffers.push_back(describe(result, function.results[index], results[index]));
  return mlcSessionCall(session.get(), number, arguments.data(), function.inputCount,
                        buffers.data(), function.resultCount) == MLC_OK;
}

} // namespace mlc
