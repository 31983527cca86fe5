#include "compiler/lower/abi_builder.h"

#include "compiler/constants/constants.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlc {
namespace {

// What upstream lowers a memref of rank 0 to: the allocated and aligned pointers, and the offset.
Type getDescriptorType(AbiBuilder &b) {
  return LLVM::LLVMStructType::getLiteral(b.getContext(),
                                          {b.pointerType, b.pointerType, b.getI64Type()});
}

} // namespace

AbiBuilder::AbiBuilder(func::FuncOp function, SymbolTable &symbols, ModelInfo &info)
    : ImplicitLocOpBuilder(function.getLoc(), function.getContext()), function(function),
      symbols(symbols), info(info), pointerType(LLVM::LLVMPointerType::get(getContext())) {
  setInsertionPointToStart(&function.front());
}

Value AbiBuilder::index(int64_t value) { return arith::ConstantIndexOp::create(*this, value); }

Value AbiBuilder::toI64(Value value) {
  return value.getType().isIndex() ? createOrFold<arith::IndexCastOp>(getI64Type(), value) : value;
}

Value AbiBuilder::at(Value pointer, OpFoldResult offset) {
  if (isZeroInteger(offset))
    return pointer;
  Value bytes = toI64(getValueOrCreateConstantIndexOp(*this, getLoc(), offset));
  return LLVM::GEPOp::create(*this, pointerType, getI8Type(), pointer, bytes);
}

Value AbiBuilder::at(Value pointer, size_t offset) {
  if (offset == 0)
    return pointer;
  return LLVM::GEPOp::create(*this, pointerType, getI8Type(), pointer,
                             LLVM::GEPArg(static_cast<int32_t>(offset)));
}

Value AbiBuilder::load(Type type, Value pointer, size_t offset) {
  Value value = LLVM::LoadOp::create(*this, type.isIndex() ? getI64Type() : type,
                                     at(pointer, offset), alignof(int64_t));
  return type.isIndex() ? arith::IndexCastOp::create(*this, type, value) : value;
}

void AbiBuilder::store(Value value, Value pointer, size_t offset) {
  value = toI64(value);
  LLVM::StoreOp::create(*this, value, at(pointer, offset), alignof(int64_t));
}

SmallVector<Value> AbiBuilder::loadSizes(Value pointer, size_t offset, int64_t rank) {
  return llvm::map_to_vector(llvm::seq(rank), [&](int64_t dim) {
    return load(getIndexType(), pointer, offset + dim * sizeof(int64_t));
  });
}

Value AbiBuilder::getCallBuffer(size_t bytes) {
  auto type = LLVM::LLVMArrayType::get(getI8Type(), bytes);
  if (!callBuffer) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(&function.front());
    callBuffer = LLVM::AllocaOp::create(*this, pointerType, type, toI64(index(1)), MLC_ALIGNMENT);
  }
  if (cast<LLVM::LLVMArrayType>(callBuffer.getElemType()).getNumElements() < bytes)
    callBuffer.setElemType(type);
  return callBuffer;
}

Value AbiBuilder::storeSizes(ValueRange sizes) {
  Value buffer = getCallBuffer(sizes.size() * sizeof(int64_t));
  for (auto [dim, size] : llvm::enumerate(sizes))
    store(size, buffer, dim * sizeof(int64_t));
  return buffer;
}

Value AbiBuilder::callRuntime(StringRef name, Type result, ValueRange arguments) {
  SmallVector<Value> operands = {context};
  for (Value argument : arguments)
    operands.push_back(toI64(argument));
  auto callee = symbols.lookup<LLVM::LLVMFuncOp>(name);
  if (!callee) {
    Type returned = result ? result : LLVM::LLVMVoidType::get(getContext());
    auto type = LLVM::LLVMFunctionType::get(returned.isIndex() ? getI64Type() : returned,
                                            llvm::to_vector(ValueRange(operands).getTypes()));
    OpBuilder detached(getContext());
    callee = LLVM::LLVMFuncOp::create(detached, getUnknownLoc(), name, type);
    symbols.insert(callee);
  }
  Value value = LLVM::CallOp::create(*this, callee, operands).getResult();
  return result && result.isIndex() ? arith::IndexCastOp::create(*this, result, value) : value;
}

Value AbiBuilder::getGlobalAddress(StringRef name, Type type, Attribute value) {
  if (!symbols.lookup(name)) {
    OpBuilder detached(getContext());
    symbols.insert(LLVM::GlobalOp::create(detached, getUnknownLoc(), type, /*isConstant=*/true,
                                          LLVM::Linkage::Private, name, value));
  }
  return LLVM::AddressOfOp::create(*this, pointerType, name);
}

Value AbiBuilder::getKernelAddress(StringRef kernel) {
  std::string name = (kernelPrefix + kernel).str();
  if (!symbols.lookup(name)) {
    OpBuilder detached(getContext());
    auto type = LLVM::LLVMFunctionType::get(getI32Type(),
                                            {pointerType, getI64Type(), getI64Type(), pointerType});
    symbols.insert(LLVM::LLVMFuncOp::create(detached, getUnknownLoc(), name, type));
  }
  return LLVM::AddressOfOp::create(*this, pointerType, name);
}

void AbiBuilder::requireNonNull(Value pointer, StringRef message) {
  Value null = LLVM::ZeroOp::create(*this, pointerType);
  cf::AssertOp::create(*this, LLVM::ICmpOp::create(*this, LLVM::ICmpPredicate::ne, pointer, null),
                       message);
}

Value AbiBuilder::makeBuffer(MemRefType type, Value pointer, ValueRange sizes, ValueRange extents) {
  Value descriptor = LLVM::ZeroOp::create(*this, getDescriptorType(*this));
  for (int64_t field : {0, 1})
    descriptor = LLVM::InsertValueOp::create(*this, descriptor, pointer, field);
  auto scalar = MemRefType::get({}, type.getElementType(), AffineMap(), type.getMemorySpace());
  Value buffer = UnrealizedConversionCastOp::create(*this, scalar, descriptor).getResult(0);

  SmallVector<int64_t> knownStrides = type.getStridesAndOffset().first;
  SmallVector<OpFoldResult> shape(type.getRank());
  SmallVector<OpFoldResult> strides(type.getRank());
  for (int64_t dim = type.getRank() - 1; dim >= 0; --dim) {
    shape[dim] =
        type.isDynamicDim(dim) ? OpFoldResult(sizes[dim]) : getIndexAttr(type.getDimSize(dim));
    if (ShapedType::isStatic(knownStrides[dim]))
      strides[dim] = getIndexAttr(knownStrides[dim]);
    else
      strides[dim] =
          arith::MulIOp::create(
              *this, getValueOrCreateConstantIndexOp(*this, getLoc(), strides[dim + 1]),
              type.isDynamicDim(dim + 1) ? extents[dim + 1] : index(type.getDimSize(dim + 1)))
              .getResult();
  }
  if (type != scalar)
    buffer =
        memref::ReinterpretCastOp::create(*this, type, buffer, getIndexAttr(0), shape, strides);
  pointers[buffer] = pointer;
  return buffer;
}

Value AbiBuilder::makeGlobalBuffer(MemRefType type, Value global) {
  Value data = load(pointerType, global, offsetof(MlcGlobal, data));
  SmallVector<Value> sizes = loadSizes(global, offsetof(MlcGlobal, shape), type.getRank());
  return makeBuffer(type, data, sizes,
                    loadSizes(global, offsetof(MlcGlobal, capacity), type.getRank()));
}

// Follows views back to their storage, so that most buffers never need a descriptor.
Value AbiBuilder::getPointer(Value buffer, bool aligned) {
  if (isa<PackedBufferType>(buffer.getType()))
    return UnrealizedConversionCastOp::create(*this, pointerType, buffer).getResult(0);
  if (Value known = pointers.lookup(buffer))
    return known;
  Operation *op = buffer.getDefiningOp();
  if (auto view = dyn_cast_if_present<memref::ViewOp>(op)) {
    Value source = getPointer(view.getSource(), aligned);
    return aligned ? at(source, view.getByteShift()) : source;
  }
  if (isa_and_present<memref::CastOp, memref::SubViewOp, memref::ExpandShapeOp,
                      memref::CollapseShapeOp, memref::ReinterpretCastOp,
                      memref::ExtractStridedMetadataOp>(op) &&
      isa<MemRefType>(op->getOperand(0).getType()))
    return getPointer(op->getOperand(0), aligned);
  Value base = memref::ExtractStridedMetadataOp::create(*this, buffer).getBaseBuffer();
  Value descriptor =
      UnrealizedConversionCastOp::create(*this, getDescriptorType(*this), base).getResult(0);
  return LLVM::ExtractValueOp::create(*this, descriptor, aligned ? 1 : 0);
}

} // namespace mlc
