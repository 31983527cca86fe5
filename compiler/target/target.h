// The CPU that code is generated for.
#ifndef MLC_COMPILER_TARGET_TARGET_H
#define MLC_COMPILER_TARGET_TARGET_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/CodeGen.h"
#include "llvm/Support/Error.h"

#include <memory>
#include <set>
#include <string>

namespace llvm {
class TargetMachine;
} // namespace llvm

namespace mlc {

class Target {
public:
  // The target for CompileOptions::targetCpu. The pipeline has checked the name before any pass
  // runs, so a pass may use llvm::cantFail.
  static llvm::Expected<Target> get(llvm::StringRef cpu);

  // LLVM's name, such as "znver3"; never empty.

  // Takes LLVM's names: "avx2", "fma", "avx512f", "avx512vnni", "avx512bf16", "avxvnni".
  bool hasFeature(llvm::StringRef name) const { return features.contains(name); }

  // The instruction sets that generated code may use, as "avx2,fma".
  std::string getRequiredFeatures() const;

  // Emits position-independent code.
  std::unique_ptr<llvm::TargetMachine> createMachine(llvm::CodeGenOptLevel level) const;

private:
  std::string cpu;
  std::set<std::string, std::less<>> features;
  // Those of `cpu` that the host's kernel or hypervisor withholds.
  std::set<std::string, std::less<>> withheld;
};

} // namespace mlc

#endif // MLC_COMPILER_TARGET_TARGET_H
