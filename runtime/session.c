#include "runtime/session.h"

#include "runtime/error.h"
#include "runtime/options.h"
#include "runtime/state.h"

#include <stdlib.h>

static void *take(char **next, size_t bytes) {
  void *taken = *next;
  *next += bytes;
  return taken;
}

// It stands for all of them, since one thread loaded them.
static const void *findMiddleWeight(const MlcModel *model) {
  int32_t count = model->parts.module->weightCount;
  return count > 0 ? model->parts.weights[count / 2] : NULL;
}

// A session whose state has no storage yet.
static MlcSession *createEmpty(const MlcModel *model, int32_t threads) {
  const MlcModule *module = model->parts.module;
  size_t inputs = model->mostInputs * sizeof(MlcBuffer);
  size_t results = model->mostResults * sizeof(MlcResultSlot);
  size_t state = module->globalCount * sizeof(MlcStateSlot);
  size_t profile = module->kernelCount * sizeof(MlcKernelProfile);
  size_t flags = model->mostInputs * sizeof(bool);
  size_t bytes = sizeof(MlcSession) + inputs + results + state + profile + flags;
  MlcHeap heap = {0};
  MlcBlock self;
  if (!mlcAllocate(&heap, (int64_t)bytes, &self))
    return NULL;

  char *next = self.data;
  MlcSession *session = take(&next, sizeof *session);
  session->model = mlcRetainModel(model);
  session->heap = heap;
  session->self = self;
  session->inputs = take(&next, inputs);
  session->results = take(&next, results);
  session->state = take(&next, state);
  session->profile = take(&next, profile);
  session->inputIsCopy = take(&next, flags);
  for (int32_t i = 0; i < module->kernelCount; ++i)
    session->profile[i] = (MlcKernelProfile){module->kernels[i].name, module->kernels[i].detail};
  session->team = (MlcTeam){threads, findMiddleWeight(model)};
  return session;
}

static MlcStatus keepIf(MlcStatus status, MlcSession **session) {
  if (status != MLC_OK) {
    mlcSessionFree(*session);
    *session = NULL;
  }
  return status;
}

MlcStatus mlcSessionCreate(const MlcModel *model, MlcSession **session) {
  MLC_REQUIRE(session);
  *session = NULL;
  MLC_REQUIRE(model);
  *session = createEmpty(model, model->parts.threads);
  return *session ? keepIf(mlcSessionResetState(*session), session) : mlcFailOnMemory();
}

MlcStatus mlcSessionClone(const MlcSession *session, MlcSession **clone) {
  MLC_REQUIRE(clone);
  *clone = NULL;
  MLC_REQUIRE(session);
  *clone = createEmpty(session->model, session->team.threads);
  return *clone ? keepIf(mlcSessionCopyState(*clone, session), clone) : mlcFailOnMemory();
}

void mlcSessionFree(MlcSession *session) {
  if (!session)
    return;
  MlcModel *model = session->model;
  MlcHeap heap = session->heap;
  for (int32_t i = 0; i < model->mostResults; ++i) {
    mlcRelease(&heap, &session->results[i].storage);
    mlcRelease(&heap, &session->results[i].spare);
  }
  for (int32_t i = 0; i < mlcModelStateCount(model); ++i)
    mlcReleaseStateSlot(&heap, &session->state[i]);
  mlcArenaRelease(&session->arena, &heap);
  mlcRelease(&heap, &session->scratch);
  mlcRelease(&heap, &session->batch);
  mlcRelease(&heap, &session->stackedRows);
  mlcFiberRelease(&session->fiber);
  free(session->error);
  mlcRelease(&heap, &session->self);
  mlcModelFree(model);
}

void mlcTimePieces(MlcSession *session, MlcPieceTimer timer) { session->timer = timer; }

MlcStatus mlcSessionSetThreads(MlcSession *session, int32_t threads) {
  MLC_REQUIRE(session);
  MLC_TRY(mlcCheckThreadCount(threads));
  session->team = (MlcTeam){threads ? threads : mlcDefaultThreadCount(), session->team.weights};
  mlcRelease(&session->heap, &session->scratch);
  session->scratchStride = 0;
  return MLC_OK;
}

int64_t mlcSessionStat(const MlcSession *session, MlcStat stat) {
  if (!session)
    return -1;
  switch (stat) {
  case MLC_STAT_ALLOCATIONS:
    return session->heap.allocations;
  case MLC_STAT_ARENA_BYTES:
    return mlcArenaBytes(&session->arena) + session->scratch.bytes;
  case MLC_STAT_COPIED_BYTES:
    return session->copiedBytes;
  case MLC_STAT_LEAKED_BYTES:
    return session->leakedBytes;
  case MLC_STAT_THREADS:
    return session->team.threads;
  }
  return -1;
}

void mlcSessionSetProfiling(MlcSession *session, bool enabled) {
  if (!session)
    return;
  session->profiling = enabled;
  for (int32_t i = 0; enabled && i < mlcModelKernelCount(session->model); ++i)
    session->profile[i] = (MlcKernelProfile){session->profile[i].name, session->profile[i].detail};
}

const MlcKernelProfile *mlcSessionProfile(const MlcSession *session, int32_t kernel) {
  bool exists = session && kernel >= 0 && kernel < mlcModelKernelCount(session->model);
  return exists ? &session->profile[kernel] : NULL;
}

MlcStatus mlcSessionGuard(MlcSession *session) {
  // As a float of any width this is a NaN.
  return mlcSessionGuardWith(session, 0xff);
}

MlcStatus mlcSessionGuardWith(MlcSession *session, uint8_t fill) {
  MLC_REQUIRE(session);
  session->heap.fill = fill;
  session->heap.guarded = true;
  return mlcSessionCopyState(session, session);
}
