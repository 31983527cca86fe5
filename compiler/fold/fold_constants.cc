#include "compiler/fold/fold_constants.h"

#include "compiler/constants/constants.h"
#include "compiler/fold/evaluator.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/BuiltinDialect.h"

using namespace mlir;

namespace mlc {
namespace {

// In elements. Masks and position tables up to this size are computed from next to nothing.
constexpr int64_t largestGrowth = int64_t{1} << 18;
// Up to this size a result is an attribute that folders can read, and a transpose is carried out.
constexpr int64_t largestSmall = 1024;
// Nothing larger is held in memory on the way to a result.
constexpr double largestValue = 0x1p31;

int64_t countElements(Value value) {
  auto type = dyn_cast<ShapedType>(value.getType());
  return type ? type.getNumElements() : 1;
}

int64_t countBytes(Value value) {
  return countElements(value) * getElementBytes(getElementTypeOrSelf(value));
}

bool canHold(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type)) {
    double count = 1;
    for (int64_t size : tensor.getShape())
      count *= static_cast<double>(size);
    if (!tensor.hasStaticShape() || tensor.getEncoding() || tensor.getRank() > MLC_MAX_RANK ||
        count > largestValue)
      return false;
    type = tensor.getElementType();
  }
  return isa<IndexType, Float16Type, BFloat16Type, Float32Type, Float64Type>(type) ||
         llvm::any_of(std::array{1, 8, 16, 32, 64},
                      [&](int width) { return type.isSignlessInteger(width); });
}

bool canRun(Operation *op) {
  if (op->getNumResults() == 0 || !llvm::all_of(op->getResultTypes(), canHold) ||
      isa<BuiltinDialect, MlcDialect, scf::SCFDialect>(op->getDialect()))
    return false;
  return !op->walk([](Operation *inner) {
              return WalkResult(success(inner->hasTrait<OpTrait::HasRecursiveMemoryEffects>() ||
                                        isa<cf::AssertOp>(inner) || isMemoryEffectFree(inner)));
            }).wasInterrupted();
}

bool isReshape(Operation *op) {
  return isa<tensor::ExpandShapeOp, tensor::CollapseShapeOp, tensor::CastOp>(op);
}

// Whether a linalg operation only fills, broadcasts or transposes.
bool onlyMovesData(Operation *op) {
  auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
  return linalgOp && llvm::hasSingleElement(*linalgOp.getBlock());
}

// The bytes of a value, and what holds them if the context does not.
struct Bytes {
  const char *data = nullptr;
  std::shared_ptr<char> owner;

  // Zeros, which stay untouched pages if they stand for a tensor.empty.
  static Bytes allocate(Value value) {
    auto *data = static_cast<char *>(llvm::safe_calloc(countBytes(value), 1));
    return {data, std::shared_ptr<char>(data, std::free)};
  }
};

Bytes readConstant(Value value) {
  Attribute attribute = value.getDefiningOp<arith::ConstantOp>().getValue();
  if (!isa<ShapedType>(value.getType()))
    attribute = DenseElementsAttr::get(RankedTensorType::get({}, value.getType()), attribute);
  ConstantData constant = *getConstantData(attribute);
  int64_t width = getElementBytes(getElementTypeOrSelf(value));
  if (!constant.isSplat && !constant.bytes.empty() &&
      llvm::isAddrAligned(llvm::Align(width), constant.bytes.data()))
    return {constant.bytes.data()};
  Bytes bytes = Bytes::allocate(value);
  for (int64_t offset = 0; offset < countBytes(value); offset += std::ssize(constant.bytes))
    llvm::copy(constant.bytes, bytes.owner.get() + offset);
  return bytes;
}

Value materialize(Value value, const Bytes &bytes) {
  OpBuilder builder(value.getDefiningOp());
  auto type = dyn_cast<RankedTensorType>(value.getType());
  ArrayRef<char> data(bytes.data, countBytes(value));
  if (countElements(value) > largestSmall) {
    if (bytes.owner) {
      MutableArrayRef<char> kept = allocateConstantBytes(value.getContext(), data.size());
      llvm::copy(data, kept.begin());
      data = kept;
    }
    return createConstant(builder, value.getLoc(), type, data);
  }
  ShapedType holder = type ? type : RankedTensorType::get({}, value.getType());
  DenseElementsAttr dense =
      holder.getElementType().isInteger(1)
          ? DenseElementsAttr::get(holder,
                                   ArrayRef<bool>(SmallVector<bool>(data.begin(), data.end())))
          : DenseElementsAttr::getFromRawBuffer(holder, data);
  return arith::ConstantOp::create(builder, value.getLoc(),
                                   type ? TypedAttr(dense) : dense.getSplatValue<TypedAttr>());
}

class ConstantFolder {
public:
  LogicalResult run(ModuleOp module, PlainCompiler compile);

private:
  void findKnown(Operation *op);
  bool isWorthStoring(Value value);
  void choose();
  bool evaluate(Operation *op, Evaluator &evaluator);

  // For each value that depends only on constants, how many stored elements it comes from.
  DenseMap<Value, int64_t> sources;
  // The operations that compute those values, in order.
  llvm::SetVector<Operation *> known;
  // The values to replace, and how often each value on the way to them has yet to be read.
  DenseSet<Value> chosen;
  DenseMap<Value, int64_t> reads;
  DenseMap<Value, Bytes> values;
};

void ConstantFolder::findKnown(Operation *op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    if (canHold(constant.getType()) &&
        isa<IntegerAttr, FloatAttr, DenseIntOrFPElementsAttr, DenseResourceElementsAttr>(
            constant.getValue()))
      sources[constant] = isa<SplatElementsAttr>(constant.getValue()) ? 1 : countElements(constant);
    return;
  }
  auto isKnown = [&](Value value) { return sources.contains(value); };
  if (!llvm::all_of(op->getOperands(), isKnown) || !canRun(op))
    return;
  SmallVector<Value> inputs = getInputs(op);
  if (!llvm::all_of(inputs, isKnown))
    return;
  int64_t count = 0;
  for (Value input : llvm::SetVector<Value>(llvm::from_range, inputs))
    count += std::min(sources[input], countElements(input));
  known.insert(op);
  for (Value result : op->getResults())
    sources[result] = count;
}

bool ConstantFolder::isWorthStoring(Value value) {
  Operation *op = value.getDefiningOp();
  while (isReshape(op) && isa<tensor::EmptyOp, linalg::FillOp>(op->getOperand(0).getDefiningOp()))
    op = op->getOperand(0).getDefiningOp();
  int64_t count = countElements(value);
  if (isa<tensor::EmptyOp, linalg::FillOp>(op))
    return false;
  if (onlyMovesData(op))
    return count <= std::min(sources[value], largestSmall);
  // A byte may hold two codes.
  return count <= std::max(2 * sources[value], largestGrowth);
}

// From the end: a known value that an operation which stays will read is replaced, or else stays.
void ConstantFolder::choose() {
  DenseSet<Operation *> staying;
  auto stays = [&](Operation *user) {
    for (; user; user = user->getParentOp())
      if (known.contains(user))
        return staying.contains(user);
    return true;
  };
  for (Operation *op : llvm::reverse(known)) {
    for (Value result : op->getResults()) {
      if (llvm::none_of(result.getUsers(), stays))
        continue;
      if (isWorthStoring(result)) {
        chosen.insert(result);
        ++reads[result];
      } else {
        staying.insert(op);
      }
    }
    if (op->use_empty() && !isMemoryEffectFree(op))
      staying.insert(op);
    if (llvm::any_of(op->getResults(), [&](Value result) { return reads.contains(result); }))
      for (Value input : getInputs(op))
        ++reads[input];
  }
}

bool ConstantFolder::evaluate(Operation *op, Evaluator &evaluator) {
  SmallVector<Value> inputs = getInputs(op);
  SmallVector<Bytes> given;
  for (Value input : inputs) {
    if (input.getDefiningOp<arith::ConstantOp>())
      given.push_back(readConstant(input));
    else if (values.contains(input))
      given.push_back(values[input]);
    else
      return false;
    if (--reads[input] == 0)
      values.erase(input);
  }
  if (isReshape(op)) {
    values[op->getResult(0)] = given.front();
    return true;
  }
  auto results = llvm::map_to_vector(op->getResults(), Bytes::allocate);
  if (!isa<tensor::EmptyOp>(op) &&
      !evaluator.run(op, llvm::map_to_vector(given, [](Bytes &bytes) { return bytes.data; }),
                     llvm::map_to_vector(results, [](Bytes &bytes) { return bytes.owner.get(); })))
    return false;
  for (auto [input, bytes] : llvm::zip(inputs, given))
    if (!bytes.owner)
      releaseMappedPages({bytes.data, static_cast<size_t>(countBytes(input))});
  for (auto [result, bytes] : llvm::zip(op->getResults(), results))
    values[result] = bytes;
  return true;
}

LogicalResult ConstantFolder::run(ModuleOp module, PlainCompiler compile) {
  for (auto function : module.getOps<func::FuncOp>())
    function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
      findKnown(op);
      return isa<scf::SCFDialect>(op->getDialect()) ? WalkResult::advance() : WalkResult::skip();
    });
  choose();
  auto needed = llvm::filter_to_vector(known, [&](Operation *op) {
    return llvm::any_of(op->getResults(), [&](Value result) { return reads.contains(result); });
  });
  Evaluator evaluator(module.getLoc());
  for (Operation *op : needed)
    if (!isReshape(op) && !isa<tensor::EmptyOp>(op))
      evaluator.add(op);
  if (failed(evaluator.compile(compile)))
    return failure();

  // An operation whose check fails stays, to fail if a call reaches it.
  DenseSet<Operation *> evaluated;
  SmallVector<std::pair<Value, Value>> replacements;
  for (Operation *op : needed) {
    if (!evaluate(op, evaluator))
      continue;
    evaluated.insert(op);
    for (Value result : op->getResults()) {
      if (!chosen.contains(result))
        continue;
      replacements.emplace_back(result, materialize(result, values[result]));
      if (--reads[result] == 0)
        values.erase(result);
    }
  }
  for (auto [result, constant] : replacements)
    result.replaceAllUsesWith(constant);
  for (Operation *op : llvm::reverse(known))
    if (op->use_empty() && (evaluated.contains(op) || isMemoryEffectFree(op)))
      op->erase();
  module.walk([](arith::ConstantOp constant) {
    if (constant->use_empty())
      constant.erase();
  });
  return success();
}

} // namespace

LogicalResult foldConstants(ModuleOp module, PlainCompiler compile) {
  return ConstantFolder().run(module, compile);
}

} // namespace mlc
