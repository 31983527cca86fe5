// What the runtime needs of the architecture that it is built for. One header has it for each:
//
//   MLC_ARCHITECTURE, MLC_ELF_MACHINE  its name, and its number in an ELF header
//   mlcFindFeatures                    fills in which of cpu_features.h the CPU and the system have
//   mlcSpin                            one turn of a loop that waits for another thread
//   MlcFloatMode                       a thread's rounding, flushing, traps and raised flags
//   mlcEnterIeeeMode                   rounds to nearest, keeps subnormals and traps nothing;
//   returns
//                                      the mode that there was, for mlcRestoreFloatMode
//   mlcSwitchStack(from, to)           leaves the current stack, with its pointer in `*from`, for
//   one
//                                      that was left so or that mlcPrepareStack made; the
//                                      floating-point mode and the signal mask stay as they are
//   mlcPrepareStack(top, start, arg)   a pointer into the stack that ends at `top`, which is
//   aligned
//                                      to 16 bytes; switching to it calls `start`, which never
//                                      returns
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
