// The storage of a session's globals.
#ifndef MLC_RUNTIME_STATE_H
#define MLC_RUNTIME_STATE_H

#include "runtime/session.h"

// Fails if a call left the state torn.
MlcStatus mlcCheckStateIsWhole(const MlcSession *session);

// For a new value of this state, which does not fit the type that it is stored in.
MlcStatus mlcFailOnOverflow(MlcStatus status, const MlcTensorInfo *info);

// A global where it lies, in the type that it is stored in.
DLTensor mlcViewStateSlot(const MlcSession *session, int32_t index, const MlcStateSlot *slot);

static inline DLTensor mlcViewState(const MlcSession *session, int32_t index) {
  return mlcViewStateSlot(session, index, &session->state[index]);
}

// Frees the copies that mlcSessionReadState made, once the state has changed.
void mlcDropWidenedState(MlcSession *session);

// Gives an empty slot contiguous storage for a global, with undefined elements.
bool mlcCreateStateSlot(MlcSession *session, int32_t index, const int64_t *shape,
                        MlcStateSlot *slot);

void mlcReleaseStateSlot(MlcHeap *heap, MlcStateSlot *slot);

// Makes new state by calling `fill` with an empty slot for each global. The session's own changes
// only if that succeeds.
MlcStatus mlcReplaceState(MlcSession *session,
                          MlcStatus (*fill)(MlcSession *, MlcStateSlot *slots, void *argument),
                          void *argument);

#endif // MLC_RUNTIME_STATE_H
