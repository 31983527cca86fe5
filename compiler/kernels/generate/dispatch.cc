#include "compiler/kernels/generate/dispatch.h"

#include "compiler/constants/constants.h"
#include "compiler/kernels/emit/arguments.h"
#include "compiler/kernels/generate/chain.h"
#include "compiler/kernels/generate/traversal.h"
#include "compiler/kernels/generate/winograd.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/IR/Threading.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlc {
namespace {

// A kernel function, the operand types that it is generated for, and the outcome.
struct Variant {
  func::FuncOp source;
  SmallVector<Type> types;
  func::FuncOp generated;
  std::string plan;
};

std::optional<Packing> getWinograd(const Kernel &kernel) {
  std::optional<Packing> packing = Packing::of(kernel.stages.back().reduction);
  return packing && packing->winograd ? packing : std::nullopt;
}

bool isChain(const Kernel &kernel) { return kernel.stages.size() > 1 || kernel.stages[0].pad; }

void generate(Variant &variant, const Machine &machine) {
  Block &entry = variant.generated.front();
  KernelBuilder b(variant.generated.getLoc(), OpBuilder::atBlockEnd(&entry), machine);
  ValueRange arguments = entry.getArguments(), own = arguments.take_back(3);
  Kernel kernel(b, variant.source, variant.types, arguments.drop_back(3));
  Index piece = b.toIndex(own[0]), pieces = b.toIndex(own[1]);
  const Stage &root = kernel.stages.back();
  b.when(b.less(0, product(kernel.sizesOf(root.result()))), [&] {
    if (std::optional<Packing> packing = getWinograd(kernel))
      variant.plan = emitWinograd(kernel, *packing, piece, pieces, {own[2]});
    else if (isChain(kernel))
      variant.plan = emitChain(kernel, piece, pieces, {own[2]});
    else
      variant.plan =
          emitNest(b, kernel.makeNest(root, kernel.wholeOf(root.result())), piece, pieces);
  });
  func::ReturnOp::create(b);

  // Planning leaves arithmetic behind that nothing came to use.
  variant.generated.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->getNumResults() == 1 && !op->getNumRegions() && isOpTriviallyDead(op))
      op->erase();
  });
}

DispatchOp createDispatch(KernelBuilder &b, const Variant &variant, ValueRange arguments) {
  Kernel kernel(b, variant.source, variant.types, arguments);
  Index flops, bytes;
  for (const Stage &stage : kernel.stages) {
    Box box = kernel.wholeOf(stage.result());
    for (linalg::GenericOp op : stage.generics()) {
      Box loops = op == stage.reduction ? kernel.loopsOf(stage, box) : box;
      Index points =
          product(llvm::map_to_vector(loops, [](const Span &loop) { return loop.size; }));
      // Casts come with a product's loads or its dot instruction.
      int64_t cost = estimateCost(*op.getBody());
      flops =
          flops +
          points * (op == stage.reduction && Packing::of(op) ? std::min<int64_t>(cost, 2) : cost);
    }
  }
  func::FuncOp source = variant.source;
  auto count = [&](Value tensor, const Packing &packing = {}) {
    Type element = packing.storedType(getElementTypeOrSelf(tensor));
    bytes = bytes + product(kernel.sizesOf(tensor)) * getElementBytes(element);
  };
  // A table that a body only looks up is not read whole.
  for (BlockArgument argument : source.getArguments())
    if (isa<RankedTensorType>(argument.getType()) &&
        !llvm::all_of(argument.getUsers(), llvm::IsaPred<tensor::ExtractOp>))
      count(argument);
  for (UnpackOp weight : source.getOps<UnpackOp>())
    count(weight, Packing::of(*weight->user_begin()).value_or(Packing()));
  llvm::for_each(kernel.stages.back().last()->getResults(), count);

  // A piece is worth a thread if it lasts several times as long as waking one takes.
  constexpr int64_t cyclesPerPiece = 3000, bytesPerCycle = 32;
  Index cycles = flops / (4 * static_cast<int64_t>(b.machine.lanes)) + bytes / bytesPerCycle;
  Index scratch = 0;
  if (std::optional<Packing> packing = getWinograd(kernel))
    scratch = measureWinogradScratch(kernel, *packing);
  else if (isChain(kernel))
    scratch = max(measureChainScratch(kernel), 0);
  auto values =
      llvm::map_to_vector(std::array{max(cycles / cyclesPerPiece, 1), scratch, flops, bytes},
                          [&](const Index &index) { return b.indexValue(index); });
  func::FuncOp generated = variant.generated;
  return DispatchOp::create(b, getKernelRef(generated.getSymNameAttr()), arguments, values[0],
                            values[1], values[2], values[3], "");
}

func::FuncOp declare(func::FuncOp source, ValueRange arguments) {
  Builder b(source);
  Type pointer = b.getType<LLVM::LLVMPointerType>();
  SmallVector<Type> types = llvm::map_to_vector(arguments.getTypes(), [&](Type type) {
    return isa<MemRefType, PackedBufferType>(type) ? pointer : type;
  });
  types.append({b.getIndexType(), b.getIndexType(), pointer});
  auto function =
      func::FuncOp::create(source.getLoc(), source.getName(), b.getFunctionType(types, {}));
  function.setVisibility(source.getVisibility());
  function.addEntryBlock();
  return function;
}

} // namespace

void generateKernels(ModuleOp module, const Machine &machine) {
  SmallVector<LaunchOp> launches;
  module.walk([&](LaunchOp launch) { launches.push_back(launch); });
  if (launches.empty())
    return;
  SymbolTable symbols(getOrCreateKernelsModule(module));

  // The generated functions take over their sources' names.
  DenseMap<Attribute, OwningOpRef<func::FuncOp>> sources;
  for (LaunchOp launch : launches) {
    OwningOpRef<func::FuncOp> &source = sources[launch.getKernel()];
    if (source)
      continue;
    source = symbols.lookup<func::FuncOp>(launch.getKernel().getLeafReference());
    symbols.remove(*source);
    (*source)->remove();
  }

  SmallVector<Variant, 0> variants;
  DenseMap<std::pair<Attribute, Type>, size_t> numbers;
  SmallVector<std::pair<DispatchOp, size_t>> dispatches;
  for (LaunchOp launch : launches) {
    KernelBuilder b(launch.getLoc(), OpBuilder(launch), machine);
    SmallVector<Value> arguments = flattenOperands(b, launch->getOperands());
    SmallVector<Type> types = llvm::map_to_vector(launch->getOperandTypes(), eraseOffset);
    auto [found, isNew] =
        numbers.try_emplace({launch.getKernel(), b.getTupleType(types)}, variants.size());
    if (isNew) {
      func::FuncOp source = *sources[launch.getKernel()];
      variants.push_back({source, types, declare(source, arguments)});
      symbols.insert(variants.back().generated);
    }
    dispatches.emplace_back(createDispatch(b, variants[found->second], arguments), found->second);
    launch.erase();
  }
  parallelForEach(module.getContext(), variants,
                  [&](Variant &variant) { generate(variant, machine); });
  for (auto [dispatch, number] : dispatches)
    dispatch.setDetail(variants[number].plan);
}

} // namespace mlc
