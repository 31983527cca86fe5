// The storage of a session's globals.
#ifndef MLC_RUNTIME_STATE_H
#define MLC_RUNTIME_STATE_H

#include "runtime/session.h"

// Fails if a call left the state torn.
MlcStatus mlcCheckStateIsWhole(const MlcSession *session);

DLTensor mlcViewState(const MlcSession *session, int32_t index);

// Gives an empty slot contiguous storage for a global, with undefined elements.
bool mlcCreateStateSlot(MlcSession *session, int32_t index, const int64_t *shape,
                        MlcStateSlot *slot);

// Makes new state by calling `fill` with an empty slot for each global. The session's own changes
// only if that succeeds.
MlcStatus mlcReplaceState(MlcSession *session,
                          MlcStatus (*fill)(MlcSession *, MlcStateSlot *slots, void *argument),
                          void *argument);

#endif // MLC_RUNTIME_STATE_H
