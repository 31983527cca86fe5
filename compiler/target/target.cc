#include "compiler/target/target.h"

#include "runtime/cpu_features.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

namespace mlc {

llvm::Expected<Target> Target::get(llvm::StringRef cpu) {
  Target target;
  if (cpu.empty() || cpu == "native") {
    target.cpu = llvm::sys::getHostCPUName();
    if (llvm::X86::parseArchX86(target.cpu, /*Only64Bit=*/true) == llvm::X86::CK_None)
      target.cpu = "x86-64";
    for (const auto &[name, present] : llvm::sys::getHostCPUFeatures())
      (present ? target.features : target.withheld).insert(name.str());
    return target;
  }
  target.cpu = cpu.lower();
  if (llvm::X86::parseArchX86(target.cpu, /*Only64Bit=*/true) == llvm::X86::CK_None)
    return llvm::createStringError("unknown target CPU '" + cpu +
                                   "'; expected one of LLVM's x86-64 names, such as x86-64-v3, "
                                   "x86-64-v4, znver4 or sapphirerapids");
  llvm::SmallVector<llvm::StringRef> listed;
  llvm::X86::getFeaturesForCPU(target.cpu, listed);
  llvm::StringMap<bool> implied;
  for (llvm::StringRef name : listed) {
    implied[name] = true;
    llvm::X86::updateImpliedFeatures(name, true, implied);
  }
  for (llvm::StringRef name : implied.keys())
    target.features.insert(name.str());
  return target;
}

std::string Target::getRequiredFeatures() const {
  llvm::SmallVector<llvm::StringRef> required;
#define LLVM_NAME(llvmName, builtinName) llvmName,
  for (llvm::StringRef name : {MLC_CPU_FEATURES(LLVM_NAME)})
    if (hasFeature(name))
      required.push_back(name);
#undef LLVM_NAME
  return llvm::join(required, ",");
}

std::unique_ptr<llvm::TargetMachine> Target::createMachine(llvm::CodeGenOptLevel level) const {
  static const llvm::Triple triple(llvm::sys::getProcessTriple());
  static const llvm::Target *const backend = [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    llvm::InitializeNativeTargetAsmParser();
    std::string error;
    return llvm::TargetRegistry::lookupTarget(triple, error);
  }();
  llvm::SmallVector<std::string> flags;
  for (const std::string &name : withheld)
    flags.push_back("-" + name);
  for (const std::string &name : features)
    flags.push_back("+" + name);
  return std::unique_ptr<llvm::TargetMachine>(
      backend->createTargetMachine(triple, cpu, llvm::join(flags, ","), llvm::TargetOptions(),
                                   llvm::Reloc::PIC_, llvm::CodeModel::Small, level));
}

} // namespace mlc
