#include "compiler/target/target.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

#include <array>

namespace mlc {

// What instruction selection can reach from ordinary code, beyond baseline x86-64.
constexpr auto selectableFeatures = std::to_array<llvm::StringLiteral>({"sse3",
                                                                        "ssse3",
                                                                        "sse4.1",
                                                                        "sse4.2",
                                                                        "sse4a",
                                                                        "popcnt",
                                                                        "lzcnt",
                                                                        "movbe",
                                                                        "bmi",
                                                                        "bmi2",
                                                                        "f16c",
                                                                        "fma",
                                                                        "fma4",
                                                                        "xop",
                                                                        "avx",
                                                                        "avx2",
                                                                        "avxvnni",
                                                                        "avxvnniint8",
                                                                        "avxifma",
                                                                        "gfni",
                                                                        "avx512f",
                                                                        "avxneconvert",
                                                                        "avx512cd",
                                                                        "avx512vl",
                                                                        "avx512bw",
                                                                        "avx512dq",
                                                                        "avx512vnni",
                                                                        "avx512bf16",
                                                                        "avx512vpopcntdq",
                                                                        "avx512fp16",
                                                                        "avx512ifma",
                                                                        "avx512vbmi",
                                                                        "avx512vbmi2",
                                                                        "avx512bitalg"});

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
  for (llvm::StringRef name : selectableFeatures)
    if (hasFeature(name))
      required.push_back(name);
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
