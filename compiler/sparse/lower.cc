#include "compiler/sparse/steps.h"
#include "compiler/sparse/storage.h"
#include "compiler/support/assertions.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensorStorageLayout.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::sparse_tensor;

namespace mlc::sparse {
namespace {

// One of the arrays that MLIR has a type stored in. The coordinates of several levels may be
// interleaved in it, which the runtime keeps apart.
struct Field {
  SmallVector<int64_t> arrays; // The header's fields.
  Type element;
};

SmallVector<Field> getFields(Value tensor) {
  SparseTensorType type = getSparseTensorType(tensor);
  SmallVector<Field> fields;
  foreachFieldInSparseTensor(
      type.getEncoding(), [&](FieldIndex, SparseTensorFieldKind kind, Level level, LevelType) {
        auto first = static_cast<int64_t>(level);
        if (kind == SparseTensorFieldKind::PosMemRef)
          fields.push_back({{positionsField(first)}, type.getPosType()});
        if (kind == SparseTensorFieldKind::ValMemRef)
          fields.push_back({{valuesField}, type.getElementType()});
        if (kind != SparseTensorFieldKind::CrdMemRef)
          return true;
        fields.push_back({{coordinatesField(first)}, type.getCrdType()});
        for (COOSegment segment : type.getCOOSegments())
          if (segment.isSegmentStart(level) && !segment.isSoA)
            for (Level next = level + 1; next < segment.lvlRange.second; ++next)
              fields.back().arrays.push_back(coordinatesField(static_cast<int64_t>(next)));
        return true;
      });
  return fields;
}

Value countElements(StorageBuilder &b, Value tensor) {
  Value count = b.index(1);
  for (Value size : b.dimSizes(tensor))
    count = b.createOrFold<arith::MulIOp>(count, size);
  return count;
}

// Calls `body` with each array of a field, an index in it, and the same element's coordinates in a
// row-major tensor of the given sizes that holds the whole field.
void forEachElement(StorageBuilder &b, Value storage, const Field &field, ValueRange sizes,
                    function_ref<void(Value array, Value i, ValueRange at)> body) {
  for (auto [column, offset] : llvm::enumerate(field.arrays)) {
    Value array = b.viewArray(storage, offset, field.element);
    b.loop(memref::DimOp::create(b, array, 0), [&](Value i) {
      Value linear = arith::AddIOp::create(
          b, arith::MulIOp::create(b, i, b.index(std::ssize(field.arrays))), b.index(column));
      Values at(sizes.size());
      for (size_t dim = at.size(); dim-- > 1;) {
        at[dim] = arith::RemUIOp::create(b, linear, sizes[dim]);
        linear = arith::DivUIOp::create(b, linear, sizes[dim]);
      }
      if (!at.empty())
        at.front() = linear;
      body(array, i, at);
    });
  }
}

Values lowerAssembly(StorageBuilder &b, AssembleOp op) {
  MlcSparseType type = getRuntimeType(op.getType());
  SmallVector<Field> fields = getFields(op.getResult());
  DenseMap<int64_t, Value> lengthOf;
  for (auto [field, tensor] : llvm::zip(fields, op.getOperands()))
    for (int64_t array : field.arrays)
      lengthOf[array] = b.createOrFold<arith::DivUIOp>(countElements(b, tensor),
                                                       b.index(std::ssize(field.arrays)));
  Values lengths;
  for (int64_t level : llvm::seq<int64_t>(type.levelCount))
    for (int64_t array : {positionsField(level), coordinatesField(level)})
      lengths.push_back(lengthOf.lookup_or(array, b.index(0)));
  lengths.push_back(lengthOf[valuesField]);

  Values arguments = {b.typeArgument(type),
                      b.arrayArgument(b.toLevelSizes(op.getType(), b.dimSizes(op.getResult()))),
                      b.arrayArgument(lengths)};
  Value size = b.callChecked("mlcRtSparseMeasure", arguments, {MLC_SPARSE_NO_MEMORY});
  Value storage = arguments.emplace_back(b.allocate(b.getI8Type(), {ShapedType::kDynamic}, size));
  b.call("mlcRtSparseClear", arguments);
  for (auto [field, tensor] : llvm::zip(fields, op.getOperands()))
    forEachElement(b, storage, field, b.dimSizes(tensor), [&](Value array, Value i, ValueRange at) {
      memref::StoreOp::create(b, tensor::ExtractOp::create(b, tensor, at), array, i);
    });
  b.callChecked("mlcRtSparseSeal", storage,
                {MLC_SPARSE_BAD_POSITIONS, MLC_SPARSE_BAD_COORDINATE, MLC_SPARSE_BAD_ORDER,
                 MLC_SPARSE_SHORT_ARRAY});
  return {b.fromStorage(op.getType(), storage)};
}

Value getLength(StorageBuilder &b, Value storage, const Field &field) {
  return arith::MulIOp::create(b, b.loadField(storage, lengthField(field.arrays.front())),
                               b.index(std::ssize(field.arrays)));
}

void copyField(StorageBuilder &b, Value storage, const Field &field, Value buffer,
               ValueRange sizes) {
  forEachElement(b, storage, field, sizes, [&](Value array, Value i, ValueRange at) {
    memref::StoreOp::create(b, memref::LoadOp::create(b, array, i), buffer, at);
  });
}

// The results are each field's tensor, then each field's length.
Values lowerDisassembly(StorageBuilder &b, DisassembleOp op) {
  SmallVector<Field> fields = getFields(op.getTensor());
  Value storage = b.storageOf(op.getTensor());
  Values results(op->getNumResults());
  for (auto [number, field] : llvm::enumerate(fields)) {
    Value room = op->getOperand(number + 1), length = getLength(b, storage, field);
    Value capacity = countElements(b, room);
    createAssertion(
        b, arith::CmpIOp::create(b, arith::CmpIPredicate::ule, length, capacity),
        {"a buffer is too short for the sparse tensor that is disassembled into it: it holds ",
         capacity, " of ", length, " elements"});
    Value buffer = b.copyToBuffer(room);
    copyField(b, storage, field, buffer, b.dimSizes(room));
    results[number] =
        b.createOrFold<tensor::CastOp>(op->getResult(number).getType(), b.toTensor(buffer));
    Type type = op->getResult(fields.size() + number).getType();
    length = b.convertIndex(length, getElementTypeOrSelf(type));
    results[fields.size() + number] =
        isa<TensorType>(type) ? tensor::FromElementsOp::create(b, type, length) : length;
  }
  return results;
}

Values lowerInterleavedCoordinates(StorageBuilder &b, ToCoordinatesBufferOp op) {
  SmallVector<Field> fields = getFields(op.getTensor());
  const Field &field = fields[fields.size() - 2];
  Value storage = b.storageOf(op.getTensor()), length = getLength(b, storage, field);
  Value buffer = b.allocate(field.element, {ShapedType::kDynamic}, length);
  copyField(b, storage, field, buffer, length);
  return {buffer};
}

Values lowerForeach(StorageBuilder &b, ForeachOp op) {
  return b.forEachEntry(
      op.getTensor(), op.getInitArgs(), [&](ValueRange dims, Value value, ValueRange carried) {
        Values arguments(dims);
        arguments.push_back(value);
        llvm::append_range(arguments, carried);
        IRMapping mapping;
        mapping.map(op.getBody()->getArguments(), arguments);
        for (Operation &inner : op.getBody()->without_terminator())
          b.clone(inner, mapping);
        return llvm::map_to_vector(op.getBody()->getTerminator()->getOperands(),
                                   [&](Value result) { return mapping.lookupOrDefault(result); });
      });
}

// Picks among `count` sizes by an index that need not be a constant.
Values selectSize(StorageBuilder &b, Value which, int64_t count,
                  function_ref<Value(int64_t)> size) {
  if (std::optional<int64_t> known = getConstantIntValue(which);
      known && *known >= 0 && *known < count)
    return {size(*known)};
  Value chosen = b.index(0);
  for (int64_t i : llvm::seq(count))
    chosen = arith::SelectOp::create(
        b, arith::CmpIOp::create(b, arith::CmpIPredicate::eq, which, b.index(i)), size(i), chosen);
  return {chosen};
}

// A header names its tensor's type, which only a reader of levels can do without.
Values lowerReinterpretation(StorageBuilder &b, ReinterpretMapOp op) {
  if (llvm::all_of(op->getUsers(),
                   llvm::IsaPred<ToPositionsOp, ToCoordinatesOp, ToValuesOp, LvlOp, tensor::DimOp>))
    return {b.fromStorage(op.getType(), b.storageOf(op.getSource()))};
  return {b.copyAs(op.getType(), op.getSource())};
}

// A cast between a sparse tensor and its bytes, as the signature and the launches have them.
Values lowerCast(StorageBuilder &b, UnrealizedConversionCastOp op) {
  Value source = op.getOperand(0);
  Type type = op.getType(0);
  if (isSparse(source) && isSparse(type))
    return {b.fromStorage(type, b.storageOf(source))};
  if (isSparse(source))
    return {bufferization::ToTensorOp::create(b, type, b.storageOf(source), /*restrict=*/true,
                                              /*writeable=*/false)};
  auto bytes = cast<RankedTensorType>(source.getType());
  // Bufferization cannot see how long the storage is read, so it must never be updated in place:
  // a launch that changes a sparse tensor takes it through the cast above, which is not writable.
  Value storage = bufferization::ToBufferOp::create(
      b, MemRefType::get(bytes.getShape(), bytes.getElementType()), source, /*read_only=*/true);
  return {
      b.fromStorage(type, b.createOrFold<memref::CastOp>(getStorageType(b.getContext()), storage))};
}

bool isStorageCast(Operation *op) {
  return isa<UnrealizedConversionCastOp>(op) && op->getNumOperands() == 1 &&
         op->getNumResults() == 1 &&
         (isa<MemRefType>(op->getOperand(0).getType()) ||
          isa<MemRefType>(op->getResult(0).getType()));
}

// The replacements for an operation's results, or nothing if it stays.
std::optional<Values> lower(Operation *op) {
  if (isRearrangement(op))
    return Values{lowerRearrangement(op)};
  StorageBuilder b(op);
  auto view = [&](auto access, int64_t field) {
    Value array =
        b.viewArray(b.storageOf(access.getTensor()), field, access.getType().getElementType());
    return Values{b.createOrFold<memref::CastOp>(access.getType(), array)};
  };
  return TypeSwitch<Operation *, std::optional<Values>>(op)
      .Case([&](ToPositionsOp op) { return view(op, positionsField(op.getLevel())); })
      .Case([&](ToCoordinatesOp op) { return view(op, coordinatesField(op.getLevel())); })
      .Case([&](ToValuesOp op) { return view(op, valuesField); })
      .Case([&](ToCoordinatesBufferOp op) { return lowerInterleavedCoordinates(b, op); })
      .Case([&](NumberOfEntriesOp op) {
        return Values{b.loadField(b.storageOf(op.getTensor()), lengthField(valuesField))};
      })
      .Case([&](tensor::DimOp op) {
        return selectSize(b, op.getIndex(), op.getSource().getType().getRank(),
                          [&](int64_t dim) { return b.dimSize(op.getSource(), dim); });
      })
      .Case([&](LvlOp op) {
        return selectSize(b, op.getIndex(), getRuntimeType(op.getSource().getType()).levelCount,
                          [&](int64_t level) { return b.levelSize(op.getSource(), level); });
      })
      .Case([&](CrdTranslateOp op) {
        SmallVector<int64_t> shape(op.getEncoder().getDimRank(), ShapedType::kDynamic);
        auto type = RankedTensorType::get(shape, b.getI8Type(), op.getEncoder());
        return op.getDirection() == CrdTransDirectionKind::dim2lvl
                   ? b.toLevels(type, op.getInCrds())
                   : b.toDims(type, op.getInCrds());
      })
      .Case([&](HasRuntimeLibraryOp) { return Values{b.zero(b.getI1Type())}; })
      .Case([&](LoadOp op) { return Values{op.getTensor()}; })
      .Case([&](bufferization::DeallocTensorOp) { return Values(); })
      .Case([&](ReinterpretMapOp op) { return lowerReinterpretation(b, op); })
      .Case([&](AssembleOp op) { return lowerAssembly(b, op); })
      .Case([&](DisassembleOp op) { return lowerDisassembly(b, op); })
      .Case([&](UnrealizedConversionCastOp op) { return lowerCast(b, op); })
      .Default([](Operation *) { return std::nullopt; });
}

SmallVector<Operation *> getSparseOps(func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    if (hasSparseOperandOrResult(op) || isa<SparseTensorDialect>(op->getDialect()))
      ops.push_back(op);
  });
  return ops;
}

void eraseUnused(func::FuncOp function) {
  SmallVector<Operation *> ops = getSparseOps(function);
  for (Operation *op : llvm::reverse(ops))
    if (op->getNumRegions() == 0 && isOpTriviallyDead(op))
      op->erase();
}

} // namespace

void lowerForeachLoops(func::FuncOp function) {
  function.walk([](ForeachOp op) {
    StorageBuilder b(op);
    IRRewriter(op).replaceOp(op, lowerForeach(b, op));
  });
}

LogicalResult lowerToStorage(func::FuncOp function) {
  eraseUnused(function);
  for (Operation *op : getSparseOps(function))
    if (std::optional<Values> results = isStorageCast(op) ? std::nullopt : lower(op))
      IRRewriter(op).replaceOp(op, *results);

  // Most empty tensors only gave their sizes, and are gone by now.
  eraseUnused(function);
  for (Operation *op : getSparseOps(function)) {
    StorageBuilder b(op);
    if (auto empty = dyn_cast<tensor::EmptyOp>(op))
      IRRewriter(op).replaceOp(
          op, b.finishCoo(empty.getType(), b.createCoo(empty.getType(), b.dimSizes(empty))));
    else if (isa<tensor::InsertOp, CompressOp>(op))
      return op->emitError("an insertion into a sparse tensor must be followed by "
                           "'sparse_tensor.load ... hasInserts'");
    else if (!isa<UnrealizedConversionCastOp>(op) && !passesValuesAlong(op))
      return op->emitError() << "'" << op->getName() << "' on sparse tensors is not supported";
  }

  MemRefType storage = getStorageType(function.getContext());
  SmallVector<Operation *> casts = llvm::filter_to_vector(getSparseOps(function), isStorageCast);
  function.walk([&](Block *block) {
    Values values(block->getArguments());
    for (Operation &op : *block)
      llvm::append_range(values, op.getResults());
    for (Value value : values)
      if (isSparse(value))
        value.setType(storage);
  });
  for (Operation *op : casts)
    IRRewriter(op).replaceOp(op, op->getOperands());
  function.setType(
      FunctionType::get(function.getContext(), function.front().getArgumentTypes(),
                        llvm::map_to_vector(function.getResultTypes(), [&](Type type) -> Type {
                          return isSparse(type) ? storage : type;
                        })));
  return success();
}

} // namespace mlc::sparse
