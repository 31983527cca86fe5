// What one file defines for each architecture that mlc generates code for.
#ifndef MLC_COMPILER_TARGET_ARCHITECTURE_H
#define MLC_COMPILER_TARGET_ARCHITECTURE_H

#include "compiler/target/machine.h"

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <set>
#include <string>

namespace mlc {

class Architecture;

// In LLVM's names.
struct Cpu {
  bool has(llvm::StringRef feature) const { return features.contains(feature); }

  const Architecture *architecture;
  std::string name;
  std::set<std::string, std::less<>> features;
  // Those that the name implies, but that the host's kernel or hypervisor withholds.
  std::set<std::string, std::less<>> withheld;
};

class Architecture {
public:
  virtual ~Architecture() = default;

  // What messages call it.
  virtual llvm::StringRef getName() const = 0;
  virtual llvm::StringRef getTriple() const = 0;
  virtual void initializeBackend() const = 0;

  // Only if mlc is built for it.
  virtual Cpu getHostCpu() const = 0;
  // One whose code runs on every CPU of the architecture.
  virtual Cpu getBaselineCpu() const = 0;
  // `name` is in lower case.
  virtual std::optional<Cpu> findCpu(llvm::StringRef name) const = 0;

  // With the caches that are usual for such a CPU.
  virtual Machine describe(const Cpu &cpu) const = 0;
  // The name that LLVM takes the instructions from, beside `cpu.features`. It schedules for
  // `cpu.name`.
  virtual llvm::StringRef getInstructionsOf(const Cpu &cpu) const = 0;
  // The features that the runtime must check before it runs code for a CPU that has them.
  virtual std::vector<llvm::StringRef> getCheckedFeatures() const = 0;

  // Assembly that jumps to the address which is stored at `label`, and keeps every argument.
  virtual std::string jumpThrough(const std::string &label) const = 0;
};

const Architecture &getX86();
const Architecture &getAArch64();

} // namespace mlc

#endif // MLC_COMPILER_TARGET_ARCHITECTURE_H
