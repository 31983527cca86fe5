#include "compiler/kernels/launch/dispatch.h"

#include "compiler/emit/arguments.h"
#include "compiler/kernels/launch/independence.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/IR/Threading.h"

using namespace mlir;

namespace mlc {
namespace {

// A kernel function, the operand types that it is generated for, and the outcome.
struct Variant {
  // A copy of its own, since even cloning an operation writes to its operands' lists of uses.
  OwningOpRef<func::FuncOp> source;
  SmallVector<Type> types;
  func::FuncOp generated;
  std::string description;
  ArrayAttr stacking;
  std::map<std::string, KernelBuilder::Subroutine> subroutines;
};

// Planning leaves arithmetic behind that nothing came to use.
void finish(KernelBuilder &b, func::FuncOp function) {
  func::ReturnOp::create(b);
  function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->getNumResults() == 1 && !op->getNumRegions() && isOpTriviallyDead(op))
      op->erase();
  });
}

void generate(Variant &variant, const Machine &machine, const KernelGenerator &generator) {
  Block &entry = variant.generated.front();
  KernelBuilder b(variant.generated.getLoc(), OpBuilder::atBlockEnd(&entry), machine);
  ValueRange arguments = entry.getArguments(), own = arguments.take_back(3);
  Piece piece{.number = b.toIndex(own[0]), .count = b.toIndex(own[1]), .scratch = {own[2]}};
  variant.description =
      generator.emit(b, {*variant.source, variant.types, arguments.drop_back(3)}, piece);
  finish(b, variant.generated);
  variant.stacking = generator.findStacking(*variant.source, variant.types);
  variant.subroutines = std::move(b.subroutines);
}

void defineSubroutines(const Variant &caller, const Machine &machine, SymbolTable &symbols) {
  for (const auto &[name, subroutine] : caller.subroutines) {
    if (symbols.lookup(name))
      continue;
    Location loc = UnknownLoc::get(subroutine.type.getContext());
    auto function = func::FuncOp::create(loc, name, subroutine.type);
    function.setPrivate();
    KernelBuilder b(loc, OpBuilder::atBlockEnd(function.addEntryBlock()), machine);
    subroutine.define(b, function.getArguments());
    finish(b, function);
    symbols.insert(function);
  }
}

DispatchOp createDispatch(KernelBuilder &b, func::FuncOp generated, ValueRange arguments,
                          const Work &work, bool isBesideNext) {
  Value pieces = b.indexValue(max(work.pieces, 1)), scratch = b.indexValue(work.scratchBytes);
  Value flops = b.indexValue(work.flops), bytes = b.indexValue(work.bytes);
  return DispatchOp::create(b, getKernelRef(generated.getSymNameAttr()), arguments, pieces, scratch,
                            flops, bytes, "", nullptr, isBesideNext);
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

// Its operands count as being in the cache.
Index countPieces(const Work &work, const Machine &machine) {
  constexpr int64_t cachedBytesPerCycle = 32;
  int64_t flopsPerCycle = int64_t{2} * machine.multipliesPerCycle * machine.lanes;
  Index cycles = work.flops / flopsPerCycle + work.bytes / cachedBytesPerCycle;
  // Starting many threads takes hardly longer than starting a few.
  constexpr int64_t finer = 3, fewPieces = 4;
  return machine.isWide()
             ? max(cycles / cyclesPerPiece, cycles / (cyclesPerPiece / finer) - fewPieces)
             : cycles / cyclesPerPiece;
}

void dispatchLaunches(ModuleOp module, const Machine &machine, const KernelGenerator &generator) {
  SmallVector<LaunchOp> launches;
  module.walk([&](LaunchOp launch) { launches.push_back(launch); });
  if (launches.empty())
    return;
  SymbolTable symbols(getOrCreateKernelsModule(module));
  auto calleeOf = [&](LaunchOp launch) {
    return symbols.lookup<func::FuncOp>(launch.getKernel().getLeafReference());
  };
  llvm::erase_if(launches, [&](LaunchOp launch) { return !generator.takes(calleeOf(launch)); });

  // The generated functions take over their sources' names.
  DenseMap<Attribute, OwningOpRef<func::FuncOp>> sources;
  for (LaunchOp launch : launches) {
    OwningOpRef<func::FuncOp> &source = sources[launch.getKernel()];
    if (source)
      continue;
    source = calleeOf(launch);
    symbols.remove(*source);
    (*source)->remove();
  }

  DenseSet<Operation *> besideNext;
  if (machine.isWide() && generator.countsPiecesByWork())
    besideNext = findLaunchesBesideNext(launches);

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
      variants.push_back({source.clone(), types, declare(source, arguments)});
      symbols.insert(variants.back().generated);
    }
    const Variant &variant = variants[found->second];
    Work work = generator.measure(b, {*variant.source, types, arguments}, launch);
    dispatches.emplace_back(
        createDispatch(b, variant.generated, arguments, work, besideNext.contains(launch)),
        found->second);
    launch.erase();
  }
  parallelForEach(module.getContext(), variants,
                  [&](Variant &variant) { generate(variant, machine, generator); });
  for (const Variant &variant : variants)
    defineSubroutines(variant, machine, symbols);
  for (auto [dispatch, number] : dispatches) {
    dispatch.setDetail(variants[number].description);
    dispatch.setStackingAttr(variants[number].stacking);
  }
}

} // namespace mlc
