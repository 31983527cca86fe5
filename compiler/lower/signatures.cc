// The first lines of entry functions and kernels, which read their arguments from memory.
#include "compiler/constants/constants.h"
#include "compiler/lower/abi_builder.h"
#include "compiler/support/assertions.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace mlc {
namespace {

using Predicate = arith::CmpIPredicate;

// The first size seen under each dimension name, and the value that it belongs to.
struct NamedSize {
  Value size;
  StringRef owner;
};
using NamedSizes = llvm::StringMap<NamedSize>;

void checkNamedSizes(AbiBuilder &b, const ValueInfo &value, Value buffer, NamedSizes &sizes) {
  for (auto [dim, name] : llvm::enumerate(value.dimNames)) {
    if (name.empty())
      continue;
    Value size = b.createOrFold<memref::DimOp>(buffer, int64_t(dim));
    auto [first, isNew] = sizes.try_emplace(name, NamedSize{size, value.name});
    if (!isNew)
      createAssertion(b, b.createOrFold<arith::CmpIOp>(Predicate::eq, size, first->second.size),
                      {"'", first->second.owner, "' and '", value.name,
                       "' differ in the dimension '", name, "': ", first->second.size, " and ",
                       size});
  }
}

// Builds upstream's descriptor on the stack: two pointers, the offset, the sizes, the strides.
Value readUnranked(AbiBuilder &b, Type type, Value input) {
  constexpr size_t word = sizeof(int64_t);
  Value descriptor = LLVM::AllocaOp::create(b, b.pointerType, b.getI64Type(),
                                            b.toI64(b.index(3 + 2 * MLC_MAX_RANK)), word);
  Value data = b.load(b.pointerType, input, offsetof(MlcBuffer, data));
  Value rank = b.load(b.getIndexType(), input, offsetof(MlcBuffer, rank));
  b.store(data, descriptor);
  b.store(data, descriptor, word);
  b.store(b.index(0), descriptor, 2 * word);
  auto loop = scf::ForOp::create(b, b.index(0), rank, b.index(1), b.index(1));
  {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(loop.getBody());
    auto words = [&](Value count) -> Value {
      return arith::MulIOp::create(b, count, b.index(word));
    };
    Value dim = arith::SubIOp::create(b, arith::SubIOp::create(b, rank, b.index(1)),
                                      loop.getInductionVar());
    Value size = b.load(b.getIndexType(), b.at(input, words(dim)), offsetof(MlcBuffer, shape));
    Value slot = b.at(descriptor, words(dim));
    b.store(size, slot, 3 * word);
    b.store(loop.getRegionIterArg(0), b.at(slot, words(rank)), 3 * word);
    scf::YieldOp::create(b, arith::MulIOp::create(b, loop.getRegionIterArg(0), size).getResult());
  }
  Value pair = LLVM::PoisonOp::create(
      b, LLVM::LLVMStructType::getLiteral(b.getContext(), {b.getI64Type(), b.pointerType}));
  pair = LLVM::InsertValueOp::create(b, pair, b.toI64(rank), ArrayRef<int64_t>{0});
  pair = LLVM::InsertValueOp::create(b, pair, descriptor, 1);
  return UnrealizedConversionCastOp::create(b, type, pair).getResult(0);
}

Value readInput(AbiBuilder &b, Type type, Value input) {
  if (isa<UnrankedMemRefType>(type))
    return readUnranked(b, type, input);
  Value data = b.load(b.pointerType, input, offsetof(MlcBuffer, data));
  auto ranked = dyn_cast<MemRefType>(type);
  if (!ranked)
    return memref::LoadOp::create(b, b.makeBuffer(MemRefType::get({}, type), data, {}, {}));
  SmallVector<Value> sizes = b.loadSizes(input, offsetof(MlcBuffer, shape), ranked.getRank());
  return b.makeBuffer(ranked, data, sizes, sizes);
}

// State that is still empty takes the sizes of the inputs' dimensions of the same names, as zeros.
void adoptInputSizes(AbiBuilder &b, int64_t number, MemRefType type, Value global,
                     const NamedSizes &inputSizes) {
  const ValueInfo &value = b.info.globals[number].value;
  SmallVector<Value> sizes = b.loadSizes(global, offsetof(MlcGlobal, shape), type.getRank());
  Value isEmpty = arith::ConstantIntOp::create(b, 0, 1);
  Value differs = isEmpty;
  bool followsInputs = false;
  for (auto [dim, size] : llvm::enumerate(sizes)) {
    if (!type.isDynamicDim(dim))
      continue;
    isEmpty = b.createOrFold<arith::OrIOp>(
        isEmpty, arith::CmpIOp::create(b, Predicate::eq, size, b.index(0)));
    if (Value wanted = inputSizes.lookup(value.dimNames[dim]).size) {
      differs = b.createOrFold<arith::OrIOp>(differs,
                                             arith::CmpIOp::create(b, Predicate::ne, size, wanted));
      size = wanted;
      followsInputs = true;
    }
  }
  if (!followsInputs)
    return;
  auto branch = scf::IfOp::create(b, arith::AndIOp::create(b, isEmpty, differs));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  Value shape = b.storeSizes(sizes);
  b.requireNonNull(b.callRuntime("mlcRtResizeGlobal", b.pointerType, {b.index(number), shape}),
                   "no memory for the state");
  Value bytes = b.index(getElementBytes(type.getElementType()));
  for (Value capacity : b.loadSizes(global, offsetof(MlcGlobal, capacity), type.getRank()))
    bytes = arith::MulIOp::create(b, bytes, capacity);
  LLVM::MemsetOp::create(b, b.load(b.pointerType, global, offsetof(MlcGlobal, data)),
                         arith::ConstantIntOp::create(b, 0, 8), b.toI64(bytes),
                         /*isVolatile=*/false);
}

// Drops the function's first `count` arguments, and makes it return a status.
void finishSignature(AbiBuilder &b, unsigned count) {
  Block &entry = b.function.front();
  entry.eraseArguments(0, count);
  b.function.removeArgAttrsAttr();
  b.function.removeResAttrsAttr();
  b.function.setType(b.getFunctionType(entry.getArgumentTypes(), b.getI32Type()));
}

} // namespace

void lowerEntrySignature(AbiBuilder &b, const FunctionInfo &signature) {
  Block &entry = b.function.front();
  SmallVector<BlockArgument> arguments(entry.getArguments());
  b.context = entry.addArgument(b.pointerType, b.getLoc());
  Value inputs = entry.addArgument(b.pointerType, b.getLoc());
  b.weights = entry.addArgument(b.pointerType, b.getLoc());
  auto getGlobal = [&](BlockArgument argument) {
    return b.function.getArgAttrOfType<IntegerAttr>(argument.getArgNumber(), globalAttrName);
  };

  NamedSizes sizes;
  size_t next = 0;
  for (BlockArgument argument : llvm::make_filter_range(arguments, std::not_fn(getGlobal))) {
    Value input = readInput(b, argument.getType(), b.at(inputs, next * sizeof(MlcBuffer)));
    checkNamedSizes(b, signature.inputs[next++], input, sizes);
    argument.replaceAllUsesWith(input);
  }
  const NamedSizes inputSizes = sizes;
  for (BlockArgument argument : llvm::make_filter_range(arguments, getGlobal)) {
    int64_t number = getGlobal(argument).getInt();
    auto type = cast<MemRefType>(argument.getType());
    Value global = b.callRuntime("mlcRtGlobal", b.pointerType, b.index(number));
    adoptInputSizes(b, number, type, global, inputSizes);
    Value buffer = b.makeGlobalBuffer(type, global);
    checkNamedSizes(b, b.info.globals[number].value, buffer, sizes);
    argument.replaceAllUsesWith(buffer);
  }
  finishSignature(b, arguments.size());
}

size_t getSlotBytes(Type type) { return llvm::alignTo(getElementBytes(type), sizeof(int64_t)); }

void lowerKernelSignature(AbiBuilder &b) {
  Block &entry = b.function.front();
  // The last three are the piece, the number of pieces and the scratch.
  unsigned count = entry.getNumArguments() - 3;
  Value packed = entry.insertArgument(count, b.pointerType, b.getLoc());
  size_t offset = 0;
  for (BlockArgument argument : entry.getArguments().take_front(count)) {
    argument.replaceAllUsesWith(b.load(argument.getType(), packed, offset));
    offset += getSlotBytes(argument.getType());
  }
  finishSignature(b, count);
}

} // namespace mlc
