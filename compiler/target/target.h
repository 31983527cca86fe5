// The CPU that code is generated for.
#ifndef MLC_COMPILER_TARGET_TARGET_H
#define MLC_COMPILER_TARGET_TARGET_H

#include "compiler/target/architecture.h"

#include "llvm/Support/Error.h"

#include "llvm/Support/CodeGen.h"

#include <memory>

namespace llvm {
class TargetMachine;
} // namespace llvm

namespace mlc {

class Target {
public:
  // The target for CompileOptions::targetCpu. "emulate:NAME" plans and generates kernels as for
  // that CPU, but compiles them for the host, so that any host can test any CPU's kernels.
  static llvm::Expected<Target> get(llvm::StringRef name);
  static Target getHost();
  // One whose code runs on every CPU of the architecture.
  Target getBaseline() const;

  const Cpu &getCpu() const { return cpu; }
  // Whether its architecture is not the one that mlc runs on.
  bool isForeign() const;
  const Machine &getMachine() const { return machine; }

  // The instruction sets that generated code may use, with commas between.
  std::string getRequiredFeatures() const;

  // Emits position-independent code.
  std::unique_ptr<llvm::TargetMachine> createTargetMachine(llvm::CodeGenOptLevel level) const;

private:
  explicit Target(const Cpu &cpu) : cpu(cpu), machine(cpu.architecture->describe(cpu)) {}

  Cpu cpu;
  Machine machine;
};

} // namespace mlc

#endif // MLC_COMPILER_TARGET_TARGET_H
