// Gives ml_program's globals value semantics by putting them in SSA form: a load is the value last
// stored, and that value flows through regions and calls like any other.
#include "compiler/constants/constants.h"
#include "compiler/prepare/steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <set>

using namespace mlir;

namespace mlc {
namespace {

bool isAllZeros(Attribute value) {
  std::optional<ConstantData> data = getConstantData(value);
  return data && data->isSplat && llvm::all_of(data->bytes, [](char byte) { return byte == 0; });
}

// Adds a global to the model, starting as `initial` or else as zeros.
FailureOr<int64_t> declareGlobal(Operation *op, ShapedType type, Attribute initial,
                                 ModelInfo &info) {
  NamedAttrList attributes(op->getDiscardableAttrDictionary());
  attributes.set(nameAttrName, SymbolTable::getSymbolName(op));
  FailureOr<ValueInfo> value =
      describeValue(op->getLoc(), type, attributes.getDictionary(op->getContext()));
  if (failed(value))
    return failure();
  GlobalInfo global{*value};
  auto elements = dyn_cast_if_present<ElementsAttr>(initial);
  if (elements && (elements.getElementType() != type.getElementType() ||
                   failed(verifyCompatibleShape(elements.getType(), type))))
    return emitError(op->getLoc()) << "the initial value's type " << elements.getType()
                                   << " does not fit the global's type " << type;
  for (int64_t size : (elements ? elements.getShapedType() : type).getShape())
    global.initialShape.push_back(ShapedType::isDynamic(size) ? 0 : size);
  if (elements && !isAllZeros(elements)) {
    FailureOr<int64_t> weight = info.addWeight(op->getLoc(), elements);
    if (failed(weight))
      return failure();
    global.initialWeight = *weight;
  }
  info.globals.push_back(std::move(global));
  return std::ssize(info.globals) - 1;
}

struct Accesses {
  std::set<int64_t> used;
  std::set<int64_t> stored;
  bool operator==(const Accesses &) const = default;
};

class GlobalThreader {
public:
  GlobalThreader(ModuleOp module, ModelInfo &info) : module(module), info(info) {}
  LogicalResult run();

private:
  // The current value of each global, by number.
  using Values = llvm::SmallDenseMap<int64_t, Value>;

  LogicalResult declare(ml_program::GlobalOp global);
  Accesses findAccesses(Operation *root);
  LogicalResult threadFunction(func::FuncOp function);
  LogicalResult threadBlock(Block &block, Values &values);
  LogicalResult threadRegions(Operation *op, Values &values);
  LogicalResult replaceLoad(Operation *load, SymbolRefAttr symbol, Values &values);
  Operation *extend(Operation *op, const std::set<int64_t> &operands,
                    const std::set<int64_t> &results, const Values &values);

  ModuleOp module;
  ModelInfo &info;
  DenseMap<StringAttr, int64_t> numbers;
  DenseMap<StringAttr, Attribute> constants;
  // A scalar global is held as a tensor of rank 0.
  DenseMap<int64_t, RankedTensorType> types;
  DenseMap<StringAttr, Accesses> functions;
};

LogicalResult GlobalThreader::declare(ml_program::GlobalOp global) {
  Attribute initial = global.getValueAttr();
  if (!global.getIsMutable()) {
    if (!isa_and_present<ElementsAttr, IntegerAttr, FloatAttr>(initial))
      return emitError(global.getLoc()) << "@" << global.getName() << " has no value";
    constants[global.getNameAttr()] = initial;
    return success();
  }
  auto type = dyn_cast<RankedTensorType>(global.getType());
  if (global.getType().isIntOrIndexOrFloat())
    type = RankedTensorType::get({}, global.getType());
  if (!type || type.getEncoding())
    return emitError(global.getLoc())
           << "a mutable global is a number or a dense ranked tensor, not " << global.getType();
  if (isa_and_present<IntegerAttr, FloatAttr>(initial)) {
    if (cast<TypedAttr>(initial).getType() != global.getType())
      return emitError(global.getLoc()) << "the initial value is not of type " << global.getType();
    initial = DenseElementsAttr::get(type, initial);
  }
  FailureOr<int64_t> number = declareGlobal(global, type, initial, info);
  if (failed(number))
    return failure();
  numbers[global.getNameAttr()] = *number;
  types[*number] = type;
  return success();
}

Accesses GlobalThreader::findAccesses(Operation *root) {
  Accesses found;
  root->walk([&](Operation *op) {
    if (auto call = dyn_cast<func::CallOp>(op)) {
      const Accesses &callee = functions[call.getCalleeAttr().getAttr()];
      found.used.insert(callee.used.begin(), callee.used.end());
      found.stored.insert(callee.stored.begin(), callee.stored.end());
    } else if (isa<ml_program::GlobalLoadOp, ml_program::GlobalStoreOp>(op)) {
      auto number = numbers.find(op->getAttrOfType<SymbolRefAttr>("global").getLeafReference());
      if (number == numbers.end())
        return;
      found.used.insert(number->second);
      if (isa<ml_program::GlobalStoreOp>(op))
        found.stored.insert(number->second);
    }
  });
  return found;
}

// Replaces `op` with a twin that also takes and gives the values of some globals.
Operation *GlobalThreader::extend(Operation *op, const std::set<int64_t> &operands,
                                  const std::set<int64_t> &results, const Values &values) {
  OperationState state(op->getLoc(), op->getName(), op->getOperands(), op->getResultTypes(),
                       op->getAttrDictionary().getValue());
  for (int64_t number : operands)
    state.addOperands(values.at(number));
  for (int64_t number : results)
    state.addTypes(types[number]);
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  Operation *twin = OpBuilder(op).create(state);
  op->replaceAllUsesWith(twin->getResults().drop_back(results.size()));
  op->erase();
  return twin;
}

LogicalResult GlobalThreader::replaceLoad(Operation *load, SymbolRefAttr symbol, Values &values) {
  ImplicitLocOpBuilder b(load->getLoc(), load);
  Type type = load->getResult(0).getType();
  Value value;
  if (Attribute constant = constants.lookup(symbol.getLeafReference())) {
    value = arith::ConstantOp::create(b, cast<TypedAttr>(constant));
    if (value.getType() != type && !tensor::CastOp::areCastCompatible(value.getType(), type))
      return b.emitError() << "the value of " << symbol << " is not of type " << type;
    if (value.getType() != type)
      value = tensor::CastOp::create(b, type, value);
  } else {
    value = values.at(numbers.at(symbol.getLeafReference()));
    if (!isa<TensorType>(type))
      value = tensor::ExtractOp::create(b, value, ValueRange());
  }
  load->replaceAllUsesWith(ValueRange(value));
  load->erase();
  return success();
}

LogicalResult GlobalThreader::threadRegions(Operation *op, Values &values) {
  std::set<int64_t> stored = findAccesses(op).stored;
  bool isLoop = isa<scf::ForOp, scf::WhileOp>(op);
  if (!stored.empty()) {
    if (!isLoop && !isa<scf::IfOp, scf::IndexSwitchOp, scf::ExecuteRegionOp>(op))
      return emitError(op->getLoc()) << "a global cannot be stored to inside " << op->getName();
    if (auto branch = dyn_cast<scf::IfOp>(op); branch && branch.getElseRegion().empty()) {
      auto builder = OpBuilder::atBlockEnd(&branch.getElseRegion().emplaceBlock());
      scf::YieldOp::create(builder, op->getLoc());
    }
    op = extend(op, isLoop ? stored : std::set<int64_t>(), stored, values);
  }
  for (Region &region : op->getRegions()) {
    for (Block &block : region) {
      Values inner = values;
      if (isLoop)
        for (int64_t number : stored)
          inner[number] = block.addArgument(types[number], op->getLoc());
      if (failed(threadBlock(block, inner)))
        return failure();
      for (int64_t number : stored)
        block.back().insertOperands(block.back().getNumOperands(), inner[number]);
    }
  }
  for (auto [number, result] : llvm::zip(stored, op->getResults().take_back(stored.size())))
    values[number] = result;
  return success();
}

LogicalResult GlobalThreader::threadBlock(Block &block, Values &values) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (isa<ml_program::GlobalLoadOp, ml_program::GlobalLoadConstOp>(op)) {
      if (failed(replaceLoad(&op, op.getAttrOfType<SymbolRefAttr>("global"), values)))
        return failure();
    } else if (auto store = dyn_cast<ml_program::GlobalStoreOp>(op)) {
      int64_t number = numbers.at(store.getGlobal().getLeafReference());
      ImplicitLocOpBuilder b(op.getLoc(), &op);
      Value value = store.getValue();
      values[number] = isa<TensorType>(value.getType())
                           ? value
                           : tensor::FromElementsOp::create(b, types[number], value);
      store.erase();
    } else if (auto call = dyn_cast<func::CallOp>(op)) {
      const Accesses &callee = functions[call.getCalleeAttr().getAttr()];
      ResultRange results = extend(call, callee.used, callee.stored, values)->getResults();
      for (auto [number, result] :
           llvm::zip(callee.stored, results.take_back(callee.stored.size())))
        values[number] = result;
    } else if (op.getNumRegions() != 0 && failed(threadRegions(&op, values))) {
      return failure();
    }
  }
  return success();
}

LogicalResult GlobalThreader::threadFunction(func::FuncOp function) {
  Builder builder(function);
  auto mark = [&](int64_t number) {
    NamedAttrList attributes;
    if (function.isPublic())
      attributes.set(globalAttrName, builder.getI64IntegerAttr(number));
    return attributes.getDictionary(builder.getContext());
  };
  Accesses accesses = functions[function.getNameAttr()];
  Values values;
  for (int64_t number : accesses.used) {
    if (failed(function.insertArgument(function.getNumArguments(), types[number], mark(number),
                                       function.getLoc())))
      return failure();
    values[number] = function.getArguments().back();
  }
  if (failed(threadBlock(function.front(), values)))
    return failure();
  Operation *exit = function.front().getTerminator();
  for (int64_t number : accesses.stored) {
    exit->insertOperands(exit->getNumOperands(), values[number]);
    if (failed(function.insertResult(function.getNumResults(), types[number], mark(number))))
      return failure();
  }
  return success();
}

LogicalResult GlobalThreader::run() {
  auto globals = llvm::to_vector(module.getOps<ml_program::GlobalOp>());
  if (globals.empty())
    return success();
  for (ml_program::GlobalOp global : globals)
    if (failed(declare(global)))
      return failure();
  for (bool changed = true; std::exchange(changed, false);) {
    for (auto function : module.getOps<func::FuncOp>()) {
      Accesses found = findAccesses(function);
      changed |= std::exchange(functions[function.getNameAttr()], found) != found;
    }
  }
  for (auto function : module.getOps<func::FuncOp>())
    if (failed(threadFunction(function)))
      return failure();
  for (ml_program::GlobalOp global : globals)
    global.erase();
  return success();
}

// A mutable memref.global would be shared by every caller, so it too moves into the session.
LogicalResult moveBuffersToSession(ModuleOp module, ModelInfo &info) {
  for (auto global : llvm::make_early_inc_range(module.getOps<memref::GlobalOp>())) {
    if (global.getConstant())
      continue;
    FailureOr<int64_t> number =
        declareGlobal(global, global.getType(), global.getInitialValueAttr(), info);
    if (failed(number))
      return failure();
    module.walk([&](memref::GetGlobalOp get) {
      if (get.getName() != global.getName())
        return;
      ImplicitLocOpBuilder b(get.getLoc(), get);
      CallRuntimeOp::create(b, Type(), "mlcRtBeginStateWrite", ValueRange());
      get.replaceAllUsesWith(
          ResizeGlobalOp::create(b, get.getType(), ValueRange(), *number).getResult());
      get.erase();
    });
    global.erase();
  }
  return success();
}

} // namespace

LogicalResult threadGlobals(ModuleOp module, ModelInfo &info) {
  return success(succeeded(GlobalThreader(module, info).run()) &&
                 succeeded(moveBuffersToSession(module, info)));
}

} // namespace mlc
