// Running kernels for sessions that wait in mlcRtDispatch or mlcRtDispatchAll.
#ifndef MLC_RUNTIME_DISPATCH_H
#define MLC_RUNTIME_DISPATCH_H

#include "runtime/session.h"

// A session's launch, and what becomes of it.
typedef struct MlcDispatch {
  MlcSession *session;
  uintptr_t site; // The address in generated code that it returns to.
  MlcLaunch launch;
  MlcStacking stacking;

  // While it runs with others: its pieces, and the number and the error of the first that failed.
  int64_t slices;
  _Atomic uint64_t firstFailure;

  MlcErrorSite error;
  int64_t nanoseconds; // Only if the session is profiling.
} MlcDispatch;

// Runs dispatches of one kernel, in one job if that saves reading its weights again. It may reorder
// the array.
void mlcRunDispatches(MlcDispatch **dispatches, int32_t count);

#endif // MLC_RUNTIME_DISPATCH_H
