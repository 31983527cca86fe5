#include "compiler/sparse/storage.h"

#include "compiler/dialect/dialect.h"
#include "compiler/support/assertions.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace mlc::sparse {
namespace {

constexpr int64_t dynamic = ShapedType::kDynamic;
constexpr int64_t wordBytes = sizeof(int64_t);

ArrayRef<MlcSparseLevel> levelsOf(const MlcSparseType &type) {
  return {type.levels, type.levelCount};
}

// The sizes of a tensor that is yet to be written are known without making it.
std::optional<ValueRange> getSizesOfEmpty(Value tensor) {
  if (auto empty = tensor.getDefiningOp<tensor::EmptyOp>())
    return empty.getDynamicSizes();
  return std::nullopt;
}

void storeAt(StorageBuilder &b, Value pointer, int64_t offset, Value value) {
  if (auto type = dyn_cast<ComplexType>(value.getType())) {
    storeAt(b, pointer, offset, complex::ReOp::create(b, value));
    storeAt(b, pointer, offset + type.getElementType().getIntOrFloatBitWidth() / 8,
            complex::ImOp::create(b, value));
    return;
  }
  if (value.getType().isIndex())
    value = b.convertIndex(value, b.getI64Type());
  else if (value.getType().isInteger(1))
    value = b.convertIndex(value, b.getI8Type());
  Value address = LLVM::GEPOp::create(b, pointer.getType(), b.getI8Type(), pointer,
                                      ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(offset)});
  LLVM::StoreOp::create(b, value, address);
}

} // namespace

MemRefType getStorageType(MLIRContext *context) {
  return MemRefType::get({dynamic}, IntegerType::get(context, 8));
}

Value StorageBuilder::index(int64_t value) { return arith::ConstantIndexOp::create(*this, value); }

Value StorageBuilder::zero(Type type) {
  if (auto complexType = dyn_cast<ComplexType>(type)) {
    Attribute part = getZeroAttr(complexType.getElementType());
    return complex::ConstantOp::create(*this, type, getArrayAttr({part, part}));
  }
  return arith::ConstantOp::create(*this, getZeroAttr(type));
}

Value StorageBuilder::isNonzero(Value value) {
  Value nothing = zero(value.getType());
  if (isa<ComplexType>(value.getType()))
    return complex::NotEqualOp::create(*this, value, nothing);
  if (isa<FloatType>(value.getType()))
    return arith::CmpFOp::create(*this, arith::CmpFPredicate::UNE, value, nothing);
  return arith::CmpIOp::create(*this, arith::CmpIPredicate::ne, value, nothing);
}

Value StorageBuilder::convertElement(Value value, Type type) {
  if (value.getType().isIndex() && !type.isIndex())
    value = arith::IndexCastOp::create(*this, getI64Type(), value);
  if (type.isIndex() && !value.getType().isIndex())
    return arith::IndexCastOp::create(*this, type, convertElement(value, getI64Type()));
  return convertScalarToDtype(*this, getLoc(), value, type, value.getType().isInteger(1));
}

Value StorageBuilder::convertIndex(Value value, Type type) {
  if (value.getType() != type && (value.getType().isIndex() || type.isIndex()))
    return arith::IndexCastUIOp::create(*this, type, value);
  return convertScalarToDtype(*this, getLoc(), value, type, /*isUnsignedCast=*/true);
}

void StorageBuilder::loop(Value count, function_ref<void(Value)> body) {
  auto op = scf::ForOp::create(*this, index(0), count, index(1));
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.getBody());
  body(op.getInductionVar());
}

void StorageBuilder::when(Value condition, function_ref<void()> body) {
  auto op = scf::IfOp::create(*this, condition, /*withElseRegion=*/false);
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.thenBlock());
  body();
}

Value StorageBuilder::allocate(Type element, ArrayRef<int64_t> shape, ValueRange sizes) {
  Values dynamicSizes;
  for (auto [dim, size] : llvm::enumerate(shape))
    if (size == dynamic)
      dynamicSizes.push_back(sizes[dim]);
  return memref::AllocOp::create(*this, MemRefType::get(shape, element), dynamicSizes,
                                 getI64IntegerAttr(MLC_ALIGNMENT));
}

Value StorageBuilder::allocateZeros(Type element, ArrayRef<int64_t> shape, ValueRange sizes) {
  Value buffer = allocate(element, shape, sizes);
  linalg::FillOp::create(*this, zero(element), buffer);
  return buffer;
}

Value StorageBuilder::copyToBuffer(Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  Value buffer = allocate(type.getElementType(), type.getShape(), dimSizes(tensor));
  if (auto fill = tensor.getDefiningOp<linalg::FillOp>())
    linalg::FillOp::create(*this, fill.value(), buffer);
  else if (!getSizesOfEmpty(tensor))
    bufferization::MaterializeInDestinationOp::create(*this, TypeRange(), tensor, buffer,
                                                      /*restrict=*/false, /*writable=*/true);
  return buffer;
}

Value StorageBuilder::toTensor(Value buffer) {
  return bufferization::ToTensorOp::create(*this,
                                           memref::getTensorTypeFromMemRefType(buffer.getType()),
                                           buffer, /*restrict=*/true, /*writeable=*/true);
}

Value StorageBuilder::storageOf(Value tensor) {
  return castTo(*this, getLoc(), getStorageType(getContext()), tensor);
}

Value StorageBuilder::fromStorage(Type type, Value storage) {
  return UnrealizedConversionCastOp::create(*this, type, storage).getResult(0);
}

Value StorageBuilder::loadField(Value storage, int64_t field) {
  Value word = memref::ViewOp::create(*this, MemRefType::get({}, getIndexType()), storage,
                                      index(field), ValueRange());
  return memref::LoadOp::create(*this, word, ValueRange());
}

Value StorageBuilder::viewArray(Value storage, int64_t field, Type element) {
  Value offset = loadField(storage, field + offsetof(MlcSparseArray, offset));
  return memref::ViewOp::create(*this, MemRefType::get({dynamic}, element), storage, offset,
                                loadField(storage, lengthField(field)));
}

Value StorageBuilder::viewValues(Value tensor) {
  return viewArray(storageOf(tensor), valuesField, getElementTypeOrSelf(tensor));
}

Value StorageBuilder::copyAs(Type type, Value tensor) {
  Value from = storageOf(tensor);
  Value to = allocate(getI8Type(), {dynamic}, {memref::DimOp::create(*this, from, 0)});
  call("mlcRtSparseCopy", {typeArgument(getRuntimeType(type)), from, to});
  return fromStorage(type, to);
}

Value StorageBuilder::dimSize(Value tensor, int64_t dim) {
  auto type = cast<RankedTensorType>(tensor.getType());
  if (!type.isDynamicDim(dim))
    return index(type.getDimSize(dim));
  if (std::optional<ValueRange> sizes = getSizesOfEmpty(tensor))
    return (*sizes)[type.getDynamicDimIndex(dim)];
  if (auto fill = tensor.getDefiningOp<linalg::FillOp>())
    return dimSize(fill.output(), dim);
  if (!isSparse(type))
    return tensor::DimOp::create(*this, tensor, dim);
  MlcSparseType described = getRuntimeType(type);
  const MlcSparseLevel *level = llvm::find_if(levelsOf(described), [&](MlcSparseLevel level) {
    return level.dim == dim && level.part != MLC_PART_REMAINDER;
  });
  Value size = loadField(storageOf(tensor), sizeField(level - described.levels));
  if (level->part == MLC_PART_WHOLE)
    return size;
  return arith::MulIOp::create(*this, size, index(level->block));
}

Values StorageBuilder::dimSizes(Value tensor) {
  return llvm::map_to_vector(llvm::seq(cast<ShapedType>(tensor.getType()).getRank()),
                             [&](int64_t dim) { return dimSize(tensor, dim); });
}

Value StorageBuilder::levelSize(Value tensor, int64_t level) {
  if (getSizesOfEmpty(tensor) || cast<ShapedType>(tensor.getType()).hasStaticShape())
    return toLevelSizes(tensor.getType(), dimSizes(tensor))[level];
  return loadField(storageOf(tensor), sizeField(level));
}

Values StorageBuilder::toLevelSizes(Type type, ValueRange dimSizes) {
  MlcSparseType described = getRuntimeType(type);
  Values sizes = toLevels(type, dimSizes);
  for (auto [level, size] : llvm::zip(levelsOf(described), sizes)) {
    if (level.part != MLC_PART_REMAINDER)
      continue;
    createAssertion(
        *this, createOrFold<arith::CmpIOp>(arith::CmpIPredicate::eq, size, index(0)),
        {"the size ", dimSizes[level.dim], " is not a whole number of blocks of ", level.block});
    size = index(level.block);
  }
  return sizes;
}

Values StorageBuilder::toLevels(Type type, ValueRange dims) {
  MlcSparseType described = getRuntimeType(type);
  return llvm::map_to_vector(levelsOf(described), [&](MlcSparseLevel level) -> Value {
    if (level.part == MLC_PART_QUOTIENT)
      return createOrFold<arith::DivUIOp>(dims[level.dim], index(level.block));
    if (level.part == MLC_PART_REMAINDER)
      return createOrFold<arith::RemUIOp>(dims[level.dim], index(level.block));
    return dims[level.dim];
  });
}

Values StorageBuilder::toDims(Type type, ValueRange levels) {
  MlcSparseType described = getRuntimeType(type);
  Values dims(described.rank);
  for (auto [level, coordinate] : llvm::zip(levelsOf(described), levels)) {
    Value term = coordinate;
    if (level.part == MLC_PART_QUOTIENT)
      term = arith::MulIOp::create(*this, term, index(level.block));
    dims[level.dim] = dims[level.dim] ? arith::AddIOp::create(*this, dims[level.dim], term) : term;
  }
  return dims;
}

Values StorageBuilder::forEachEntry(Value tensor, ValueRange carried, EntryBody body) {
  auto nest = [&](ValueRange counts, function_ref<Values(ValueRange, ValueRange)> inner) {
    Values starts(counts.size(), index(0)), steps(counts.size(), index(1));
    return scf::buildLoopNest(*this, getLoc(), starts, counts, steps, carried,
                              [&](OpBuilder &inside, Location, ValueRange at, ValueRange values) {
                                InsertionGuard guard(*this);
                                restoreInsertionPoint(inside.saveInsertionPoint());
                                return inner(at, values);
                              })
        .results;
  };
  if (!isSparse(tensor))
    return nest(dimSizes(tensor), [&](ValueRange at, ValueRange values) {
      return body(at, tensor::ExtractOp::create(*this, tensor, at), values);
    });

  int64_t levelCount = getRuntimeType(tensor.getType()).levelCount;
  Value storage = storageOf(tensor), stored = viewValues(tensor);
  Value rows = allocate(getIndexType(), {dynamic, levelCount + 1},
                        {loadField(storage, lengthField(valuesField))});
  Value count = callChecked("mlcRtSparseEntries", {storage, rows}, {});
  return nest(count, [&](ValueRange at, ValueRange values) {
    Values row = llvm::map_to_vector(llvm::seq(levelCount + 1), [&](int64_t column) -> Value {
      return memref::LoadOp::create(*this, rows, ValueRange{at[0], index(column)});
    });
    Value value = memref::LoadOp::create(*this, stored, row.pop_back_val());
    return body(toDims(tensor.getType(), row), value, values);
  });
}

Value StorageBuilder::createCoo(Type type, ValueRange dimSizes) {
  Type pointer = LLVM::LLVMPointerType::get(getContext());
  Values arguments = {typeArgument(getRuntimeType(type)),
                      arrayArgument(toLevelSizes(type, dimSizes))};
  Value coo = CallRuntimeOp::create(*this, pointer, "mlcRtCooCreate", arguments).getResult();
  createAssertion(*this,
                  LLVM::ICmpOp::create(*this, LLVM::ICmpPredicate::ne, coo,
                                       LLVM::ZeroOp::create(*this, pointer)),
                  {mlcSparseStatusText(MLC_SPARSE_NO_MEMORY)});
  return coo;
}

void StorageBuilder::append(Value coo, ValueRange levels, Value value) {
  Value entry = CallRuntimeOp::create(*this, coo.getType(), "mlcRtCooAppend", coo).getResult();
  int64_t offset = 0;
  for (Value coordinate : levels) {
    storeAt(*this, entry, offset, coordinate);
    offset += wordBytes;
  }
  storeAt(*this, entry, offset, value);
}

Value StorageBuilder::finishCoo(Type type, Value coo) {
  Value size = callChecked("mlcRtCooFinish", coo,
                           {MLC_SPARSE_NO_MEMORY, MLC_SPARSE_BAD_SHAPE, MLC_SPARSE_BAD_COORDINATE,
                            MLC_SPARSE_TOO_NARROW, MLC_SPARSE_TOO_MANY_ENTRIES});
  Value storage = allocate(getI8Type(), {dynamic}, size);
  call("mlcRtCooPack", {coo, storage});
  return fromStorage(type, storage);
}

Value StorageBuilder::typeArgument(const MlcSparseType &type) {
  auto words = std::bit_cast<std::array<int64_t, sizeof(MlcSparseType) / wordBytes>>(type);
  Value tensor = arith::ConstantOp::create(*this, getI64TensorAttr(words));
  return bufferization::ToBufferOp::create(
      *this, MemRefType::get({std::ssize(words)}, getI64Type()), tensor, /*read_only=*/true);
}

Value StorageBuilder::arrayArgument(ValueRange indices) {
  Value array = allocate(getIndexType(), {std::ssize(indices)}, {});
  for (auto [position, value] : llvm::enumerate(indices))
    memref::StoreOp::create(*this, value, array, index(static_cast<int64_t>(position)));
  return array;
}

Value StorageBuilder::callChecked(StringRef function, ValueRange arguments,
                                  ArrayRef<MlcSparseStatus> failures) {
  Value result = CallRuntimeOp::create(*this, getIndexType(), function, arguments).getResult();
  for (MlcSparseStatus status : failures)
    createAssertion(*this,
                    arith::CmpIOp::create(*this, arith::CmpIPredicate::ne, result,
                                          index(-static_cast<int64_t>(status))),
                    {mlcSparseStatusText(status)});
  return result;
}

void StorageBuilder::call(StringRef function, ValueRange arguments) {
  CallRuntimeOp::create(*this, Type(), function, arguments);
}

} // namespace mlc::sparse
