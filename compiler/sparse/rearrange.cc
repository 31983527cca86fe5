// Operations that only move entries. Each walks its sources and puts every entry at its new
// coordinates, into a COO buffer if the result is sparse.
#include "compiler/sparse/steps.h"
#include "compiler/sparse/storage.h"
#include "compiler/support/assertions.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::sparse_tensor;

namespace mlc::sparse {
namespace {

using arith::CmpIPredicate;

Value add(StorageBuilder &b, Value lhs, Value rhs) {
  if (isa<ComplexType>(lhs.getType()))
    return complex::AddOp::create(b, lhs, rhs);
  if (isa<FloatType>(lhs.getType()))
    return arith::AddFOp::create(b, lhs, rhs);
  if (lhs.getType().isInteger(1))
    return arith::OrIOp::create(b, lhs, rhs);
  return b.createOrFold<arith::AddIOp>(lhs, rhs);
}

void requireEqual(StorageBuilder &b, Value lhs, Value rhs, StringRef message) {
  createAssertion(b, b.createOrFold<arith::CmpIOp>(CmpIPredicate::eq, lhs, rhs),
                  {message, ": ", lhs, " and ", rhs});
}

void requireShape(StorageBuilder &b, ValueRange sizes, Type type) {
  for (auto [size, wanted] : llvm::zip(sizes, cast<ShapedType>(type).getShape()))
    if (ShapedType::isStatic(wanted))
      requireEqual(b, size, b.index(wanted), "the result does not have the shape of its type");
}

class Destination {
public:
  Destination(StorageBuilder &b, Type resultType, ValueRange sizes)
      : b(b), type(cast<RankedTensorType>(resultType)) {
    requireShape(b, sizes, type);
    target = isSparse(type) ? b.createCoo(type, sizes)
                            : b.allocateZeros(type.getElementType(), type.getShape(), sizes);
  }

  // `move` changes an entry's coordinates, and may return a condition for keeping the entry.
  void take(Value source, function_ref<Value(Values &)> move, bool keepsFiller = false) {
    bool dropsZeros = isSparse(type) && hasFiller(source.getType()) && !keepsFiller;
    b.forEachEntry(source, {}, [&](ValueRange dims, Value value, ValueRange) {
      Values at(dims);
      Value keep = move(at);
      if (dropsZeros)
        keep = keep ? arith::AndIOp::create(b, keep, b.isNonzero(value)) : b.isNonzero(value);
      auto put = [&] { store(at, b.convertElement(value, type.getElementType()), source); };
      if (keep)
        b.when(keep, put);
      else
        put();
      return Values();
    });
  }

  Value finish() { return isSparse(type) ? b.finishCoo(type, target) : b.toTensor(target); }

private:
  void store(ValueRange at, Value value, Value source) {
    if (isSparse(type))
      return b.append(target, b.toLevels(type, at), value);
    SparseTensorType from = getSparseTensorType(source);
    if (!from.isAllOrdered() || !from.isUniqueLvl(from.getLvlRank() - 1))
      value = add(b, memref::LoadOp::create(b, target, at), value);
    memref::StoreOp::create(b, value, target, at);
  }

  StorageBuilder &b;
  RankedTensorType type;
  Value target;
};

Value lowerConversion(StorageBuilder &b, Operation *op, Type type) {
  Value source = op->getOperand(0);
  if (op->hasAttr(copyAttrName))
    return b.copyAs(type, source);
  if (isSparse(source) && isSparse(type)) {
    MlcSparseType from = getRuntimeType(source.getType()), to = getRuntimeType(type);
    if (std::memcmp(&from, &to, offsetof(MlcSparseType, shape)) == 0) {
      requireShape(b, b.dimSizes(source), type);
      return b.fromStorage(type, b.storageOf(source));
    }
  }
  Destination result(b, type, b.dimSizes(source));
  result.take(source, [](Values &) { return Value(); }, op->hasAttr(keepsFillerAttrName));
  return result.finish();
}

Value product(StorageBuilder &b, ValueRange sizes) {
  Value total = b.index(1);
  for (Value size : sizes)
    total = b.createOrFold<arith::MulIOp>(total, size);
  return total;
}

// Each group of dimensions keeps its row-major order. Going by groups keeps the linear index small.
struct Regrouping {
  ReassociationIndices from;
  ReassociationIndices to;
};

Value lowerReshape(StorageBuilder &b, Value source, Type type, ArrayRef<Value> sizes,
                   ArrayRef<Regrouping> groups) {
  Values sourceSizes = b.dimSizes(source);
  requireEqual(b, product(b, sourceSizes), product(b, sizes),
               "a reshape must keep the number of elements");
  Destination result(b, type, sizes);
  result.take(source, [&](Values &at) {
    Values moved(sizes.size(), b.index(0));
    for (const Regrouping &group : groups) {
      Value linear = b.index(0);
      for (int64_t dim : group.from)
        linear = add(b, b.createOrFold<arith::MulIOp>(linear, sourceSizes[dim]), at[dim]);
      for (int64_t dim : llvm::reverse(group.to)) {
        moved[dim] = arith::RemUIOp::create(b, linear, sizes[dim]);
        linear = arith::DivUIOp::create(b, linear, sizes[dim]);
      }
    }
    at = moved;
    return Value();
  });
  return result.finish();
}

Value lowerReshape(StorageBuilder &b, tensor::ReshapeOp op) {
  Regrouping all;
  Values sizes;
  for (int64_t dim : llvm::seq(op.getResultType().getRank())) {
    all.to.push_back(dim);
    sizes.push_back(b.convertIndex(b.createOrFold<tensor::ExtractOp>(op.getShape(), b.index(dim)),
                                   b.getIndexType()));
  }
  llvm::append_range(all.from, llvm::seq(op.getSource().getType().getRank()));
  return lowerReshape(b, op.getSource(), op.getType(), sizes, all);
}

Value lowerReshape(StorageBuilder &b, tensor::ExpandShapeOp op) {
  SmallVector<Regrouping> groups;
  for (const ReassociationIndices &group : op.getReassociationIndices())
    groups.push_back({{std::ssize(groups)}, group});
  return lowerReshape(b, op.getSrc(), op.getType(),
                      getValueOrCreateConstantIndexOp(b, b.getLoc(), op.getMixedOutputShape()),
                      groups);
}

Value lowerReshape(StorageBuilder &b, tensor::CollapseShapeOp op) {
  SmallVector<Regrouping> groups;
  Values sizes, sourceSizes = b.dimSizes(op.getSrc());
  for (const ReassociationIndices &group : op.getReassociationIndices()) {
    groups.push_back({group, {std::ssize(groups)}});
    sizes.push_back(product(b, ArrayRef(sourceSizes).slice(group.front(), group.size())));
  }
  return lowerReshape(b, op.getSrc(), op.getType(), sizes, groups);
}

Value lowerConcatenation(StorageBuilder &b, ValueRange sources, Type type, uint64_t axis) {
  Values sizes = b.dimSizes(sources.front()), offsets;
  sizes[axis] = b.index(0);
  for (Value source : sources) {
    offsets.push_back(sizes[axis]);
    for (auto [dim, size] : llvm::enumerate(b.dimSizes(source))) {
      if (dim == axis)
        sizes[dim] = add(b, sizes[dim], size);
      else
        requireEqual(b, sizes[dim], size, "concatenated tensors differ in size");
    }
  }
  Destination result(b, type, sizes);
  for (auto [source, offset] : llvm::zip(sources, offsets))
    result.take(source, [&](Values &at) {
      at[axis] = add(b, at[axis], offset);
      return Value();
    });
  return result.finish();
}

Value lowerPadding(StorageBuilder &b, tensor::PadOp op) {
  Values low = getValueOrCreateConstantIndexOp(b, b.getLoc(), op.getMixedLowPad());
  Values high = getValueOrCreateConstantIndexOp(b, b.getLoc(), op.getMixedHighPad());
  Values sizes = b.dimSizes(op.getSource());
  for (auto [size, before, after] : llvm::zip(sizes, low, high)) {
    createAssertion(b,
                    b.createOrFold<arith::CmpIOp>(CmpIPredicate::sge,
                                                  b.createOrFold<arith::MinSIOp>(before, after),
                                                  b.index(0)),
                    {"a padding is negative: ", before, " before and ", after, " after"});
    size = add(b, add(b, size, before), after);
  }
  Destination result(b, op.getType(), sizes);
  result.take(op.getSource(), [&](Values &at) {
    for (auto [coordinate, before] : llvm::zip(at, low))
      coordinate = add(b, coordinate, before);
    return Value();
  });
  return result.finish();
}

Value lowerSlice(StorageBuilder &b, tensor::ExtractSliceOp op) {
  Values offsets = getValueOrCreateConstantIndexOp(b, b.getLoc(), op.getMixedOffsets());
  Values sizes = getValueOrCreateConstantIndexOp(b, b.getLoc(), op.getMixedSizes());
  Values strides = getValueOrCreateConstantIndexOp(b, b.getLoc(), op.getMixedStrides());
  for (Value stride : strides)
    createAssertion(b, b.createOrFold<arith::CmpIOp>(CmpIPredicate::ne, stride, b.index(0)),
                    {"a slice of a sparse tensor has a stride of 0"});
  llvm::SmallBitVector dropped = op.getDroppedDims();
  auto withoutDropped = [&](ValueRange all) {
    Values kept;
    for (auto [dim, value] : llvm::enumerate(all))
      if (!dropped[dim])
        kept.push_back(value);
    return kept;
  };
  Destination result(b, op.getType(), withoutDropped(sizes));
  result.take(op.getSource(), [&](Values &at) {
    Value keep = arith::ConstantIntOp::create(b, 1, 1);
    for (auto [coordinate, offset, size, stride] : llvm::zip(at, offsets, sizes, strides)) {
      Value distance = arith::SubIOp::create(b, coordinate, offset);
      coordinate = arith::DivSIOp::create(b, distance, stride);
      Value onGrid = arith::CmpIOp::create(b, CmpIPredicate::eq, distance,
                                           arith::MulIOp::create(b, coordinate, stride));
      Value inside = arith::CmpIOp::create(b, CmpIPredicate::ult, coordinate, size);
      keep = arith::AndIOp::create(b, keep, arith::AndIOp::create(b, onGrid, inside));
    }
    at = withoutDropped(at);
    return keep;
  });
  return result.finish();
}

} // namespace

bool isRearrangement(Operation *op) {
  if (auto pad = dyn_cast<tensor::PadOp>(op)) {
    Value value = pad.getConstantPaddingValue();
    return value && (matchPattern(value, m_PosZeroFloat()) || matchPattern(value, m_Zero()));
  }
  return isa<ConvertOp, ReorderCOOOp, ConcatenateOp, tensor::CastOp, tensor::ReshapeOp,
             tensor::ExpandShapeOp, tensor::CollapseShapeOp, tensor::ConcatOp,
             tensor::ExtractSliceOp>(op) &&
         !isa<UnrankedTensorType>(op->getOperand(0).getType()) &&
         !isa<UnrankedTensorType>(op->getResult(0).getType());
}

Value lowerRearrangement(Operation *op) {
  StorageBuilder b(op);
  Type type = op->getResult(0).getType();
  return TypeSwitch<Operation *, Value>(op)
      .Case<tensor::ReshapeOp, tensor::ExpandShapeOp, tensor::CollapseShapeOp>(
          [&](auto reshape) { return lowerReshape(b, reshape); })
      .Case([&](ConcatenateOp concat) {
        return lowerConcatenation(b, concat.getInputs(), type, concat.getDimension());
      })
      .Case([&](tensor::ConcatOp concat) {
        return lowerConcatenation(b, concat.getInputs(), type, concat.getDim());
      })
      .Case([&](tensor::PadOp pad) { return lowerPadding(b, pad); })
      .Case([&](tensor::ExtractSliceOp slice) { return lowerSlice(b, slice); })
      .Default([&](Operation *) { return lowerConversion(b, op, type); });
}

} // namespace mlc::sparse
