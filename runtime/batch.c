// One call for several sessions. Each runs in a fiber on the calling thread, and stops at every
// kernel. The sessions that have stopped at one place then run its kernel together.
#include "runtime/architecture.h"
#include "runtime/dispatch.h"
#include "runtime/error.h"

// The arguments of mlcSessionCall, and its status.
typedef struct {
  MlcSession *session;
  int32_t function;
  const DLTensor *inputs;
  int32_t inputCount;
  const DLTensor *results;
  int32_t resultCount;
  MlcStatus status;
} Row;

static void callRow(void *argument) {
  Row *row = argument;
  row->status = mlcSessionCall(row->session, row->function, row->inputs, row->inputCount,
                               row->results, row->resultCount);
}

static void startRow(Row *row) {
  MlcSession *session = row->session;
  session->heap.allocations += !session->fiber.mapping;
  // Without a stack of its own, a session can still run by itself.
  session->inBatch = mlcFiberStart(&session->fiber, callRow, row);
  if (session->inBatch)
    mlcFiberResume(&session->fiber);
  else
    callRow(row);
}

// Those that wait at the lowest address. Code is mostly laid out in the order that it runs, so
// sessions that have skipped a branch or left a loop wait for the others to catch up.
static int32_t findHindmost(const Row *rows, int32_t count, MlcDispatch **found) {
  int32_t size = 0;
  for (int32_t i = 0; i < count; ++i) {
    MlcDispatch *dispatch = rows[i].session->waiting;
    if (!dispatch)
      continue;
    if (size > 0 && dispatch->site < found[0]->site)
      size = 0;
    if (size == 0 ||
        (dispatch->site == found[0]->site && dispatch->launch.kernel == found[0]->launch.kernel))
      found[size++] = dispatch;
  }
  return size;
}

// `ready` has room for a dispatch of each row.
static void runRows(Row *rows, int32_t count, MlcDispatch **ready) {
  MlcFloatMode callerMode = mlcEnterIeeeMode();
  for (int32_t i = 0; i < count; ++i)
    startRow(&rows[i]);
  for (int32_t size; (size = findHindmost(rows, count, ready)) > 0;) {
    mlcRunDispatches(ready, size);
    for (int32_t i = 0; i < size; ++i)
      mlcFiberResume(&ready[i]->session->fiber);
  }
  for (int32_t i = 0; i < count; ++i)
    rows[i].session->inBatch = false;
  mlcRestoreFloatMode(callerMode);
}

static MlcStatus checkSessions(MlcSession *const *sessions, int32_t count) {
  const char *flaw = NULL;
  int32_t seen = 0;
  for (; seen < count; ++seen) {
    MlcSession *session = sessions[seen];
    if (!session)
      flaw = "is null";
    else if (session->model != sessions[0]->model)
      flaw = "belongs to another model than the first";
    else if (session->inBatch)
      flaw = "is given twice";
    if (flaw)
      break;
    session->inBatch = true;
  }
  for (int32_t i = 0; i < seen; ++i)
    sessions[i]->inBatch = false;
  return flaw ? mlcFail(MLC_INVALID_ARGUMENT, "session %d of the batch %s", seen, flaw) : MLC_OK;
}

static const DLTensor *partOf(const DLTensor *tensors, int32_t row, int32_t each) {
  return tensors && each > 0 ? tensors + (int64_t)row * each : NULL;
}

// Gives the first session room for a row and a dispatch of each.
static MlcStatus prepare(MlcSession *const *sessions, int32_t count) {
  if (count < 0 || !sessions)
    return mlcFail(MLC_INVALID_ARGUMENT, "the batch has a negative count, or 'sessions' is null");
  MLC_TRY(checkSessions(sessions, count));
  int64_t bytes = count * (int64_t)(sizeof(Row) + sizeof(MlcDispatch *));
  return mlcGrow(&sessions[0]->heap, bytes, &sessions[0]->batch) ? MLC_OK : mlcFailOnMemory();
}

MlcStatus mlcSessionCallBatch(MlcSession *const *sessions, int32_t count, int32_t function,
                              const DLTensor *inputs, int32_t inputCount, const DLTensor *results,
                              int32_t resultCount, MlcStatus *statuses) {
  if (count == 0)
    return MLC_OK;
  MlcStatus status = prepare(sessions, count);
  if (status != MLC_OK) {
    for (int32_t i = 0; statuses && i < count; ++i)
      statuses[i] = status;
    return status;
  }
  Row *rows = (Row *)sessions[0]->batch.data;
  for (int32_t i = 0; i < count; ++i)
    rows[i] = (Row){sessions[i],
                    function,
                    partOf(inputs, i, inputCount),
                    inputCount,
                    partOf(results, i, resultCount),
                    resultCount};
  if (count == 1)
    callRow(rows);
  else
    runRows(rows, count, (MlcDispatch **)(rows + count));
  for (int32_t i = 0; i < count; ++i) {
    if (statuses)
      statuses[i] = rows[i].status;
    if (status == MLC_OK && rows[i].status != MLC_OK)
      status = mlcFail(rows[i].status, "%s", mlcSessionError(sessions[i]));
  }
  return status;
}
