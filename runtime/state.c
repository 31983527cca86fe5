#include "runtime/state.h"

#include "runtime/error.h"
#include "runtime/tensor.h"

#include <inttypes.h>
#include <string.h>

DLTensor mlcViewStateSlot(const MlcSession *session, int32_t index, const MlcStateSlot *slot) {
  return (DLTensor){slot->global.data,
                    {kDLCPU, 0},
                    mlcModelState(session->model, index)->rank,
                    mlcStoredType(session->model, index),
                    (int64_t *)slot->global.shape,
                    (int64_t *)slot->strides,
                    0};
}

MlcStatus mlcCheckStateIsWhole(const MlcSession *session) {
  if (!session->torn)
    return MLC_OK;
  return mlcFail(MLC_INVALID_STATE,
                 "a call failed after it began to write the state; reset or load the state");
}

MlcStatus mlcFailOnOverflow(MlcStatus status, const MlcTensorInfo *info) {
  return mlcFail(
      status,
      "state '%s' has a number that is too large for the 16 bits that this precision stores it in",
      info->name);
}

bool mlcCreateStateSlot(MlcSession *session, int32_t index, const int64_t *shape,
                        MlcStateSlot *slot) {
  const MlcTensorInfo *info = mlcModelState(session->model, index);
  int64_t bytes = mlcByteSize(mlcStoredType(session->model, index), info->rank, shape);
  if (!mlcAllocateTensor(&session->heap, bytes, MLC_ALIGNMENT, MLC_READ_SLACK, &slot->storage))
    return false;
  slot->global.data = slot->storage.data;
  for (int32_t i = 0; i < info->rank; ++i)
    slot->global.shape[i] = slot->global.capacity[i] = shape[i];
  mlcRowMajorStrides(info->rank, shape, slot->strides);
  return true;
}

void mlcReleaseStateSlot(MlcHeap *heap, MlcStateSlot *slot) {
  mlcRelease(heap, &slot->storage);
  mlcRelease(heap, &slot->widened);
}

MlcStatus mlcReplaceState(MlcSession *session,
                          MlcStatus (*fill)(MlcSession *, MlcStateSlot *slots, void *argument),
                          void *argument) {
  int32_t count = mlcModelStateCount(session->model);
  MlcBlock staging;
  if (!mlcAllocate(&session->heap, count * (int64_t)sizeof(MlcStateSlot), &staging))
    return mlcFailOnMemory();
  MlcStateSlot *slots = (MlcStateSlot *)staging.data;
  MlcStatus status = fill(session, slots, argument);
  MlcStateSlot *discarded = status == MLC_OK ? session->state : slots;
  for (int32_t i = 0; i < count; ++i)
    mlcReleaseStateSlot(&session->heap, &discarded[i]);
  if (status == MLC_OK) {
    memcpy(session->state, slots, staging.bytes);
    session->torn = false;
  }
  mlcRelease(&session->heap, &staging);
  return status;
}

static MlcStatus fillInitial(MlcSession *session, MlcStateSlot *slots, void *unused) {
  const MlcModelParts *parts = &session->model->parts;
  for (int32_t i = 0; i < parts->module->globalCount; ++i) {
    const MlcGlobalInfo *info = &parts->module->globals[i];
    if (!mlcCreateStateSlot(session, i, info->initialShape, &slots[i]))
      return mlcFail(MLC_OUT_OF_MEMORY, "out of memory for state '%s'", info->value.name);
    MlcBlock *storage = &slots[i].storage;
    // Other blocks start as zeros, and cost nothing while they stay untouched.
    if (storage->guarded)
      memset(storage->data, 0, storage->bytes);
    if (info->initialWeight >= 0 && storage->bytes > 0)
      memcpy(storage->data, parts->weights[info->initialWeight], storage->bytes);
  }
  return MLC_OK;
}

MlcStatus mlcSessionResetState(MlcSession *session) {
  MLC_REQUIRE(session);
  return mlcReplaceState(session, fillInitial, NULL);
}

static MlcStatus checkAccess(const MlcSession *session, int32_t index) {
  if (!mlcModelState(session->model, index))
    return mlcFail(MLC_INVALID_ARGUMENT, "there is no state number %d: the model has %d", index,
                   mlcModelStateCount(session->model));
  return mlcCheckStateIsWhole(session);
}

// Points `view` at a copy in the declared type. A view from an earlier read stays valid.
static MlcStatus widen(MlcSession *session, int32_t index, DLTensor *view) {
  const MlcTensorInfo *info = mlcModelState(session->model, index);
  MlcStateSlot *slot = &session->state[index];
  DLTensor stored = mlcViewState(session, index), wide = stored;
  int64_t bytes = mlcByteSize(info->dtype, info->rank, stored.shape);
  if (!slot->widened.data || slot->widened.bytes != bytes) {
    mlcRelease(&session->heap, &slot->widened);
    if (!mlcAllocate(&session->heap, bytes, &slot->widened))
      return mlcFail(MLC_OUT_OF_MEMORY, "out of memory for a copy of state '%s'", info->name);
  }
  mlcRowMajorStrides(info->rank, stored.shape, slot->widenedStrides);
  wide.data = slot->widened.data;
  wide.dtype = info->dtype;
  wide.strides = slot->widenedStrides;
  mlcCopyTensor(&wide, &stored);
  *view = wide;
  return MLC_OK;
}

void mlcDropWidenedState(MlcSession *session) {
  for (int32_t i = 0; i < mlcModelStateCount(session->model); ++i)
    mlcRelease(&session->heap, &session->state[i].widened);
}

MlcStatus mlcSessionReadState(const MlcSession *session, int32_t index, DLTensor *view) {
  MLC_REQUIRE(session);
  MLC_REQUIRE(view);
  MLC_TRY(checkAccess(session, index));
  DLTensor stored = mlcViewState(session, index);
  if (!mlcIsSameType(stored.dtype, mlcModelState(session->model, index)->dtype))
    return widen((MlcSession *)session, index, view);
  *view = stored;
  return MLC_OK;
}

// Leaves the empty `slot` empty if it fails.
static MlcStatus createCopy(MlcSession *session, int32_t index, const DLTensor *value,
                            MlcStateSlot *slot) {
  const MlcTensorInfo *info = mlcModelState(session->model, index);
  if (!mlcCreateStateSlot(session, index, value->shape, slot))
    return mlcFail(MLC_OUT_OF_MEMORY, "out of memory for state '%s'", info->name);
  DLTensor view = mlcViewStateSlot(session, index, slot);
  if (mlcCopyTensor(&view, value))
    return MLC_OK;
  mlcReleaseStateSlot(&session->heap, slot);
  return mlcFailOnOverflow(MLC_INVALID_ARGUMENT, info);
}

MlcStatus mlcSessionWriteState(MlcSession *session, int32_t index, const DLTensor *value) {
  MLC_REQUIRE(session);
  MLC_REQUIRE(value);
  MLC_TRY(checkAccess(session, index));
  MLC_TRY(mlcCheckTensor(value, mlcModelState(session->model, index), "state"));
  // Into new storage, since `value` may be a view of the old.
  MlcStateSlot slot = {0};
  MLC_TRY(createCopy(session, index, value, &slot));
  mlcReleaseStateSlot(&session->heap, &session->state[index]);
  session->state[index] = slot;
  return MLC_OK;
}

static MlcStatus fillFrom(MlcSession *session, MlcStateSlot *slots, void *source) {
  for (int32_t i = 0; i < mlcModelStateCount(session->model); ++i) {
    DLTensor value = mlcViewState(source, i);
    MLC_TRY(createCopy(session, i, &value, &slots[i]));
  }
  return MLC_OK;
}

MlcStatus mlcSessionCopyState(MlcSession *session, const MlcSession *source) {
  MLC_REQUIRE(session);
  MLC_REQUIRE(source);
  if (source->model != session->model)
    return mlcFail(MLC_INVALID_ARGUMENT, "the two sessions belong to different models");
  MLC_TRY(mlcCheckStateIsWhole(source));
  return mlcReplaceState(session, fillFrom, (MlcSession *)source);
}

// Unlike in fnmatch, only `*` is special.
static bool fitsPattern(const char *name, const char *pattern) {
  // What follows the latest `*`, and where in the name it was last tried.
  const char *rest = NULL, *tried = NULL;
  while (*name || *pattern) {
    if (*pattern == '*') {
      rest = ++pattern;
      tried = name;
    } else if (*pattern == *name) {
      ++pattern;
      ++name;
    } else if (rest && *tried) {
      pattern = rest;
      name = ++tried;
    } else {
      return false;
    }
  }
  return true;
}

static int32_t resolveAxis(const MlcTensorInfo *info, int32_t axis) {
  return axis < 0 ? axis + info->rank : axis;
}

static MlcStatus checkTruncation(const MlcSession *session, int32_t index, int32_t axis,
                                 int64_t size) {
  const MlcTensorInfo *info = mlcModelState(session->model, index);
  int32_t dim = resolveAxis(info, axis);
  if (dim < 0 || dim >= info->rank || info->shape[dim] != MLC_DYNAMIC)
    return mlcFail(MLC_INVALID_ARGUMENT, "state '%s' is %s, which has no dynamic axis %d",
                   info->name, mlcDescribe(info->dtype, info->rank, info->shape).text, axis);
  int64_t length = session->state[index].global.shape[dim];
  if (size < 0 || size > length)
    return mlcFail(MLC_INVALID_ARGUMENT,
                   "cannot cut state '%s' back to %" PRId64 " positions: it has %" PRId64,
                   info->name, size, length);
  return MLC_OK;
}

MlcStatus mlcSessionTruncateState(MlcSession *session, const char *names, int32_t axis,
                                  int64_t size) {
  MLC_REQUIRE(session);
  MLC_REQUIRE(names);
  MLC_TRY(mlcCheckStateIsWhole(session));
  bool found = false;
  for (int32_t i = 0; i < mlcModelStateCount(session->model); ++i) {
    if (!fitsPattern(mlcModelState(session->model, i)->name, names))
      continue;
    MLC_TRY(checkTruncation(session, i, axis, size));
    found = true;
  }
  if (!found)
    return mlcFail(MLC_INVALID_ARGUMENT, "the model has no state named '%s'", names);
  for (int32_t i = 0; i < mlcModelStateCount(session->model); ++i) {
    const MlcTensorInfo *info = mlcModelState(session->model, i);
    if (fitsPattern(info->name, names))
      session->state[i].global.shape[resolveAxis(info, axis)] = size;
  }
  mlcDropWidenedState(session);
  return MLC_OK;
}

const MlcGlobal *mlcRtGlobal(MlcContext *context, int64_t index) {
  return &mlcSessionOf(context)->state[index].global;
}

// Doubles each capacity that `shape` exceeds, so that appending costs a constant on average.
static bool moveToLargerStorage(MlcSession *session, int32_t index, const int64_t *shape) {
  const MlcTensorInfo *info = mlcModelState(session->model, index);
  MlcStateSlot *slot = &session->state[index];
  int64_t capacity[MLC_MAX_RANK], kept[MLC_MAX_RANK];
  for (int32_t i = 0; i < info->rank; ++i) {
    int64_t old = slot->global.capacity[i];
    capacity[i] = shape[i] <= old ? old : shape[i] / 2 < old ? 2 * old : shape[i];
    kept[i] = shape[i] < slot->global.shape[i] ? shape[i] : slot->global.shape[i];
  }
  MlcStateSlot larger = {0};
  if (!mlcCreateStateSlot(session, index, capacity, &larger) &&
      !mlcCreateStateSlot(session, index, shape, &larger))
    return false;

  DLTensor from = mlcViewState(session, index), to = mlcViewStateSlot(session, index, &larger);
  from.shape = to.shape = kept;
  mlcCopyTensor(&to, &from);
  if (!mlcArenaRetire(&session->arena, &session->heap, &slot->storage)) {
    mlcRelease(&session->heap, &larger.storage);
    return false;
  }
  session->copiedBytes += mlcByteSize(from.dtype, info->rank, kept);
  larger.widened = slot->widened;
  *slot = larger;
  return true;
}

const MlcGlobal *mlcRtResizeGlobal(MlcContext *context, int64_t index, const int64_t *shape) {
  MlcSession *session = mlcSessionOf(context);
  const MlcTensorInfo *info = mlcModelState(session->model, (int32_t)index);
  MlcGlobal *global = &session->state[index].global;
  // `shape` may point into the slot.
  int64_t wanted[MLC_MAX_RANK];
  bool fits = true;
  for (int32_t i = 0; i < info->rank; ++i) {
    wanted[i] = shape[i];
    fits &= shape[i] <= global->capacity[i];
  }
  if (mlcByteSize(info->dtype, info->rank, wanted) < 0 ||
      (!fits && !moveToLargerStorage(session, (int32_t)index, wanted))) {
    session->call.refusal = mlcFail(MLC_OUT_OF_MEMORY, "no memory for state '%s' as %s", info->name,
                                    mlcDescribe(info->dtype, info->rank, wanted).text);
    return NULL;
  }
  memcpy(global->shape, wanted, info->rank * sizeof *wanted);
  return global;
}

void mlcRtBeginStateWrite(MlcContext *context) { mlcSessionOf(context)->call.wroteState = true; }
