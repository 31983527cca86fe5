#include "compiler/jit/optimize.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Utils/LoopSimplify.h"

namespace mlc {
namespace {

llvm::StringRef getPipeline(UnitKind kind) {
  switch (kind) {
  case UnitKind::Calls:
    return "function(early-cse,adce)";
  case UnitKind::Loops:
    return "function(sroa,early-cse,simplifycfg,loop-mssa(loop-rotate,licm),early-cse,adce)";
  case UnitKind::Kernels:
    return "function(early-cse,simplifycfg,loop-mssa(loop-rotate,licm),instsimplify,simplifycfg)";
  }
  llvm_unreachable("unknown kind of unit");
}

// Strength reduction tries every way of splitting an innermost loop's addresses into sums, so its
// time explodes with the terms that outer loops add. A freeze hides them, and costs no instruction.
void hideOuterTerms(llvm::Loop &loop, const llvm::DataLayout &layout) {
  llvm::IRBuilder<> builder(loop.getLoopPreheader()->getTerminator());
  llvm::DenseMap<llvm::Value *, llvm::Value *> frozen;
  auto freeze = [&](llvm::Value *value) {
    llvm::Value *&known = frozen[value];
    if (!known)
      known = llvm::isa<llvm::Instruction>(value) ? builder.CreateFreeze(value) : value;
    return known;
  };
  for (llvm::BasicBlock *block : loop.blocks()) {
    for (llvm::Instruction &instruction : *block) {
      auto *step = llvm::dyn_cast<llvm::GetElementPtrInst>(&instruction);
      if (!step || !step->getPointerOperandType()->isPointerTy() ||
          !loop.isLoopInvariant(step->getPointerOperand()))
        continue;
      // A constant stays in sight, to become a displacement.
      llvm::APInt offset(64, 0);
      llvm::Value *base = freeze(step->getPointerOperand()->stripAndAccumulateConstantOffsets(
          layout, offset, /*AllowNonInbounds=*/true));
      step->setOperand(0,
                       offset.isZero() ? base : builder.CreatePtrAdd(base, builder.getInt(offset)));
    }
  }
}

// The sizes of a launch come with freezes, for which the model's own functions have no use. LLVM
// would search all the checks before each of them.
void removeFreezes(llvm::Function &function) {
  for (llvm::Instruction &instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    if (!llvm::isa<llvm::FreezeInst>(instruction))
      continue;
    instruction.replaceAllUsesWith(instruction.getOperand(0));
    instruction.eraseFromParent();
  }
}

struct HideOuterTerms : llvm::PassInfoMixin<HideOuterTerms> {
  static llvm::PreservedAnalyses run(llvm::Function &function,
                                     llvm::FunctionAnalysisManager &analyses) {
    for (llvm::Loop *loop : analyses.getResult<llvm::LoopAnalysis>(function).getLoopsInPreorder())
      if (loop->isInnermost() && loop->getLoopPreheader())
        hideOuterTerms(*loop, function.getDataLayout());
    return llvm::PreservedAnalyses::none();
  }
};

} // namespace

llvm::Error optimize(llvm::Module &unit, UnitKind kind, llvm::TargetMachine &machine) {
  if (kind != UnitKind::Kernels)
    llvm::for_each(unit, removeFreezes);
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(passes, getPipeline(kind)))
    return error;
  if (kind != UnitKind::Calls) {
    passes.addPass(llvm::createModuleToFunctionPassAdaptor(llvm::LoopSimplifyPass()));
    passes.addPass(llvm::createModuleToFunctionPassAdaptor(HideOuterTerms()));
  }
  passes.run(unit, modules);
  return llvm::Error::success();
}

} // namespace mlc
