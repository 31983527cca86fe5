#include "runtime/slices.h"

#include <stdatomic.h>

enum {
  // Well inside any core's cache. From half of this to twice, the speed is the same.
  SLICE_BYTES = 64 << 10,
  // The bytes and operations that are worth another thread.
  LEAST_WORK = 4000,
  // Above this, arithmetic hides the time that the weights take to arrive.
  MOST_FLOPS_PER_BYTE = 16,
};

// A task is one slice for one session, and tasks are numbered slice by slice.
typedef struct {
  MlcDispatch *const *dispatches;
  int32_t count;
} Tasks;

// What each piece prepares for itself would be repeated in each slice, so such a kernel is cut no
// finer than alone. The threads still gain from evening out their loads.
static bool preparesMuch(const MlcDispatch *dispatch) {
  return dispatch->launch.scratchBytes > SLICE_BYTES;
}

bool mlcIsWorthSlicing(const MlcDispatch *dispatch) {
  return dispatch->launch.maxPieces <= 1 || preparesMuch(dispatch) ||
         dispatch->launch.flops / MOST_FLOPS_PER_BYTE < dispatch->launch.bytes;
}

static int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

static void recordFailure(MlcDispatch *dispatch, int64_t slice, MlcErrorSite error) {
  uint64_t own = (uint64_t)slice << 32 | (uint32_t)error,
           first = atomic_load(&dispatch->firstFailure);
  while ((!first || own < first) &&
         !atomic_compare_exchange_weak(&dispatch->firstFailure, &first, own)) {
  }
}

static MlcErrorSite runTask(const void *arguments, int64_t task, int64_t all, void *scratch) {
  const Tasks *tasks = arguments;
  MlcDispatch *dispatch = tasks->dispatches[task % tasks->count];
  int64_t slice = task / tasks->count;
  MlcErrorSite error =
      slice < dispatch->slices
          ? dispatch->launch.kernel(dispatch->launch.arguments, slice, dispatch->slices, scratch)
          : 0;
  if (error)
    recordFailure(dispatch, slice, error);
  return 0;
}

void mlcRunSlices(MlcDispatch *const *dispatches, int32_t count, MlcSession *host) {
  int64_t threads = mlcTeamSize(&host->team), mostSlices = 1, worth = 0;
  for (int32_t i = 0; i < count; ++i) {
    MlcDispatch *dispatch = dispatches[i];
    int64_t wanted = preparesMuch(dispatch)
                         ? threads
                         : mlcRoundUp(dispatch->launch.bytes / SLICE_BYTES + 1, threads);
    dispatch->slices =
        dispatch->launch.maxPieces > 1 ? smaller(wanted, dispatch->launch.maxPieces) : 1;
    mostSlices = dispatch->slices > mostSlices ? dispatch->slices : mostSlices;
    worth += dispatch->launch.bytes + dispatch->launch.flops;
  }
  int64_t taskCount = mostSlices * count;
  threads = smaller(smaller(threads, taskCount), worth / LEAST_WORK + 1);
  mlcTeamRun(&host->team, &(MlcJob){runTask, &(Tasks){dispatches, count}, (int32_t)threads,
                                    (int32_t)taskCount, host->scratch.data, host->scratchStride});
  for (int32_t i = 0; i < count; ++i)
    dispatches[i]->error = (MlcErrorSite)(uint32_t)atomic_load(&dispatches[i]->firstFailure);
}
