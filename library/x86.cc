// All that the library knows of x86-64.
#include "library/architecture.h"

#include "llvm/Plugins/PassPlugin.h"

std::string mlc::jumpThrough(const std::string &label) { return "jmp *" + label + "(%rip)"; }

// lld refers to every LLVM backend and to Polly, for link-time optimisation, which mlc never asks
// of it. Empty definitions keep them out of the binary, and their constructors out of its start.
llvm::PassPluginLibraryInfo getPollyPluginInfo() { return {}; }

// NOLINTBEGIN(readability-identifier-naming): LLVM fixes the names.

// Renaming these leaves the real ones in place.
#define LLVMInitializeX86TargetInfo unusedTargetInfo
#define LLVMInitializeX86Target unusedTarget
#define LLVMInitializeX86TargetMC unusedTargetMC
#define LLVMInitializeX86AsmPrinter unusedAsmPrinter
#define LLVMInitializeX86AsmParser unusedAsmParser

#define LLVM_TARGET(name)                                                                          \
  extern "C" void LLVMInitialize##name##TargetInfo() {}                                            \
  extern "C" void LLVMInitialize##name##Target() {}                                                \
  extern "C" void LLVMInitialize##name##TargetMC() {}                                              \
  extern "C" void LLVMInitialize##name##AsmPrinter() {}                                            \
  extern "C" void LLVMInitialize##name##AsmParser() {}
#include "llvm/Config/Targets.def"

// NOLINTEND(readability-identifier-naming)
