// Hands freshly compiled code to the runtime.
#ifndef MLC_LIBRARY_ADOPT_H
#define MLC_LIBRARY_ADOPT_H

#include "compiler/compiler.h"
#include "runtime/mlc.h"

namespace mlc {

uint64_t countWeightBytes(const CompiledModel &compiled);

// `compiled` must own its weights.
MlcStatus adopt(CompiledModel compiled, int32_t threads, MlcModel **model);

} // namespace mlc

#endif // MLC_LIBRARY_ADOPT_H
