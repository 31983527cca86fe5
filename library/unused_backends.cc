// lld refers to every LLVM backend and to Polly, for link-time optimisation, which mlc never asks
// of it. Empty definitions keep them out of the binary, and their constructors out of its start.
#include "llvm/Plugins/PassPlugin.h"

llvm::PassPluginLibraryInfo getPollyPluginInfo() { return {}; }

// NOLINTBEGIN(readability-identifier-naming): LLVM fixes the names.

// Renaming these leaves the real ones in place.
#define LLVMInitializeX86TargetInfo unusedX86TargetInfo
#define LLVMInitializeX86Target unusedX86Target
#define LLVMInitializeX86TargetMC unusedX86TargetMC
#define LLVMInitializeX86AsmPrinter unusedX86AsmPrinter
#define LLVMInitializeX86AsmParser unusedX86AsmParser
#define LLVMInitializeAArch64TargetInfo unusedAArch64TargetInfo
#define LLVMInitializeAArch64Target unusedAArch64Target
#define LLVMInitializeAArch64TargetMC unusedAArch64TargetMC
#define LLVMInitializeAArch64AsmPrinter unusedAArch64AsmPrinter
#define LLVMInitializeAArch64AsmParser unusedAArch64AsmParser

#define LLVM_TARGET(name)                                                                          \
  extern "C" void LLVMInitialize##name##TargetInfo() {}                                            \
  extern "C" void LLVMInitialize##name##Target() {}                                                \
  extern "C" void LLVMInitialize##name##TargetMC() {}                                              \
  extern "C" void LLVMInitialize##name##AsmPrinter() {}                                            \
  extern "C" void LLVMInitialize##name##AsmParser() {}
#include "llvm/Config/Targets.def"

// NOLINTEND(readability-identifier-naming)
