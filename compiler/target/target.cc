#include "compiler/target/target.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"

#include <unistd.h>

namespace mlc {

llvm::Expected<Target> Target::get(llvm::StringRef name) {
  if (name.empty() || name == "native")
    return getHost();
  bool emulates = name.consume_front("emulate:");
  llvm::Expected<Cpu> cpu = architecture::findCpu(name);
  if (!cpu)
    return cpu.takeError();
  Target target(*cpu);
  if (emulates) {
    target.cpu = architecture::getHostCpu();
    target.machine.emulatesDots = true;
  }
  return target;
}

Target Target::getHost() {
  Target target(architecture::getHostCpu());
  // A hypervisor may report no cache, or one that no plan would fit in.
  auto read = [](int cache, int64_t &bytes) {
    constexpr int64_t leastCredible = 16 << 10;
    if (int64_t reported = sysconf(cache); reported >= leastCredible)
      bytes = reported;
  };
  read(_SC_LEVEL1_DCACHE_SIZE, target.machine.l1);
  read(_SC_LEVEL2_CACHE_SIZE, target.machine.l2);
  // Planning for all of a 2 MB cache made MobileNetV2 and MiniLM 3% slower: blocks and bands that
  // large save no more loads, and fewer results count as large enough to fuse.
  constexpr int64_t mostUseful = 1 << 20;
  target.machine.l2 = std::min(target.machine.l2, mostUseful);
  return target;
}

Target Target::getBaseline() { return Target(architecture::getBaselineCpu()); }

std::string Target::getRequiredFeatures() const {
  return llvm::join(architecture::getCheckedFeatures(cpu), ",");
}

std::unique_ptr<llvm::TargetMachine>
Target::createTargetMachine(llvm::CodeGenOptLevel level) const {
  static const llvm::Triple triple(llvm::sys::getProcessTriple());
  static const llvm::Target *const backend = [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    llvm::InitializeNativeTargetAsmParser();
    std::string error;
    return llvm::TargetRegistry::lookupTarget(triple, error);
  }();
  llvm::SmallVector<std::string> flags;
  for (const std::string &name : cpu.withheld)
    flags.push_back("-" + name);
  for (const std::string &name : cpu.features)
    flags.push_back("+" + name);
  return std::unique_ptr<llvm::TargetMachine>(
      backend->createTargetMachine(triple, cpu.name, llvm::join(flags, ","), llvm::TargetOptions(),
                                   llvm::Reloc::PIC_, llvm::CodeModel::Small, level));
}

} // namespace mlc
