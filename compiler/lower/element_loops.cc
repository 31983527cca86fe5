// LLVM's time grows faster than a function's length, and a model's own functions are long. So their
// loops over elements, which alone are worth optimising, become functions of their own.
#include "compiler/dialect/dialect.h"
#include "compiler/lower/steps.h"
#include "compiler/support/steps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlc {
namespace {

// How often its loops' bodies run, as far as one number bounds that.
double countIterations(Operation *root) {
  double iterations = 1;
  root->walk([&](LoopLikeOpInterface loop) {
    std::optional<APInt> trips = loop.getStaticTripCount();
    iterations *= trips ? trips->roundToDouble() : INFINITY;
  });
  return iterations;
}

// The outermost loops that do much, and do it without kernels.
SmallVector<Operation *> findElementLoops(ModuleOp module) {
  constexpr double fewIterations = 8;
  SmallVector<Operation *> loops;
  for (auto function : module.getOps<func::FuncOp>())
    function.walk<WalkOrder::PreOrder>([&](LoopLikeOpInterface loop) {
      if (contains(loop, isOneOf<DispatchOp>))
        return WalkResult::advance();
      if (countIterations(loop) > fewIterations)
        loops.push_back(loop);
      return WalkResult::skip();
    });
  return loops;
}

// Fails for a loop that calls, or uses what only an entry function has.
LogicalResult outline(Operation *loop, SymbolTable &symbols) {
  SetVector<Value> used(loop->operand_begin(), loop->operand_end());
  getUsedValuesDefinedAbove(loop->getRegions(), used);
  // A cast carries the numbers of an assertion's message, and must stay beside it.
  if (contains(loop, isOneOf<func::CallOp>) || contains(loop, isFrom<MlcDialect>) ||
      llvm::any_of(used, [](Value x) { return x.getDefiningOp<UnrealizedConversionCastOp>(); }))
    return failure();

  auto function =
      func::FuncOp::create(loop->getLoc(), "loop", FunctionType::get(loop->getContext(), {}, {}));
  function.setPrivate();
  function->setAttr(loopsAttrName, UnitAttr::get(loop->getContext()));
  Block *body = function.addEntryBlock();
  auto b = ImplicitLocOpBuilder::atBlockEnd(loop->getLoc(), body);
  IRMapping inner;
  SmallVector<Value> operands;
  for (Value value : used) {
    if (Operation *op = value.getDefiningOp(); op && op->hasTrait<OpTrait::ConstantLike>()) {
      b.clone(*op, inner);
      continue;
    }
    operands.push_back(value);
    inner.map(value, body->addArgument(value.getType(), value.getLoc()));
  }
  func::ReturnOp::create(b, b.clone(*loop, inner)->getResults());
  function.setType(b.getFunctionType(body->getArgumentTypes(), loop->getResultTypes()));
  symbols.insert(function);

  b.setInsertionPoint(loop);
  loop->replaceAllUsesWith(func::CallOp::create(b, function, operands));
  loop->erase();
  return success();
}

} // namespace

LogicalResult outlineElementLoops(ModuleOp module) {
  SymbolTable symbols(module);
  // Without kernels, the loops are most of the code.
  bool hasKernels = symbols.lookup<ModuleOp>(kernelsModuleName);
  for (Operation *loop : findElementLoops(module))
    if (!hasKernels || failed(outline(loop, symbols)))
      module->setAttr(loopsAttrName, UnitAttr::get(module.getContext()));
  return success();
}

} // namespace mlc
