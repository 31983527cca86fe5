#include "compiler/emit/memory.h"

#include "compiler/constants/constants.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlc {

static Type withElement(Type type, Type element) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(element) : element;
}

// In memory an i1 is a byte and an index is an i64.
static Type storedType(Type element) {
  if (!element.isIndex() && !element.isInteger(1))
    return element;
  return IntegerType::get(element.getContext(), element.isIndex() ? 64 : 8);
}

static Value fromStored(KernelBuilder &b, Value value, Type element) {
  if (element.isIndex())
    return arith::IndexCastOp::create(b, withElement(value.getType(), element), value);
  if (element.isInteger(1))
    return arith::CmpIOp::create(b, arith::CmpIPredicate::ne, value, b.number(value.getType(), 0));
  return value;
}

static Value toStored(KernelBuilder &b, Value value) {
  Type element = getElementTypeOrSelf(value);
  Type stored = withElement(value.getType(), storedType(element));
  if (element.isIndex())
    return arith::IndexCastOp::create(b, stored, value);
  return element.isInteger(1) ? arith::ExtUIOp::create(b, stored, value) : value;
}

static Value pointers(KernelBuilder &b, Address address, Value offsets) {
  Value base = b.pointer(address);
  return LLVM::GEPOp::create(b, withElement(offsets.getType(), base.getType()), b.getI8Type(), base,
                             offsets);
}

static Value laneOffsets(KernelBuilder &b, int lanes, const Index &stride) {
  Value numbers = ramp(b, b.i64(0), 1, lanes);
  return b.shared<arith::MulIOp>(numbers.getType(), numbers, b.splat(b.i64(stride), lanes));
}

int64_t getSmallGap(const Index &stride, Type element) {
  for (int64_t gap : {2, 3, 4})
    if (stride.is(gap * getElementBytes(element)))
      return gap;
  return 0;
}

Value ramp(KernelBuilder &b, Value first, int64_t increment, int lanes) {
  SmallVector<Attribute> numbers;
  for (int lane = 0; lane < lanes; ++lane)
    numbers.push_back(b.getIntegerAttr(first.getType(), lane * increment));
  auto type = VectorType::get(lanes, first.getType());
  Value offsets = b.constant(DenseElementsAttr::get(type, numbers));
  if (matchPattern(first, m_Zero()))
    return offsets;
  return b.shared<arith::AddIOp>(type, b.splat(first, lanes), offsets);
}

Value laneMask(KernelBuilder &b, const Lanes &lanes) {
  if (lanes.active.isConstant()) {
    SmallVector<bool> active(lanes.count);
    std::fill_n(active.begin(), lanes.active.constant(), true);
    return b.constant(b.getBoolVectorAttr(active));
  }
  Value count = b.shared<arith::TruncIOp>(b.getI32Type(), b.i64(lanes.active));
  Value positions = ramp(b, b.number(b.getI32Type(), 0), 1, lanes.count);
  // Signed, since a count that is not a constant may be below zero, or above the number of lanes.
  return arith::CmpIOp::create(b, arith::CmpIPredicate::slt, positions,
                               b.splat(count, lanes.count));
}

Value gather(KernelBuilder &b, Address address, Type element, const Lanes &lanes, Value offsets) {
  auto type = VectorType::get(lanes.count, storedType(element));
  Value sources = pointers(b, address, offsets), mask = laneMask(b, lanes);
  Value loaded = LLVM::masked_gather::create(b, type, sources, mask, b.number(type, 0), 1);
  return fromStored(b, loaded, element);
}

// The lanes of `source` that the low bits of a vector of i32 name.
static Value permute(KernelBuilder &b, Value source, Value order) {
  int64_t count = cast<VectorType>(order.getType()).getNumElements();
  // The mask also hides a truncation of `order`, which would keep LLVM from making one instruction
  // of the loop.
  order = arith::AndIOp::create(b, order, b.number(order.getType(), count - 1));
  Value result = source;
  for (int64_t lane = 0; lane < count; ++lane) {
    Value from =
        LLVM::ExtractElementOp::create(b, source, vector::ExtractOp::create(b, order, lane));
    result = vector::InsertOp::create(b, from, result, lane);
  }
  return result;
}

Value gatherInRow(KernelBuilder &b, Address row, Type element, Value positions) {
  auto count = static_cast<int>(cast<VectorType>(positions.getType()).getNumElements());
  auto type = VectorType::get(count, element);
  int64_t bytes = getElementBytes(element);
  Value first = vector::ExtractOp::create(b, positions, 0);
  Value distances = arith::SubIOp::create(b, positions, b.splat(first, count));
  Index span = b.toIndex(vector::ExtractOp::create(b, distances, count - 1)) + 1;

  auto readWindow = [&](int64_t vectors) -> KernelBuilder::Values {
    Value order = arith::TruncIOp::create(b, type.clone(b.getI32Type()), distances);
    auto readFrom = [&](int64_t start) {
      Address address = b.advance(row, (b.toIndex(first) + start) * bytes);
      return permute(b, load(b, address, element, {count, span - start}, bytes), order);
    };
    Value result = readFrom(0);
    for (int64_t start = count; start < vectors * count; start += count) {
      Value isReached = arith::CmpIOp::create(b, arith::CmpIPredicate::sge, order,
                                              b.number(order.getType(), start));
      result = arith::SelectOp::create(b, isReached, readFrom(start), result);
    }
    return {result};
  };
  auto readWindowOr = [&](int64_t vectors, function_ref<KernelBuilder::Values()> otherwise) {
    Value size = b.splat(b.i64(clamp(span, 0, vectors * count)), count);
    Value isFar = b.any(arith::CmpIOp::create(b, arith::CmpIPredicate::uge, distances, size));
    return b.choose(isFar, type, otherwise, [&] { return readWindow(vectors); });
  };
  auto gatherEach = [&]() -> KernelBuilder::Values {
    return {gatherStrided(b, row, element, positions, bytes)};
  };
  // Four lanes are sooner read one by one than from four vectors.
  return readWindowOr(1, [&] { return count > 4 ? readWindowOr(4, gatherEach) : gatherEach(); })[0];
}

// The numbers keep their width, since a gather by 32 bits takes twice the lanes.
Value gatherStrided(KernelBuilder &b, Address address, Type element, Value numbers,
                    int64_t stride) {
  auto type = cast<VectorType>(numbers.getType()).clone(storedType(element));
  Value base = b.pointer(address);
  Value sources =
      LLVM::GEPOp::create(b, type.clone(base.getType()),
                          LLVM::LLVMArrayType::get(b.getI8Type(), stride), base, numbers);
  Value mask = b.number(type.clone(b.getI1Type()), 1);
  return fromStored(b, LLVM::masked_gather::create(b, type, sources, mask, b.number(type, 0), 1),
                    element);
}

Value load(KernelBuilder &b, Address address, Type element, const Lanes &lanes,
           const Index &stride) {
  Type stored = storedType(element);
  auto plain = [&](Type type, Address from) -> Value {
    return LLVM::LoadOp::create(b, type, b.pointer(from), /*alignment=*/1);
  };
  if (lanes.count == 1 || stride.is(0))
    return fromStored(b, plain(stored, address), element);

  auto type = VectorType::get(lanes.count, stored);
  Value result;
  if (stride.is(getElementBytes(element)) && lanes.isFull()) {
    result = plain(type, address);
  } else if (stride.is(getElementBytes(element))) {
    Value source = b.pointer(address), mask = laneMask(b, lanes);
    result = LLVM::MaskedLoadOp::create(b, type, source, mask, b.number(type, 0), 1);
  } else if (int64_t gap = getSmallGap(stride, element); gap && lanes.isFull()) {
    Value span = plain(VectorType::get((lanes.count - 1) * gap + 1, stored), address);
    result =
        vector::ShuffleOp::create(b, span, span,
                                  llvm::map_to_vector(llvm::seq<int64_t>(lanes.count),
                                                      [&](int64_t lane) { return lane * gap; }));
  } else if (lanes.active.isConstant()) {
    result = b.number(type, 0);
    for (int64_t lane = 0; lane < lanes.active.constant(); ++lane)
      result = vector::InsertOp::create(b, plain(stored, b.advance(address, stride * lane)), result,
                                        lane);
  } else {
    return gather(b, address, element, lanes, laneOffsets(b, lanes.count, stride));
  }
  return fromStored(b, result, element);
}

Value loadFloats(KernelBuilder &b, Address address) {
  return load(b, address, b.getF32Type(), Lanes::all(b.machine.lanes), floatBytes);
}

void store(KernelBuilder &b, Value value, Address address, const Lanes &lanes,
           const Index &stride) {
  int64_t elementBytes = getElementBytes(getElementTypeOrSelf(value));
  value = toStored(b, b.splat(value, lanes.count));
  auto plain = [&](Value part, Address to) {
    LLVM::StoreOp::create(b, part, b.pointer(to), /*alignment=*/1);
  };
  bool isContiguous = stride.is(elementBytes);
  if (lanes.count == 1 || (isContiguous && lanes.isFull()))
    return plain(value, address);

  if (!lanes.active.isConstant()) {
    Value mask = laneMask(b, lanes);
    if (isContiguous)
      LLVM::MaskedStoreOp::create(b, value, b.pointer(address), mask, 1);
    else
      LLVM::masked_scatter::create(
          b, value, pointers(b, address, laneOffsets(b, lanes.count, stride)), mask, 1);
    return;
  }
  // Narrower stores, since masked ones are slow on some CPUs, such as Zen 3.
  for (int64_t lane = 0, active = lanes.active.constant(); lane < active;) {
    auto width = static_cast<int64_t>(isContiguous ? llvm::bit_floor<uint64_t>(active - lane) : 1);
    Value part = width == 1 ? Value(vector::ExtractOp::create(b, value, lane))
                            : vector::ShuffleOp::create(
                                  b, value, value, llvm::to_vector(llvm::seq(lane, lane + width)));
    plain(part, b.advance(address, stride * lane));
    lane += width;
  }
}

Address allocateOnStack(KernelBuilder &b, int64_t bytes) {
  OpBuilder::InsertionGuard guard(b);
  Region *region = b.getInsertionBlock()->getParent();
  b.setInsertionPointToStart(&region->getParentOfType<func::FuncOp>().front());
  Value size = arith::ConstantOp::create(b, b.getI64IntegerAttr(bytes));
  return {LLVM::AllocaOp::create(b, b.getType<LLVM::LLVMPointerType>(), b.getI8Type(), size,
                                 cacheLine)};
}

static Lanes allLanesOf(Type vector) {
  auto type = dyn_cast<VectorType>(vector);
  return Lanes::all(type ? static_cast<int>(type.getNumElements()) : 1);
}

int64_t getVectorBytes(Type vector) {
  return allLanesOf(vector).count * getElementBytes(getElementTypeOrSelf(vector));
}

void spill(KernelBuilder &b, Address to, ValueRange vectors) {
  for (Value vector : vectors) {
    store(b, vector, to, allLanesOf(vector.getType()),
          getElementBytes(getElementTypeOrSelf(vector)));
    to = b.advance(to, getVectorBytes(vector.getType()));
  }
}

KernelBuilder::Values reload(KernelBuilder &b, Address from, Type vector, size_t count) {
  Type element = getElementTypeOrSelf(vector);
  KernelBuilder::Values vectors;
  for (size_t i = 0; i < count; ++i, from = b.advance(from, getVectorBytes(vector)))
    vectors.push_back(load(b, from, element, allLanesOf(vector), getElementBytes(element)));
  return vectors;
}

void prefetch(KernelBuilder &b, Address address) {
  LLVM::Prefetch::create(b, b.pointer(address), /*rw=*/0, /*hint=*/2, /*cache=*/1);
}

static void touchRows(KernelBuilder &b, Address start, ArrayRef<Index> sizes,
                      ArrayRef<Index> strides, const Index &rowBytes) {
  if (sizes.empty())
    return b.loop({0, ceilDiv(rowBytes, cacheLine)}, [&](const Index &line) {
      LLVM::LoadOp::create(b, b.getI8Type(), b.pointer(b.advance(start, line * cacheLine)),
                           /*alignment=*/1, /*isVolatile=*/true);
    });
  b.loop({0, sizes.front()}, [&](const Index &i) {
    touchRows(b, b.advance(start, i * strides.front()), sizes.drop_front(), strides.drop_front(),
              rowBytes);
  });
}

void touch(KernelBuilder &b, const View &view, ArrayRef<Index> sizes) {
  Index rowBytes = getElementBytes(view.element);
  for (; !sizes.empty() && view.strides[sizes.size() - 1] == rowBytes; sizes = sizes.drop_back())
    rowBytes = sizes.back() * rowBytes;
  if (rowBytes.estimate() >= cacheLine)
    touchRows(b, view.base, sizes, view.strides, rowBytes);
}

Value interleave(KernelBuilder &b, ValueRange rows) {
  int64_t lanes = cast<VectorType>(rows[0].getType()).getNumElements(), count = std::ssize(rows);
  auto join = [&](size_t first) -> Value {
    return vector::ShuffleOp::create(b, rows[first], rows[std::min(first + 1, rows.size() - 1)],
                                     llvm::to_vector(llvm::seq(2 * lanes)));
  };
  Value low = join(0), high = count > 2 ? join(2) : low;
  return vector::ShuffleOp::create(b, low, high,
                                   llvm::map_to_vector(llvm::seq(count * lanes), [&](int64_t i) {
                                     return i % count * lanes + i / count;
                                   }));
}

Value foldByHalves(KernelBuilder &b, Value lanes, function_ref<Value(Value, Value)> combine) {
  for (int64_t half = cast<VectorType>(lanes.getType()).getNumElements() / 2; half; half /= 2) {
    auto part = [&](int64_t from) -> Value {
      return vector::ShuffleOp::create(b, lanes, lanes,
                                       llvm::to_vector(llvm::seq(from, from + half)));
    };
    Value low = part(0), high = part(half);
    lanes = combine(low, high);
  }
  return vector::ExtractOp::create(b, lanes, 0);
}

void transpose(KernelBuilder &b, MutableArrayRef<Value> rows) {
  auto size = static_cast<int64_t>(rows.size());
  // Exchanges elements between the rows that differ in `bit`. `pick` says where a lane of the
  // first result comes from, counting through both rows; the second takes what lies `gap` later.
  auto exchange = [&](int64_t bit, int64_t gap, auto pick) {
    SmallVector<int64_t> first, second;
    for (int64_t lane = 0; lane < size; ++lane) {
      first.push_back(pick(lane));
      second.push_back(pick(lane) + gap);
    }
    for (int64_t row = 0; row < size; ++row) {
      if (row & bit)
        continue;
      Value low = rows[row], high = rows[row + bit];
      rows[row] = vector::ShuffleOp::create(b, low, high, first);
      rows[row + bit] = vector::ShuffleOp::create(b, low, high, second);
    }
  };
  // Two rounds of interleaving transpose each 4x4 block, and whole blocks then change places.
  for (int64_t bit : {2, 1})
    exchange(bit, 2,
             [&](int64_t lane) { return (lane & ~3) + (lane & 3) / 2 + (lane & 1) * size; });
  for (int64_t bit = 4; bit < size; bit *= 2)
    exchange(bit, bit, [&](int64_t lane) { return lane & bit ? lane - bit + size : lane; });
}

} // namespace mlc
