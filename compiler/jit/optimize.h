#ifndef MLC_COMPILER_JIT_OPTIMIZE_H
#define MLC_COMPILER_JIT_OPTIMIZE_H

#include "llvm/Support/Error.h"

namespace llvm {
class Module;
class TargetMachine;
} // namespace llvm

namespace mlc {

// What a unit's time at run time is spent on, which decides what is worth spending on it now.
enum class UnitKind : uint8_t {
  // Only calls to the runtime.
  Calls,
  // Plain loops over elements too.
  Loops,
  // Kernels, which arrive unrolled and vectorised.
  Kernels,
};

llvm::Error optimize(llvm::Module &unit, UnitKind kind, llvm::TargetMachine &machine);

} // namespace mlc

#endif // MLC_COMPILER_JIT_OPTIMIZE_H
