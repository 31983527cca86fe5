// Turns each sparse launch into a dispatch of a kernel that is generated for its buffers' layouts.
#include "compiler/constants/constants.h"
#include "compiler/kernels/emit/arguments.h"
#include "compiler/kernels/emit/body.h"
#include "compiler/sparse/kernels/kernel.h"
#include "compiler/sparse/kernels/kernels.h"
#include "compiler/sparse/storage.h"
#include "compiler/target/target.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlc::sparse {

Address Kernel::addressOf(const View &view, const Point &point) const {
  // One step a loop, so that LLVM can hoist the outer ones.
  Address address = view.base;
  for (ArrayRef<int64_t> loops : {spec.rows, spec.depth, spec.columns})
    for (int64_t loop : loops)
      address = b.advance(address, point[loop] * view.strides[loop]);
  return address;
}

Index Kernel::sizeOf(ArrayRef<int64_t> loops) const {
  return product(llvm::map_to_vector(loops, [&](int64_t loop) { return sizes[loop]; }));
}

void Kernel::place(Point &point, ArrayRef<int64_t> loops, const Index &position) const {
  auto extents = llvm::map_to_vector(loops, [&](int64_t loop) { return sizes[loop]; });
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

namespace {

// Below this many multiply-adds, another thread costs more than it saves.
constexpr int64_t workPerPiece = 1 << 15;

// A packed weight is only an address.
BufferArgument takeOperand(KernelBuilder &b, Type type, ValueRange &arguments) {
  if (auto buffer = dyn_cast<MemRefType>(type))
    return takeBuffer(b, buffer, arguments);
  return {View{{takeValue(arguments)}}};
}

// Restates a view by loop, and notes the loops' sizes.
void applyMap(View &view, ArrayRef<Index> dimSizes, AffineMap map, MutableArrayRef<Index> sizes) {
  SmallVector<Index> strides(map.getNumDims());
  for (auto [expr, size, stride] : llvm::zip(map.getResults(), dimSizes, view.strides)) {
    if (auto scaled = dyn_cast<AffineBinaryOpExpr>(expr)) {
      strides[cast<AffineDimExpr>(scaled.getLHS()).getPosition()] =
          stride * cast<AffineConstantExpr>(scaled.getRHS()).getValue();
      continue;
    }
    unsigned loop = cast<AffineDimExpr>(expr).getPosition();
    strides[loop] = stride;
    if (!sizes[loop].isConstant() || sizes[loop].constant() < 0)
      sizes[loop] = size;
  }
  view.strides = strides;
}

func::FuncOp buildKernel(LaunchOp launch, func::FuncOp specFunction, TypeRange argumentTypes,
                         const Twine &name, const Machine &machine) {
  OpBuilder builder(specFunction);
  Type pointer = LLVM::LLVMPointerType::get(builder.getContext()), index = builder.getIndexType();
  auto types = llvm::map_to_vector(argumentTypes,
                                   [&](Type type) { return type.isIndex() ? index : pointer; });
  types.append({index, index, pointer});
  auto function = func::FuncOp::create(builder, launch.getLoc(), name.str(),
                                       builder.getFunctionType(types, {}));
  KernelBuilder b(launch.getLoc(), OpBuilder::atBlockBegin(function.addEntryBlock()), machine);

  KernelSpec spec = KernelSpec::read(specFunction);
  ValueRange arguments = function.getArguments();
  auto buffers = llvm::map_to_vector(launch.getOperandTypes(),
                                     [&](Type type) { return takeOperand(b, type, arguments); });
  Kernel kernel{b, spec, specFunction.front(), buffers.front().view.base};
  kernel.sizes.assign(spec.maps.front().getNumDims(), -1);
  if (spec.kind == KernelSpec::Pruned)
    for (auto [size, known] : llvm::zip(kernel.sizes, spec.parameters))
      size = std::max<int64_t>(known, -1);
  for (auto [buffer, map] : llvm::zip(llvm::drop_begin(buffers), spec.maps))
    applyMap(buffer.view, buffer.sizes, map, kernel.sizes);
  auto views = llvm::map_to_vector(llvm::drop_begin(buffers),
                                   [](const BufferArgument &buffer) { return buffer.view; });
  kernel.output = views.pop_back_val();
  auto *factorsEnd = views.begin() + (spec.kind == KernelSpec::Sddmm ? 2 : 1);
  kernel.factors.assign(views.begin(), factorsEnd);
  kernel.epilogueInputs.assign(factorsEnd, views.end());
  kernel.piece = b.toIndex(arguments[0]);
  kernel.pieces = b.toIndex(arguments[1]);
  kernel.scratch = {arguments[2]};

  constexpr std::array emitters = {emitSpmv, emitSpmm, emitSddmm, emitPruned};
  emitters[spec.kind](kernel);
  func::ReturnOp::create(b);
  return function;
}

// The product of the sizes of `loops` in a buffer that has them all.
Value getExtent(StorageBuilder &b, Value buffer, AffineMap map, ArrayRef<int64_t> loops) {
  Value extent = b.index(1);
  for (auto [dim, expr] : llvm::enumerate(map.getResults()))
    if (llvm::is_contained(loops, cast<AffineDimExpr>(expr).getPosition()))
      extent = b.createOrFold<arith::MulIOp>(
          extent, b.createOrFold<memref::DimOp>(buffer, static_cast<int64_t>(dim)));
  return extent;
}

void dispatch(StorageBuilder &b, LaunchOp launch, const KernelSpec &spec, func::FuncOp kernel,
              ValueRange arguments, const Machine &machine) {
  auto times = [&](Value a, int64_t factor) {
    return b.createOrFold<arith::MulIOp>(a, b.index(factor));
  };
  Value output = launch.getOutputs().front(), storage = launch.getInputs().front();
  Value work, limit, bytes;
  int64_t scratch = 0;
  if (spec.kind == KernelSpec::Pruned) {
    PrunedShape shape(spec, machine.lanes);
    Value rows = getExtent(b, output, spec.maps.back(), spec.rows);
    auto nonzeros = launch->getAttrOfType<IntegerAttr>(nonzerosAttrName).getInt();

    work = times(rows, nonzeros);
    limit = times(b.createOrFold<arith::CeilDivUIOp>(rows, b.index(shape.tileRows)), shape.panels);
    bytes = b.createOrFold<arith::AddIOp>(times(rows, (shape.depth + shape.columns) * 4),
                                          b.index(nonzeros * 6));
    scratch = shape.scratchBytes;
  } else {
    // Sizing the work by the storage's bytes needs no look inside it.
    MlcSparseType type;
    mlcSparseParseType(spec.format.c_str(), &type);
    int64_t elementBytes = type.element.bits / 8;
    int64_t coordinates = type.levels[0].format == MLC_LEVEL_DENSE ? 1 : 2;
    Value storageBytes = b.createOrFold<memref::DimOp>(storage, 0);
    Value entries = b.createOrFold<arith::DivUIOp>(
        storageBytes, b.index(elementBytes + coordinates * type.coordinateBytes));
    Value width = getExtent(b, launch.getInputs()[1], spec.maps.front(),
                            spec.kind == KernelSpec::Sddmm ? spec.depth : spec.columns);
    work = limit = b.createOrFold<arith::MulIOp>(entries, width);
    bytes = spec.kind == KernelSpec::Spmv
                ? storageBytes
                : b.createOrFold<arith::AddIOp>(storageBytes, times(work, elementBytes));
  }
  Value pieces = b.createOrFold<arith::MinUIOp>(
      limit, b.createOrFold<arith::DivUIOp>(work, b.index(workPerPiece)));
  DispatchOp::create(b, getKernelRef(kernel.getNameAttr()), arguments,
                     b.createOrFold<arith::MaxUIOp>(pieces, b.index(1)), b.index(scratch),
                     times(work, 2), bytes, b.getStringAttr(spec.format));
}

} // namespace

void generateKernels(ModuleOp module, const CompileOptions &options) {
  SmallVector<LaunchOp> launches;
  for (func::FuncOp function : module.getOps<func::FuncOp>())
    function.walk([&](LaunchOp launch) {
      if (launch->hasAttr(sparseLaunchAttrName))
        launches.push_back(launch);
    });
  auto kernelsModule = module.lookupSymbol<ModuleOp>(kernelsModuleName);
  if (!kernelsModule)
    return;
  Machine machine = Machine::describe(llvm::cantFail(Target::get(options.targetCpu)));
  SymbolTable symbols(kernelsModule);
  DenseMap<std::pair<Operation *, Type>, func::FuncOp> kernels;
  for (LaunchOp launch : launches) {
    auto specFunction = symbols.lookup<func::FuncOp>(launch.getKernel().getLeafReference());
    StorageBuilder b(launch);
    Values arguments = flattenOperands(b, launch.getOperands());
    func::FuncOp &kernel = kernels[{specFunction, b.getTupleType(launch.getOperandTypes())}];
    if (!kernel)
      kernel = buildKernel(
          launch, specFunction, ValueRange(arguments).getTypes(),
          specFunction.getName().split("_spec").first + "_" + Twine(kernels.size()), machine);
    dispatch(b, launch, KernelSpec::read(specFunction), kernel, arguments, machine);
    launch.erase();
  }
  for (func::FuncOp function : llvm::make_early_inc_range(kernelsModule.getOps<func::FuncOp>()))
    if (function->hasAttr(sparseLaunchAttrName))
      function.erase();
}

} // namespace mlc::sparse
