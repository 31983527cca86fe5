#include "compiler/jit/optimize.h"

#include "llvm/Passes/PassBuilder.h"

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

} // namespace

llvm::Error optimize(llvm::Module &unit, UnitKind kind, llvm::TargetMachine &machine) {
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
  passes.run(unit, modules);
  return llvm::Error::success();
}

} // namespace mlc
