#include "compiler/sparse/kernels/kernel.h"

#include "compiler/constants/constants.h"
#include "compiler/emit/arguments.h"
#include "compiler/emit/body.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace mlc::sparse {

// Restates a buffer's strides by loop, and notes the sizes of the loops that the spec leaves open.
static View applyMap(const BufferArgument &buffer, AffineMap map, const KernelSpec &spec,
                     MutableArrayRef<Index> sizes) {
  View view = buffer.view;
  view.strides.assign(map.getNumDims(), 0);
  for (auto [index, size, stride] :
       llvm::zip_equal(map.getResults(), buffer.sizes, buffer.view.strides)) {
    if (auto scaled = dyn_cast<AffineBinaryOpExpr>(index)) {
      view.strides[cast<AffineDimExpr>(scaled.getLHS()).getPosition()] =
          stride * cast<AffineConstantExpr>(scaled.getRHS()).getValue();
      continue;
    }
    unsigned loop = cast<AffineDimExpr>(index).getPosition();
    view.strides[loop] = stride;
    if (ShapedType::isDynamic(spec.sizes[loop]))
      sizes[loop] = size;
  }
  return view;
}

Kernel::Kernel(KernelBuilder &b, const Call &call)
    : b(b), spec(KernelSpec::of(call.function)), epilogue(func::FuncOp(call.function).front()) {
  for (int64_t size : spec.sizes)
    sizes.emplace_back(ShapedType::isStatic(size) ? size : 0);
  ValueRange values = call.values;
  if (auto bytes = dyn_cast<MemRefType>(call.types.front())) {
    BufferArgument buffer = takeBuffer(b, bytes, values);
    storage = buffer.view.base;
    storageBytes = buffer.sizes.front();
  } else {
    storage = {takeValue(values)};
  }
  // A sampled product's output is sparse, and has no map.
  SmallVector<View> views;
  for (auto [number, type] : llvm::enumerate(call.types.drop_front())) {
    BufferArgument buffer = takeBuffer(b, cast<MemRefType>(type), values);
    views.push_back(number < spec.maps.size() ? applyMap(buffer, spec.maps[number], spec, sizes)
                                              : buffer.view);
  }
  output = views.pop_back_val();
  auto *factorsEnd = views.begin() + (spec.kernel == SparseKernel::Sddmm ? 2 : 1);
  factors.assign(views.begin(), factorsEnd);
  epilogueInputs.assign(factorsEnd, views.end());
}

Address Kernel::addressOf(const View &view, const Point &point) const {
  // One addition a loop, so that LLVM can hoist the outer ones.
  Address address = view.base;
  for (ArrayRef<unsigned> loops : {spec.rows, spec.depth, spec.columns})
    for (unsigned loop : loops)
      address = b.advance(address, point[loop] * view.strides[loop]);
  return address;
}

Index Kernel::sizeOf(ArrayRef<unsigned> loops) const {
  return product(llvm::map_to_vector(loops, [&](unsigned loop) { return sizes[loop]; }));
}

void Kernel::place(Point &point, ArrayRef<unsigned> loops, const Index &position) const {
  auto extents = llvm::map_to_vector(loops, [&](unsigned loop) { return sizes[loop]; });
  for (auto [loop, coordinate] : llvm::zip(loops, delinearize(position, extents)))
    point[loop] = coordinate;
}

void Kernel::finish(Value sums, const Point &point, const Lanes &lanes, Value streams) const {
  auto laneStride = [&](const View &view) {
    return spec.columns.empty() ? Index(0) : view.strides[spec.columns.back()];
  };
  SmallVector<Value> arguments = {sums};
  for (const View &input : epilogueInputs)
    arguments.push_back(load(b, addressOf(input, point), input.element, lanes, laneStride(input)));
  Value result = emitBody(b, epilogue, arguments, lanes, Captures(), nullptr).front();
  Address address = addressOf(output, point);
  auto storeCached = [&] { store(b, result, address, lanes, laneStride(output)); };
  if (!streams)
    return storeCached();
  b.when(
      streams,
      [&] {
        Value vector = b.splat(result, lanes.count);
        LLVM::StoreOp::create(b, vector, b.pointer(address),
                              lanes.count * getElementBytes(output.element), /*isVolatile=*/false,
                              /*isNonTemporal=*/true);
      },
      storeCached);
}

} // namespace mlc::sparse
