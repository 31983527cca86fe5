#ifndef MLC_COMPILER_JIT_DESCRIPTOR_H
#define MLC_COMPILER_JIT_DESCRIPTOR_H

#include "compiler/support/model_info.h"

namespace llvm {
class Module;
} // namespace llvm

namespace mlc {

constexpr llvm::StringLiteral descriptorName = "mlc_module";

// Defines the MlcModule in the unit that holds the entry functions.
void defineDescriptor(llvm::Module &unit, const ModelInfo &info, uint64_t identity,
                      llvm::StringRef cpuFeatures);

} // namespace mlc

#endif // MLC_COMPILER_JIT_DESCRIPTOR_H
