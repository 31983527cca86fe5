// Divides the module into units that are converted and compiled on different threads.
#include "compiler/dialect/dialect.h"
#include "compiler/lower/steps.h"

#include <map>

using namespace mlir;

namespace mlc {
namespace {

// A unit costs an engine of its own, which takes as long as compiling a fifth of these operations.
constexpr size_t smallestUnit = 1000;

size_t countOperations(Operation *root) {
  size_t count = 0;
  root->walk([&](Operation *) { ++count; });
  return count;
}

ModuleOp addUnit(ModuleOp module, const Twine &name) {
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  return ModuleOp::create(builder, module.getLoc(), name.str());
}

void moveInto(ModuleOp unit, Operation *op) {
  op->moveBefore(unit.getBody(), unit.getBody()->end());
}

// Gives `unit` the declarations and tables that it uses, from the module that its functions left.
void declareUsed(ModuleOp unit, const SymbolTable &home) {
  SymbolTable own(unit);
  for (const SymbolTable::SymbolUse &use : SymbolTable::getSymbolUses(&unit.getBodyRegion())
                                               .value_or(std::vector<SymbolTable::SymbolUse>())) {
    StringAttr name = use.getSymbolRef().getRootReference();
    if (Operation *original = home.lookup(name); original && !own.lookup(name))
      own.insert(isa<func::FuncOp>(original) ? original->cloneWithoutRegions() : original->clone());
  }
}

void divideKernels(ModuleOp kernels, ModuleOp module) {
  SymbolTable home(kernels);
  std::multimap<size_t, Operation *, std::greater<>> bySize;
  size_t total = 0;
  for (auto kernel : kernels.getOps<func::FuncOp>())
    total += bySize.emplace(countOperations(kernel), kernel)->first;

  // Operations predict time poorly, so threads even out their loads by taking ever smaller units.
  size_t threads = module.getContext()->getNumThreads();
  SmallVector<ModuleOp> units;
  size_t filled = 0, wanted = 0;
  for (auto [size, kernel] : bySize) {
    if (filled >= wanted && (units.empty() || total >= smallestUnit / 2)) {
      units.push_back(addUnit(module, "kernels_" + Twine(units.size())));
      filled = 0;
      wanted = std::max(total / (threads + 1), smallestUnit);
    }
    moveInto(units.back(), kernel);
    filled += size;
    total -= size;
  }
  for (ModuleOp unit : units)
    declareUsed(unit, home);
}

void separateLoops(ModuleOp functions, ModuleOp module) {
  auto outlined =
      llvm::filter_to_vector(functions.getOps<func::FuncOp>(), [](func::FuncOp function) {
        return function->hasAttr(loopsAttrName);
      });
  if (outlined.empty())
    return;
  SymbolTable home(functions);
  ModuleOp loops = addUnit(module, "loops");
  loops->setAttr(loopsAttrName, UnitAttr::get(module.getContext()));
  for (func::FuncOp function : outlined) {
    moveInto(loops, function);
    functions.push_back(function.cloneWithoutRegions());
  }
  declareUsed(loops, home);
}

} // namespace

LogicalResult splitIntoUnits(ModuleOp module) {
  OwningOpRef<ModuleOp> kernels = module.lookupSymbol<ModuleOp>(kernelsModuleName);
  if (kernels)
    kernels.get()->remove();
  auto functions = ModuleOp::create(module.getLoc(), "functions");
  functions.getBody()->getOperations().splice(functions.getBody()->end(),
                                              module.getBody()->getOperations());
  module.push_back(functions);
  if (Attribute hasLoops = module->removeAttr(loopsAttrName))
    functions->setAttr(loopsAttrName, hasLoops);
  separateLoops(functions, module);
  if (kernels)
    divideKernels(*kernels, module);
  return success();
}

} // namespace mlc
