// What this machine's processors offer.
#ifndef MLC_RUNTIME_CPU_H
#define MLC_RUNTIME_CPU_H

#include "runtime/mlc.h"

// Fails if the CPU or the system lacks one of `features`, LLVM's names with commas between. So
// does a name that cpu_features.h does not have.
MlcStatus mlcCheckCpu(const char *features);

#endif // MLC_RUNTIME_CPU_H
