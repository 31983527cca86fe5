// One call of a function: its inputs, temporaries, results and failure.
#include "runtime/architecture.h"
#include "runtime/error.h"
#include "runtime/failure.h"
#include "runtime/session.h"
#include "runtime/state.h"
#include "runtime/tensor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static int64_t sizeOf(const DLTensor *tensor) {
  return mlcByteSize(tensor->dtype, tensor->ndim, tensor->shape);
}

static bool overlap(const char *a, int64_t aBytes, const char *b, int64_t bBytes) {
  return aBytes > 0 && bBytes > 0 && (uintptr_t)a < (uintptr_t)b + bBytes &&
         (uintptr_t)b < (uintptr_t)a + aBytes;
}

static const MlcFunctionInfo *calledFunction(const MlcSession *session) {
  return &session->model->parts.module->functions[session->call.function];
}

static const MlcSignature *calledSignature(const MlcSession *session) {
  return &session->model->signatures[session->call.function];
}

static int64_t inputBytes(const MlcSession *session, int32_t index) {
  const MlcBuffer *input = &session->inputs[index];
  return mlcByteSize(calledSignature(session)->inputs[index].dtype, input->rank, input->shape);
}

// The input that shares memory with a range, or -1.
static int32_t findInputIn(const MlcSession *session, const char *data, int64_t bytes) {
  for (int32_t i = 0; i < calledFunction(session)->inputCount; ++i)
    if (overlap(data, bytes, session->inputs[i].data, inputBytes(session, i)))
      return i;
  return -1;
}

static bool liesIn(const MlcBlock *block, const char *data, int64_t bytes) {
  return overlap(data, bytes, block->data, block->bytes);
}

static bool liesInState(const MlcSession *session, const char *data, int64_t bytes) {
  for (int32_t i = 0; i < mlcModelStateCount(session->model); ++i)
    if (liesIn(&session->state[i].storage, data, bytes) ||
        liesIn(&session->state[i].widened, data, bytes))
      return true;
  return false;
}

static bool liesInResults(const MlcSession *session, const char *data, int64_t bytes) {
  for (int32_t i = 0; i < session->model->mostResults; ++i)
    if (liesIn(&session->results[i].storage, data, bytes) ||
        liesIn(&session->results[i].spare, data, bytes))
      return true;
  return false;
}

void *mlcRtAlloc(MlcContext *context, int64_t bytes) {
  MlcSession *session = mlcSessionOf(context);
  void *data = mlcArenaAllocate(&session->arena, &session->heap, bytes);
  if (!data)
    session->call.refusal =
        bytes < 0 ? mlcFail(MLC_OUT_OF_MEMORY, "cannot allocate more bytes than can be counted")
                  : mlcFail(MLC_OUT_OF_MEMORY, "cannot allocate %" PRId64 " bytes", bytes);
  return data;
}

void mlcRtFree(MlcContext *context, void *block) {
  MlcSession *session = mlcSessionOf(context);
  mlcArenaFree(&session->arena, &session->heap, block);
}

MlcErrorSite mlcRtPoll(MlcContext *context) {
  MlcSession *session = mlcSessionOf(context);
  if (!__atomic_load_n(&session->cancelled, __ATOMIC_RELAXED))
    return 0;
  session->call.refusal = mlcFail(MLC_CANCELLED, "the call was cancelled");
  return -1;
}

void mlcRtCountCopy(MlcContext *context, int64_t bytes) {
  mlcSessionOf(context)->copiedBytes += bytes;
}

// Memory for the copy of an input, until the call ends.
static void *allocateInput(MlcSession *session, const DLTensor *input) {
  if (!session->heap.guarded)
    return mlcArenaAllocate(&session->arena, &session->heap, sizeOf(input));
  MlcBlock block;
  if (!mlcAllocateTensor(&session->heap, sizeOf(input), mlcElementBytes(input->dtype), 0, &block))
    return NULL;
  void *data = block.data;
  if (mlcArenaRetire(&session->arena, &session->heap, &block))
    return data;
  mlcRelease(&session->heap, &block);
  return NULL;
}

static MlcStatus bindInputs(MlcSession *session, const DLTensor *inputs) {
  for (int32_t i = 0; i < calledFunction(session)->inputCount; ++i) {
    const DLTensor *input = &inputs[i];
    MLC_TRY(mlcCheckTensor(input, &calledSignature(session)->inputs[i], "input"));
    MlcBuffer *buffer = &session->inputs[i];
    buffer->data = mlcDataOf(input);
    buffer->rank = input->ndim;
    for (int32_t d = 0; d < input->ndim; ++d)
      buffer->shape[d] = input->shape[d];
    int64_t bytes = sizeOf(input);
    // The call may write the state while it still reads the input.
    session->inputIsCopy[i] = session->heap.guarded || !mlcIsContiguous(input) ||
                              liesInState(session, buffer->data, bytes);
    if (!session->inputIsCopy[i])
      continue;
    buffer->data = allocateInput(session, input);
    if (!buffer->data)
      return mlcFailOnMemory();
    DLTensor copy = mlcContiguousLike(input, buffer->data);
    mlcCopyTensor(&copy, input);
    session->copiedBytes += bytes;
  }
  return MLC_OK;
}

static const DLTensor *callerResult(const MlcSession *session, int64_t index) {
  const DLTensor *results = session->call.callerResults;
  return results && results[index].data ? &results[index] : NULL;
}

static const char *flawOfResult(const MlcSession *session, int32_t index) {
  const DLTensor *result = callerResult(session, index);
  if (!mlcIsContiguous(result))
    return "is not contiguous and aligned";
  const char *data = mlcDataOf(result);
  int64_t bytes = sizeOf(result);
  if (findInputIn(session, data, bytes) >= 0)
    return "overlaps an input";
  if (liesInState(session, data, bytes) || liesInResults(session, data, bytes))
    return "belongs to the session";
  for (int32_t i = 0; i < index; ++i) {
    const DLTensor *other = callerResult(session, i);
    if (other && overlap(data, bytes, mlcDataOf(other), sizeOf(other)))
      return "overlaps another result's";
  }
  return NULL;
}

static MlcStatus bindResults(MlcSession *session) {
  for (int32_t i = 0; i < calledFunction(session)->resultCount; ++i) {
    if (!callerResult(session, i))
      continue;
    const MlcTensorInfo *info = &calledSignature(session)->results[i];
    MLC_TRY(mlcCheckTensor(callerResult(session, i), info, "the buffer for result"));
    const char *flaw = flawOfResult(session, i);
    if (flaw)
      return mlcFail(MLC_INVALID_ARGUMENT, "the buffer for result '%s' %s", info->name, flaw);
  }
  return MLC_OK;
}

static void *sessionStorage(MlcSession *session, MlcResultSlot *slot) {
  MlcHeap *heap = &session->heap;
  if (findInputIn(session, slot->storage.data, slot->storage.bytes) >= 0) {
    MlcBlock previous = slot->storage;
    slot->storage = slot->spare;
    slot->spare = previous;
  }
  int64_t bytes = sizeOf(&slot->tensor), old = slot->storage.bytes;
  if (slot->storage.data && bytes >= 0 && bytes <= old && !heap->guarded)
    return slot->storage.data;
  // A result that grows a little on every call should not move on every call.
  if (!heap->guarded && bytes > 0 && bytes < old + old / 2)
    bytes = old + old / 2;
  mlcRelease(heap, &slot->storage);
  mlcAllocateTensor(heap, bytes, mlcElementBytes(slot->tensor.dtype), 0, &slot->storage);
  return slot->storage.data;
}

void *mlcRtResult(MlcContext *context, int64_t index, int64_t rank, const int64_t *shape) {
  MlcSession *session = mlcSessionOf(context);
  const MlcTensorInfo *info = &calledSignature(session)->results[index];
  MlcResultSlot *slot = &session->results[index];
  const DLTensor *given = callerResult(session, index);
  // The caller's shape may be the slot's own, so it is compared first.
  MlcTensorInfo exact = {info->name, info->dtype, (int32_t)rank, shape};
  if (given && mlcCheckTensor(given, &exact, "the buffer for result") != MLC_OK) {
    session->call.refusal = MLC_INVALID_ARGUMENT;
    return NULL;
  }
  for (int64_t i = 0; i < rank; ++i)
    slot->shape[i] = shape[i];
  slot->tensor =
      (DLTensor){NULL, {kDLCPU, 0}, (int32_t)rank, info->dtype, slot->shape, slot->strides, 0};
  slot->tensor.data =
      given && !session->heap.guarded ? mlcDataOf(given) : sessionStorage(session, slot);
  if (!slot->tensor.data) {
    session->call.refusal = mlcFail(MLC_OUT_OF_MEMORY, "no memory for result '%s' as %s",
                                    info->name, mlcDescribe(info->dtype, rank, shape).text);
    return NULL;
  }
  mlcRowMajorStrides(rank, shape, slot->strides);
  return slot->tensor.data;
}

static MlcErrorSite runGeneratedCode(MlcSession *session) {
  // Results must not depend on the caller's rounding or flushing, nor trap. Workers are always in
  // this mode.
  MlcFloatMode callerMode = mlcEnterIeeeMode();

  MlcErrorSite error = calledFunction(session)->entry((MlcContext *)session, session->inputs,
                                                      session->model->parts.weights);
  mlcTeamDisband(&session->team);

  // The flags that the model raised are no concern of the caller's either.
  mlcRestoreFloatMode(callerMode);
  return error;
}

// Gives the caller what was computed between guard pages, and looks for stray writes.
static MlcStatus finishGuarded(MlcSession *session) {
  MlcHeap *heap = &session->heap;
  for (int32_t i = 0; i < calledFunction(session)->resultCount; ++i) {
    mlcCheckGuards(heap, &session->results[i].storage);
    if (callerResult(session, i))
      mlcCopyTensor(callerResult(session, i), &session->results[i].tensor);
  }
  for (int32_t i = 0; i < mlcModelStateCount(session->model); ++i)
    mlcCheckGuards(heap, &session->state[i].storage);
  heap->guardFront = !heap->guardFront;
  bool overrun = heap->overrun;
  heap->overrun = false;
  return overrun ? mlcFail(MLC_INTERNAL_ERROR, "generated code wrote outside a buffer") : MLC_OK;
}

static MlcStatus bindAndRun(MlcSession *session, const DLTensor *inputs) {
  if (mlcRtPoll((MlcContext *)session))
    return MLC_CANCELLED;
  MLC_TRY(bindInputs(session, inputs));
  MLC_TRY(bindResults(session));
  MlcErrorSite error = runGeneratedCode(session);
  if (error)
    return mlcFailOnSite(session, error);
  for (int32_t i = 0; i < calledFunction(session)->inputCount; ++i)
    if (session->inputIsCopy[i])
      mlcArenaFree(&session->arena, &session->heap, session->inputs[i].data);
  return MLC_OK;
}

static MlcStatus checkCounts(const MlcModel *model, int32_t function, int32_t inputCount,
                             int32_t resultCount) {
  const char *name = mlcModelFunctionName(model, function);
  if (!name)
    return mlcFail(MLC_INVALID_ARGUMENT, "there is no function number %d: the model has %d",
                   function, mlcModelFunctionCount(model));
  if (inputCount != mlcModelInputCount(model, function))
    return mlcFail(MLC_INVALID_ARGUMENT, "'%s' was given %d inputs, expected %d", name, inputCount,
                   mlcModelInputCount(model, function));
  if (resultCount != 0 && resultCount != mlcModelResultCount(model, function))
    return mlcFail(MLC_INVALID_ARGUMENT, "'%s' was given %d result buffers, expected %d or none",
                   name, resultCount, mlcModelResultCount(model, function));
  return MLC_OK;
}

static MlcStatus call(MlcSession *session, int32_t function, const DLTensor *inputs,
                      int32_t inputCount, const DLTensor *results, int32_t resultCount) {
  session->resultCount = 0;
  MLC_TRY(checkCounts(session->model, function, inputCount, resultCount));
  if (inputCount > 0 && !inputs)
    return mlcFail(MLC_INVALID_ARGUMENT, "mlcSessionCall: 'inputs' is null");
  if (resultCount > 0 && !results)
    return mlcFail(MLC_INVALID_ARGUMENT, "mlcSessionCall: 'results' is null");
  MLC_TRY(mlcCheckStateIsWhole(session));

  session->call = (MlcCall){.function = function, .callerResults = resultCount ? results : NULL};
  MlcStatus status = bindAndRun(session, inputs);
  int64_t leaked = mlcArenaReset(&session->arena, &session->heap);
  if (status == MLC_OK && session->heap.guarded)
    status = finishGuarded(session);
  if (session->call.wroteState)
    mlcDropWidenedState(session);
  if (status == MLC_OK) {
    session->leakedBytes += leaked;
    session->resultCount = calledFunction(session)->resultCount;
  } else if (session->call.wroteState) {
    session->torn = true;
    mlcFailWithRemark(status, mlcLastError(),
                      "the state was partly written, and must be reset or loaded");
  }
  return status;
}

MlcStatus mlcSessionCall(MlcSession *session, int32_t function, const DLTensor *inputs,
                         int32_t inputCount, const DLTensor *results, int32_t resultCount) {
  MLC_REQUIRE(session);
  MlcStatus status = call(session, function, inputs, inputCount, results, resultCount);
  free(session->error);
  session->failed = status != MLC_OK;
  session->error = session->failed ? strdup(mlcLastError()) : NULL;
  return status;
}

void mlcSessionSetCancelled(MlcSession *session, bool cancelled) {
  if (session)
    __atomic_store_n(&session->cancelled, cancelled, __ATOMIC_RELAXED);
}

const char *mlcSessionError(const MlcSession *session) {
  if (!session || !session->failed)
    return NULL;
  return session->error ? session->error : "out of memory";
}

const DLTensor *mlcSessionResult(const MlcSession *session, int32_t index) {
  bool exists = session && index >= 0 && index < session->resultCount;
  return exists ? &session->results[index].tensor : NULL;
}
