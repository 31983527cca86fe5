// What one file defines for the architecture that mlc is built for.
#ifndef MLC_COMPILER_TARGET_ARCHITECTURE_H
#define MLC_COMPILER_TARGET_ARCHITECTURE_H

#include "compiler/target/machine.h"

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <set>
#include <string>

namespace mlc {

// In LLVM's names.
struct Cpu {
  bool has(llvm::StringRef feature) const { return features.contains(feature); }

  std::string name;
  std::set<std::string, std::less<>> features;
  // Those that the name implies, but that the host's kernel or hypervisor withholds.
  std::set<std::string, std::less<>> withheld;
};

namespace architecture {

Cpu getHostCpu();
// One whose code runs on every CPU of the architecture.
Cpu getBaselineCpu();
llvm::Expected<Cpu> findCpu(llvm::StringRef name);

// With the caches that are usual for such a CPU.
Machine describe(const Cpu &cpu);

// The features that the runtime must check before it runs code for `cpu`.
std::vector<llvm::StringRef> getCheckedFeatures(const Cpu &cpu);

} // namespace architecture
} // namespace mlc

#endif // MLC_COMPILER_TARGET_ARCHITECTURE_H
