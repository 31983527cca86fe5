// The inside of MlcSession, which generated code knows as MlcContext.
#ifndef MLC_RUNTIME_SESSION_H
#define MLC_RUNTIME_SESSION_H

#include "runtime/arena.h"
#include "runtime/fiber.h"
#include "runtime/model.h"
#include "runtime/team.h"

typedef struct {
  MlcGlobal global;
  MlcBlock storage;
  int64_t strides[MLC_MAX_RANK];
  // What mlcSessionReadState shows of a global that is stored narrower than it is declared.
  MlcBlock widened;
  int64_t widenedStrides[MLC_MAX_RANK];
} MlcStateSlot;

typedef struct {
  DLTensor tensor;
  int64_t shape[MLC_MAX_RANK];
  int64_t strides[MLC_MAX_RANK];
  MlcBlock storage;
  // Takes the place of `storage` in a call that has the previous result as an input.
  MlcBlock spare;
} MlcResultSlot;

// What lasts for one call.
typedef struct {
  int32_t function;
  const DLTensor *callerResults; // Null if the session holds them all.
  bool wroteState;
  // Why the runtime turned generated code down, if it did.
  MlcStatus refusal;
} MlcCall;

struct MlcSession {
  MlcModel *model;
  MlcHeap heap;
  MlcCall call;
  MlcTeam team;
  MlcPieceTimer timer;
  MlcBlock scratch;
  int64_t scratchStride;

  // For mlcSessionCallBatch, in which the call runs in `fiber`.
  bool inBatch;
  MlcFiber fiber;
  struct MlcDispatch *waiting; // The kernel that it has stopped at, if it has.
  MlcBlock batch;              // The tables of a batch that this session is the first of.
  MlcBlock stackedRows;        // See runtime/stacking.h.

  bool cancelled; // Other threads write it, so it is only accessed atomically.
  bool failed;    // Whether the latest call did.
  char *error;    // Its message, or null if there was no memory for that.
  bool profiling;
  bool torn;
  int32_t resultCount; // Of the latest call, if it succeeded.
  int64_t copiedBytes;
  int64_t leakedBytes;

  // These arrays follow the structure in `self`.
  MlcBlock self;
  MlcBuffer *inputs;
  MlcResultSlot *results;
  MlcStateSlot *state;
  MlcKernelProfile *profile;
  bool *inputIsCopy;

  MlcArena arena;
};

static inline MlcSession *mlcSessionOf(MlcContext *context) { return (MlcSession *)context; }

#endif // MLC_RUNTIME_SESSION_H
