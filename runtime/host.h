// What a compiler in the same process needs from the runtime, beyond the C API.
#ifndef MLC_RUNTIME_HOST_H
#define MLC_RUNTIME_HOST_H

#include "runtime/abi.h"
#include "runtime/mlc.h"
#include "runtime/thread_count.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-*): this is C.

// Code and weights that are already in memory.
typedef struct {
  const MlcModule *module;
  const void *const *weights;
  int64_t weightBytes;
  int32_t threads; // As in mlcOptionsSetThreads.
  // If not null, called with `owner` once nothing uses the above.
  void (*release)(void *owner);
  void *owner;
} MlcModelParts;

// Takes over `parts`, even if it fails.
MlcStatus mlcAdoptModel(const MlcModelParts *parts, MlcModel **model);
const MlcModelParts *mlcPartsOf(const MlcModel *model);

typedef struct {
  int64_t index, bytes; // As in mlcRtDispatch.
  int32_t threads, pieces;
  const int64_t *nanoseconds; // Of each piece.
} MlcTimedKernel;

typedef struct {
  void (*hear)(void *user, const MlcTimedKernel *kernel);
  void *user;
} MlcPieceTimer;

// While it has a timer, a session runs its kernels' pieces in turn on the calling thread, cut as
// for all of its threads however few CPUs there are.
void mlcTimePieces(MlcSession *session, MlcPieceTimer timer);

typedef struct {
  const char *name;
  void (*address)(void);
} MlcSymbol;

// Every function of the runtime that generated code may call. A null name ends the list.
const MlcSymbol *mlcRuntimeSymbols(void);

// NOLINTEND(modernize-*)

#ifdef __cplusplus
}
#endif

#endif // MLC_RUNTIME_HOST_H
