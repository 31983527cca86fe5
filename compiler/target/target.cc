#include "compiler/target/target.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"

#include <unistd.h>

namespace mlc {

static const Architecture &getHostArchitecture() {
  return llvm::Triple(llvm::sys::getProcessTriple()).isAArch64() ? getAArch64() : getX86();
}

static std::optional<Cpu> findCpu(llvm::StringRef name) {
  std::optional<Cpu> cpu = getX86().findCpu(name);
  return cpu ? cpu : getAArch64().findCpu(name);
}

llvm::Expected<Target> Target::get(llvm::StringRef name) {
  if (name.empty() || name == "native")
    return getHost();
  bool emulates = name.consume_front("emulate:");
  std::optional<Cpu> cpu = findCpu(name.lower());
  if (!cpu)
    return llvm::createStringError(
        "unknown target CPU '" + name +
        "'; expected one of LLVM's x86-64 names, such as x86-64-v3, x86-64-v4, znver4 or "
        "sapphirerapids, or of its AArch64 names, such as armv8-a, neoverse-n1 or neoverse-v2");
  Target target(*cpu);
  if (emulates) {
    target.cpu = getHostArchitecture().getHostCpu();
    target.machine.emulatesDots = true;
  }
  return target;
}

Target Target::getHost() {
  Target target(getHostArchitecture().getHostCpu());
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

Target Target::getBaseline() const { return Target(cpu.architecture->getBaselineCpu()); }

bool Target::isForeign() const { return cpu.architecture != &getHostArchitecture(); }

std::string Target::getRequiredFeatures() const {
  std::vector<llvm::StringRef> features = cpu.architecture->getCheckedFeatures();
  llvm::erase_if(features, [&](llvm::StringRef feature) { return !cpu.has(feature); });
  return llvm::join(features, ",");
}

// Both are registered at once, since the registry has no lock.
static const llvm::Target &findBackend(const llvm::Triple &triple) {
  [[maybe_unused]] static const bool areRegistered = [] {
    getX86().initializeBackend();
    getAArch64().initializeBackend();
    return true;
  }();
  std::string error;
  return *llvm::TargetRegistry::lookupTarget(triple, error);
}

std::unique_ptr<llvm::TargetMachine>
Target::createTargetMachine(llvm::CodeGenOptLevel level) const {
  llvm::Triple triple(cpu.architecture->getTriple());
  llvm::SmallVector<std::string> flags;
  for (const std::string &name : cpu.withheld)
    flags.push_back("-" + name);
  for (const std::string &name : cpu.features)
    flags.push_back("+" + name);
  return std::unique_ptr<llvm::TargetMachine>(findBackend(triple).createTargetMachine(
      triple, cpu.architecture->getInstructionsOf(cpu), llvm::join(flags, ","),
      llvm::TargetOptions(), llvm::Reloc::PIC_, llvm::CodeModel::Small, level));
}

} // namespace mlc
