// Lowers everything that needs the session: memory, weights, state, results, calls and dispatches.
#include "compiler/constants/constants.h"
#include "compiler/lower/abi_builder.h"
#include "compiler/lower/steps.h"
#include "compiler/support/invariant.h"
#include "compiler/support/steps.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace mlc {
namespace {

class FunctionLowering {
public:
  FunctionLowering(AbiBuilder &b, llvm::StringMap<int64_t> &kernelNumbers)
      : b(b), kernelNumbers(kernelNumbers) {}

  LogicalResult run();

private:
  // As MlcLaunch.
  struct Launch {
    Value kernel;
    SmallVector<Value> arguments, numbers;
  };

  SmallVector<Value> getSizes(MemRefType type, ValueRange dynamicSizes);
  Value getByteCount(MemRefType type, ValueRange sizes);

  // Each returns what replaces the operation's results.
  using Results = FailureOr<SmallVector<Value>>;
  Results lower(memref::AllocOp alloc);
  Results lower(memref::DeallocOp dealloc);
  Results lower(memref::GetGlobalOp get);
  Results lower(WeightOp weight);
  Results lower(ResultOp result);
  Results lower(ResizeGlobalOp resize);
  Results lower(CallRuntimeOp call);
  Results lower(DispatchOp dispatch);
  Results lower(func::CallOp call);
  Results lower(vector::PrintOp print);

  Results getWeight(Attribute value, Type type);
  size_t storeSlots(ValueRange values, size_t offset);
  Value dispatchAll(ArrayRef<Launch> all);
  static Results replacement(ValueRange values = {}) { return SmallVector<Value>(values); }

  AbiBuilder &b;
  llvm::StringMap<int64_t> &kernelNumbers;
  // Those that wait for the next dispatch.
  SmallVector<Launch, 1> waiting;
};

SmallVector<Value> FunctionLowering::getSizes(MemRefType type, ValueRange dynamicSizes) {
  return getValueOrCreateConstantIndexOp(b, b.getLoc(),
                                         getMixedValues(type.getShape(), dynamicSizes, b));
}

// Negative, which the runtime refuses, if a size is negative or the product overflows.
Value FunctionLowering::getByteCount(MemRefType type, ValueRange sizes) {
  auto known = static_cast<uint64_t>(getElementBytes(type.getElementType()));
  for (int64_t size : llvm::make_filter_range(type.getShape(), ShapedType::isStatic))
    known = llvm::SaturatingMultiply(known, static_cast<uint64_t>(size));
  Value bytes = b.toI64(b.index(static_cast<int64_t>(known)));
  auto checked = LLVM::LLVMStructType::getLiteral(b.getContext(), {b.getI64Type(), b.getI1Type()});
  for (auto [dim, size] : llvm::enumerate(sizes)) {
    if (!type.isDynamicDim(dim))
      continue;
    Value product = LLVM::UMulWithOverflowOp::create(b, checked, bytes, b.toI64(size));
    Value overflowed = LLVM::ExtractValueOp::create(b, product, 1);
    Value low = LLVM::ExtractValueOp::create(b, product, 0);
    bytes = arith::OrIOp::create(b, low, arith::ExtSIOp::create(b, b.getI64Type(), overflowed));
  }
  return bytes;
}

FunctionLowering::Results FunctionLowering::getWeight(Attribute value, Type type) {
  FailureOr<int64_t> number = b.info.addWeight(b.getLoc(), value);
  if (failed(number))
    return failure();
  Value pointer = b.load(b.pointerType, b.weights, *number * sizeof(void *));
  if (auto buffer = dyn_cast<MemRefType>(type))
    return replacement(b.makeBuffer(buffer, pointer, {}, {}));
  return replacement(UnrealizedConversionCastOp::create(b, type, pointer).getResults());
}

FunctionLowering::Results FunctionLowering::lower(memref::AllocOp alloc) {
  MemRefType type = alloc.getType();
  if (!type.getLayout().isIdentity())
    return b.emitError() << "cannot allocate " << type << ", which is not row-major";
  SmallVector<Value> sizes = getSizes(type, alloc.getDynamicSizes());
  Value pointer = b.callRuntime("mlcRtAlloc", b.pointerType, getByteCount(type, sizes));
  b.requireNonNull(pointer, "cannot allocate a temporary");
  return replacement(b.makeBuffer(type, pointer, sizes, sizes));
}

FunctionLowering::Results FunctionLowering::lower(memref::DeallocOp dealloc) {
  ensure(waiting.empty(), "nothing is freed while a dispatch waits");
  b.callRuntime("mlcRtFree", Type(), b.getAllocation(dealloc.getMemref()));
  return replacement();
}

FunctionLowering::Results FunctionLowering::lower(memref::GetGlobalOp get) {
  auto global = b.symbols.lookup<memref::GlobalOp>(get.getName());
  if (!global.getConstantInitValue())
    return b.emitError() << "@" << get.getName() << " has no value";
  return getWeight(global.getConstantInitValue(), get.getType());
}

FunctionLowering::Results FunctionLowering::lower(WeightOp weight) {
  return getWeight(weight.getValue(), weight.getType());
}

FunctionLowering::Results FunctionLowering::lower(ResultOp result) {
  SmallVector<Value> sizes = getSizes(result.getType(), result.getDynamicSizes());
  Value pointer = b.callRuntime(
      "mlcRtResult", b.pointerType,
      {b.index(int64_t(result.getIndex())), b.index(std::ssize(sizes)), b.storeSizes(sizes)});
  b.requireNonNull(pointer, "no storage for a result");
  return replacement(b.makeBuffer(result.getType(), pointer, sizes, sizes));
}

FunctionLowering::Results FunctionLowering::lower(ResizeGlobalOp resize) {
  Value shape = b.storeSizes(getSizes(resize.getType(), resize.getDynamicSizes()));
  Value global = b.callRuntime("mlcRtResizeGlobal", b.pointerType,
                               {b.index(int64_t(resize.getGlobal())), shape});
  b.requireNonNull(global, "no memory for the state");
  return replacement(b.makeGlobalBuffer(resize.getType(), global));
}

// A result that is a memref of rank 0 lies at the address returned, and null is an error.
FunctionLowering::Results FunctionLowering::lower(CallRuntimeOp call) {
  SmallVector<Value> arguments = call.getArguments();
  for (Value &argument : arguments) {
    auto type = dyn_cast<MemRefType>(argument.getType());
    if (!type)
      continue;
    OpFoldResult offset =
        memref::ExtractStridedMetadataOp::create(b, argument).getConstifiedMixedOffset();
    Value bytes =
        b.createOrFold<arith::MulIOp>(getValueOrCreateConstantIndexOp(b, b.getLoc(), offset),
                                      b.index(getElementBytes(type.getElementType())));
    argument = b.at(b.getBase(argument), bytes);
  }
  Type type = call.getResult() ? call.getResult().getType() : Type();
  auto buffer = dyn_cast_if_present<MemRefType>(type);
  Value result = b.callRuntime(call.getCallee(), buffer ? b.pointerType : type, arguments);
  if (!buffer)
    return result ? replacement(result) : replacement();
  b.requireNonNull(result, "out of memory");
  return replacement(b.makeBuffer(buffer, result, {}, {}));
}

FunctionLowering::Results FunctionLowering::lower(DispatchOp dispatch) {
  StringRef name = dispatch.getKernel().getLeafReference();
  auto [number, isNew] = kernelNumbers.try_emplace(name, b.info.kernels.size());
  if (isNew) {
    KernelInfo &info = b.info.kernels.emplace_back(name.str(), dispatch.getDetail().str());
    if (ArrayAttr stacking = dispatch.getStackingAttr())
      for (WordAttr word : stacking.getAsRange<WordAttr>())
        info.words.push_back(
            {static_cast<int64_t>(word.getRole()), word.getBytes(), word.getPlanes()});
  }

  Launch &launch = waiting.emplace_back();
  launch.kernel = b.getKernelAddress(name);
  for (Value argument : dispatch.getArguments())
    launch.arguments.push_back(
        isa<MemRefType, PackedBufferType>(argument.getType()) ? b.getBase(argument) : argument);
  launch.numbers = {dispatch.getPieces(), dispatch.getScratch(), b.index(number->second),
                    dispatch.getFlops(), dispatch.getBytes()};
  if (!dispatch.getBesideNext())
    CheckOp::create(b, dispatchAll(std::exchange(waiting, {})));
  return replacement();
}

// Stores them in the call buffer from `offset` on, and returns where they end.
size_t FunctionLowering::storeSlots(ValueRange values, size_t offset) {
  for (Value value : values) {
    size_t end = offset + getSlotBytes(value.getType());
    b.store(value, b.getCallBuffer(end), std::exchange(offset, end));
  }
  return offset;
}

Value FunctionLowering::dispatchAll(ArrayRef<Launch> all) {
  SmallVector<Value> fields;
  size_t offset = 0;
  for (const Launch &launch : all) {
    Value arguments = b.at(b.getCallBuffer(offset), offset);
    offset = storeSlots(launch.arguments, offset);
    fields.append({launch.kernel, arguments});
    llvm::append_range(fields, launch.numbers);
  }
  if (all.size() == 1)
    return b.callRuntime("mlcRtDispatch", b.getI32Type(), fields);
  storeSlots(fields, offset);
  return b.callRuntime("mlcRtDispatchAll", b.getI32Type(),
                       {b.at(b.getCallBuffer(offset), offset), b.index(std::ssize(all))});
}

FunctionLowering::Results FunctionLowering::lower(func::CallOp call) {
  SmallVector<Value> arguments = {b.context, b.weights};
  llvm::append_range(arguments, call.getOperands());
  SmallVector<Type> types = {b.getI32Type()};
  llvm::append_range(types, call.getResultTypes());
  ValueRange results =
      func::CallOp::create(b, (functionPrefix + call.getCallee()).str(), types, arguments)
          .getResults();
  CheckOp::create(b, results.front());
  return replacement(results.drop_front());
}

// Vectors are already taken apart, so this prints at most a scalar.
FunctionLowering::Results FunctionLowering::lower(vector::PrintOp print) {
  SmallVector<Value> arguments = {Value()};
  std::string format;
  if (Value value = print.getSource()) {
    Type type = value.getType();
    if (isa<FloatType>(type)) {
      format = "%g";
      arguments.push_back(convertScalarToDtype(b, b.getLoc(), value, b.getF64Type(), false));
    } else if (type.isIntOrIndex()) {
      bool isUnsigned = type.isUnsignedInteger() || type.isInteger(1) || type.isIndex();
      if (type.isInteger() && !type.isSignlessInteger())
        value = UnrealizedConversionCastOp::create(
                    b, b.getIntegerType(type.getIntOrFloatBitWidth()), value)
                    .getResult(0);
      format = isUnsigned ? "%lu" : "%ld";
      arguments.push_back(
          convertScalarToDtype(b, b.getLoc(), b.toI64(value), b.getI64Type(), isUnsigned));
    } else {
      return b.emitError() << "cannot print a value of type " << type;
    }
  }
  auto literal = [&](std::string text) {
    text.push_back('\0');
    return b.getGlobalAddress("text." + llvm::toHex(text),
                              LLVM::LLVMArrayType::get(b.getI8Type(), text.size()),
                              b.getStringAttr(text));
  };
  if (std::optional<StringRef> text = print.getStringLiteral()) {
    format = "%s";
    arguments.push_back(literal(text->str()));
  } else {
    static_assert(static_cast<int>(vector::PrintPunctuation::Close) == 4);
    format += std::array{"", "\n", ", ", "( ", " )"}[static_cast<size_t>(print.getPunctuation())];
  }
  arguments.front() = literal(format);
  auto printf = b.symbols.lookup<LLVM::LLVMFuncOp>("printf");
  if (!printf) {
    OpBuilder detached(b.getContext());
    printf = LLVM::LLVMFuncOp::create(
        detached, b.getLoc(), "printf",
        LLVM::LLVMFunctionType::get(b.getI32Type(), b.pointerType, /*isVarArg=*/true));
    b.symbols.insert(printf);
  }
  LLVM::CallOp::create(b, printf, arguments);
  return replacement();
}

LogicalResult FunctionLowering::run() {
  WalkResult walk = b.function.walk([&](Operation *op) {
    b.setLoc(op->getLoc());
    b.setInsertionPoint(op);
    return llvm::TypeSwitch<Operation *, WalkResult>(op)
        .Case<memref::AllocOp, memref::DeallocOp, memref::GetGlobalOp, WeightOp, ResultOp,
              ResizeGlobalOp, CallRuntimeOp, DispatchOp, func::CallOp, vector::PrintOp>(
            [&](auto typed) {
              Results results = lower(typed);
              if (failed(results))
                return WalkResult::interrupt();
              op->replaceAllUsesWith(*results);
              op->erase();
              return WalkResult::advance();
            })
        .Case<func::ConstantOp, func::CallIndirectOp>([&](Operation *) -> WalkResult {
          return b.emitError("a function cannot be chosen at run time");
        })
        .Default(WalkResult::advance());
  });
  ensure(walk.wasInterrupted() || waiting.empty(), "a dispatch follows one that waits for it");
  return failure(walk.wasInterrupted());
}

// A private function gains the context and the weights, and a status before its results.
void lowerPrivateSignature(AbiBuilder &b) {
  Block &entry = b.function.front();
  b.context = entry.insertArgument(0U, b.pointerType, b.getLoc());
  b.weights = entry.insertArgument(1U, b.pointerType, b.getLoc());
  SmallVector<Type> results = {b.getI32Type()};
  llvm::append_range(results, b.function.getResultTypes());
  b.function.removeArgAttrsAttr();
  b.function.removeResAttrsAttr();
  b.function.setType(b.getFunctionType(entry.getArgumentTypes(), results));
}

// Lets a call be cancelled where no kernel runs. Inner and simple loops are too hot to be asked.
void pollInOuterLoops(AbiBuilder &b) {
  b.function.walk<WalkOrder::PreOrder>([&](LoopLikeOpInterface loop) {
    Region &body = *loop.getLoopRegions().front();
    // A call may stand for an inner loop.
    auto repeats = [](Operation &op) {
      return contains(&op, isOneOf<LoopLikeOpInterface, func::CallOp>);
    };
    if (isa<scf::WhileOp>(loop) || llvm::any_of(body.getOps(), repeats)) {
      b.setLoc(loop.getLoc());
      b.setInsertionPointToStart(&body.front());
      CheckOp::create(b, b.callRuntime("mlcRtPoll", b.getI32Type(), {}));
    }
    return WalkResult::skip();
  });
}

// Gives each assertion and each return its status.
void assignStatuses(AbiBuilder &b) {
  b.function.walk([&](Operation *op) {
    if (auto assertion = dyn_cast<cf::AssertOp>(op)) {
      op->setAttr(statusAttrName,
                  b.getI32IntegerAttr(b.info.addError(op->getLoc(), assertion.getMsg())));
    } else if (isa<func::ReturnOp>(op)) {
      b.setInsertionPoint(op);
      op->insertOperands(0, arith::ConstantIntOp::create(b, 0, 32).getResult());
    }
  });
}

void lowerKernels(ModuleOp kernels, const llvm::StringMap<int64_t> &numbers, ModelInfo &info) {
  SymbolTable symbols(kernels);
  auto functions = llvm::to_vector(kernels.getOps<func::FuncOp>());
  llvm::StringSet<> used;
  for (func::FuncOp kernel : functions) {
    if (!numbers.contains(kernel.getName()))
      continue;
    used.insert(kernel.getName());
    AbiBuilder b(kernel, symbols, info);
    lowerKernelSignature(b);
    kernel.walk([&](func::CallOp subroutine) {
      used.insert(subroutine.getCallee());
      subroutine.setCallee((kernelPrefix + subroutine.getCallee()).str());
    });
    assignStatuses(b);
  }
  for (func::FuncOp function : functions) {
    if (used.contains(function.getName()))
      function.setName((kernelPrefix + function.getName()).str());
    else
      function.erase();
  }
}

} // namespace

LogicalResult lowerToAbi(ModuleOp module, ModelInfo &info) {
  // Before any of the runtime's functions is declared, which a model's name could clash with.
  auto functions = llvm::to_vector(module.getOps<func::FuncOp>());
  for (func::FuncOp function : functions)
    function.setName((functionPrefix + function.getName()).str());

  SymbolTable symbols(module);
  llvm::StringMap<int64_t> kernelNumbers;
  for (func::FuncOp function : functions) {
    if (function.isExternal())
      continue;
    AbiBuilder b(function, symbols, info);
    auto signature = llvm::find_if(info.functions, [&](const FunctionInfo &entry) {
      return function.getName().drop_front(functionPrefix.size()) == entry.name;
    });
    if (signature != info.functions.end())
      lowerEntrySignature(b, *signature);
    else
      lowerPrivateSignature(b);
    if (failed(FunctionLowering(b, kernelNumbers).run()))
      return failure();
    pollInOuterLoops(b);
    assignStatuses(b);
  }
  for (auto global : llvm::make_early_inc_range(module.getOps<memref::GlobalOp>()))
    global.erase();

  if (auto kernels = module.lookupSymbol<ModuleOp>(kernelsModuleName))
    lowerKernels(kernels, kernelNumbers, info);
  return success();
}

} // namespace mlc
