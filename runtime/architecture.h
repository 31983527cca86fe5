// What the runtime needs of the architecture that it is built for. One header has it for each:
//
// - MLC_ARCHITECTURE and MLC_ELF_MACHINE: its name, and its number in an ELF header.
// - mlcFindFeatures lists which of cpu_features.h the CPU and the system have.
// - mlcSpin is one turn of a loop that waits for another thread.
// - MlcFloatMode is a thread's rounding, flushing, traps and raised flags.
// - mlcEnterIeeeMode rounds to nearest, keeps subnormals and traps nothing. It returns the mode
//   that there was, for mlcRestoreFloatMode.
// - mlcSwitchStack leaves the current stack, with its pointer in `*from`, for one that was left so
//   or that mlcPrepareStack made. The floating-point mode and the signal mask stay as they are.
// - mlcPrepareStack gives a pointer into the stack that ends at `top`, which is aligned to 16
//   bytes. Switching to it calls `start`, which must not return.
#ifndef MLC_RUNTIME_ARCHITECTURE_H
#define MLC_RUNTIME_ARCHITECTURE_H

#include "runtime/cpu_features.h"

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>

// NOLINTBEGIN(modernize-*, performance-enum-size): this is C.

enum { MLC_MOST_FEATURES = 64 };

// A null name ends a list.
typedef struct {
  const char *name;
  bool isPresent;
} MlcFeature;

// NOLINTEND(modernize-*, performance-enum-size)

#ifdef __aarch64__
#include "runtime/aarch64.h"
#else
#include "runtime/x86.h"
#endif

#endif // MLC_RUNTIME_ARCHITECTURE_H
