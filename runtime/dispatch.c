// Running one kernel: its scratch, its pieces and its share of the profile.
#include "runtime/dispatch.h"

#include "runtime/clock.h"
#include "runtime/error.h"
#include "runtime/side_by_side.h"
#include "runtime/slices.h"
#include "runtime/stacking.h"

#include <inttypes.h>

enum {
  NO_MEMORY = -1,
  MOST_PIECES_EACH = 4,
  // A piece that others may take must be worth this many of the least that a kernel allows, and one
  // more for each so many bytes of the scratch that it sets up.
  LEAST_TAIL = 20,
  SCRATCH_BYTES_PER_PIECE = 400,
};

int32_t mlcRtThreadCount(MlcContext *context) { return mlcSessionOf(context)->team.threads; }

// A thread's scratch stays where it is from one kernel to the next, and so stays in its cache.
static bool reserveScratch(MlcSession *session, int64_t bytes) {
  if (bytes >= 0 && bytes <= session->scratchStride)
    return true;
  if (bytes < 0 || bytes > MLC_MAX_BYTES)
    return false;
  // Whole pages, so that one thread's prefetches do not take another's lines.
  int64_t stride = mlcRoundUp(bytes + MLC_READ_SLACK, MLC_PAGE);
  mlcRelease(&session->heap, &session->scratch);
  bool allocated = mlcAllocate(&session->heap, stride * session->team.threads, &session->scratch);
  session->scratchStride = allocated ? stride : 0;
  return allocated;
}

// Pieces run in turn, so that each has new scratch and any order but the usual one.
static MlcErrorSite runGuarded(MlcSession *session, const MlcJob *job, int64_t scratchBytes) {
  MlcErrorSite first = 0;
  for (int64_t piece = job->pieces; piece-- > 0;) {
    MlcBlock scratch;
    if (!mlcAllocateTensor(&session->heap, scratchBytes, MLC_ALIGNMENT, MLC_READ_SLACK, &scratch))
      return NO_MEMORY;
    MlcErrorSite error = job->kernel(job->arguments, piece, job->pieces, scratch.data);
    first = error ? error : first;
    mlcRelease(&session->heap, &scratch);
  }
  return first;
}

// Pieces run in turn, each as if on a core of its own. Inlined, its array would be in every frame.
__attribute__((noinline)) static MlcErrorSite runTimed(const MlcDispatch *dispatch,
                                                       const MlcJob *job) {
  MlcSession *session = dispatch->session;
  int64_t nanoseconds[MLC_MAX_THREADS * MOST_PIECES_EACH];
  for (int32_t piece = 0; piece < job->pieces; ++piece) {
    int64_t start = mlcNanoseconds();
    MlcErrorSite error = job->kernel(job->arguments, piece, job->pieces, session->scratch.data);
    if (error)
      return error;
    nanoseconds[piece] = mlcNanoseconds() - start;
  }
  session->timer.hear(session->timer.user,
                      &(MlcTimedKernel){dispatch->launch.kernelIndex, dispatch->launch.bytes,
                                        job->threads, job->pieces, nanoseconds});
  return 0;
}

static int64_t clamp(int64_t count, int64_t most) {
  return count < 1 ? 1 : count < most ? count : most;
}

// A long share is cut into several pieces, so that threads can even out their loads.
static MlcJob cutIntoPieces(const MlcDispatch *dispatch, int32_t mostThreads) {
  int64_t threads = clamp(dispatch->launch.maxPieces, mostThreads);
  int64_t each = 1;
  if (threads > 1 && dispatch->launch.maxPieces >= threads * 2 * LEAST_TAIL &&
      dispatch->launch.scratchBytes >= 0)
    each = clamp(dispatch->launch.maxPieces / threads /
                     (LEAST_TAIL + dispatch->launch.scratchBytes / SCRATCH_BYTES_PER_PIECE),
                 MOST_PIECES_EACH);
  return (MlcJob){dispatch->launch.kernel, dispatch->launch.arguments, (int32_t)threads,
                  (int32_t)(threads * each)};
}

static MlcErrorSite runPieces(const MlcDispatch *dispatch) {
  MlcSession *session = dispatch->session;
  // A session that is guarded or timed splits as a machine with all of its threads would.
  bool mayShare = dispatch->launch.maxPieces > 1 && !session->heap.guarded && !session->timer.hear;
  MlcJob job =
      cutIntoPieces(dispatch, mayShare ? mlcTeamSize(&session->team) : session->team.threads);
  if (session->heap.guarded)
    return runGuarded(session, &job, dispatch->launch.scratchBytes);
  if (!reserveScratch(session, dispatch->launch.scratchBytes))
    return NO_MEMORY;
  if (session->timer.hear)
    return runTimed(dispatch, &job);
  if (job.pieces == 1)
    return job.kernel(job.arguments, 0, 1, session->scratch.data);
  job.scratch = session->scratch.data;
  job.scratchStride = session->scratchStride;
  return mlcTeamRun(&session->team, &job);
}

static void runAlone(MlcDispatch *dispatch) {
  bool profiling = dispatch->session->profiling;
  int64_t start = profiling ? mlcNanoseconds() : 0;
  dispatch->error = runPieces(dispatch);
  if (profiling)
    dispatch->nanoseconds = mlcNanoseconds() - start;
}

// A way for several dispatches to run as one, on the first one's threads.
typedef struct {
  bool (*suits)(const MlcDispatch *dispatch, const MlcDispatch *first);
  // False if each must run in another way.
  bool (*run)(MlcDispatch *const *dispatches, int32_t count);
} Sharing;

static bool runStacked(MlcDispatch *const *dispatches, int32_t count) {
  MlcDispatch stacked;
  // An error would not say whose row it is about.
  if (!mlcStack(dispatches, count, &stacked) || runPieces(&stacked))
    return false;
  mlcUnstack(dispatches, count, &stacked);
  return true;
}

static bool slicesWith(const MlcDispatch *dispatch, const MlcDispatch *first) {
  return mlcIsWorthSlicing(dispatch);
}

static bool runSliced(MlcDispatch *const *dispatches, int32_t count) {
  MlcSession *first = dispatches[0]->session;
  for (int32_t i = 0; i < count; ++i)
    if (!reserveScratch(first, dispatches[i]->launch.scratchBytes))
      return false;
  mlcRunSlices(dispatches, count, first);
  return true;
}

// Moves those that it runs to the front, and returns how many they are.
static int32_t runShared(Sharing sharing, MlcDispatch **dispatches, int32_t count) {
  int32_t chosen = 0;
  bool profiling = false;
  for (int32_t i = 0; i < count; ++i) {
    MlcDispatch *dispatch = dispatches[i];
    if (dispatch->session->heap.guarded ||
        !sharing.suits(dispatch, chosen > 0 ? dispatches[0] : dispatch))
      continue;
    dispatches[i] = dispatches[chosen];
    dispatches[chosen++] = dispatch;
    profiling |= dispatch->session->profiling;
  }
  if (chosen < 2)
    return 0;
  int64_t start = profiling ? mlcNanoseconds() : 0;
  bool ran = sharing.run(dispatches, chosen);
  mlcTeamDisband(&dispatches[0]->session->team);
  int64_t share = profiling ? (mlcNanoseconds() - start) / chosen : 0;
  for (int32_t i = 0; i < chosen; ++i)
    dispatches[i]->nanoseconds = share;
  return ran ? chosen : 0;
}

// Each job gives its crew back, so that one crew serves all of the sessions.
void mlcRunDispatches(MlcDispatch **dispatches, int32_t count) {
  int32_t done = runShared((Sharing){mlcStacksWith, runStacked}, dispatches, count);
  done += runShared((Sharing){slicesWith, runSliced}, dispatches + done, count - done);
  for (int32_t i = done; i < count; ++i) {
    runAlone(dispatches[i]);
    mlcTeamDisband(&dispatches[i]->session->team);
  }
}

static MlcErrorSite runLaunch(MlcContext *context, const MlcLaunch *launch, uintptr_t site) {
  MlcErrorSite cancelled = mlcRtPoll(context);
  if (cancelled)
    return cancelled;
  MlcSession *session = mlcSessionOf(context);
  MlcDispatch dispatch = {session, site, *launch};
  int64_t index = launch->kernelIndex;
  if (session->inBatch) {
    const MlcModule *module = session->model->parts.module;
    if (module->abiVersion >= 4 && index >= 0)
      dispatch.stacking = module->stackings[index];
    session->waiting = &dispatch;
    mlcFiberYield(&session->fiber);
    session->waiting = NULL;
  } else {
    runAlone(&dispatch);
  }
  if (dispatch.error == NO_MEMORY)
    session->call.refusal =
        mlcFail(MLC_OUT_OF_MEMORY, "cannot allocate %" PRIu64 " bytes of scratch",
                (uint64_t)launch->scratchBytes);
  if (session->profiling && index >= 0) {
    MlcKernelProfile *profile = &session->profile[index];
    profile->nanoseconds += dispatch.nanoseconds;
    profile->calls += 1;
    profile->flops += launch->flops;
    profile->bytes += launch->bytes;
  }
  return dispatch.error;
}

MlcErrorSite mlcRtDispatch(MlcContext *context, MlcKernel kernel, const void *arguments,
                           int64_t maxPieces, int64_t scratchBytes, int64_t kernelIndex,
                           int64_t flops, int64_t bytes) {
  MlcLaunch launch = {kernel, arguments, maxPieces, scratchBytes, kernelIndex, flops, bytes};
  return runLaunch(context, &launch, (uintptr_t)__builtin_return_address(0));
}

MlcErrorSite mlcRtDispatchAll(MlcContext *context, const MlcLaunch *launches, int64_t count) {
  uintptr_t site = (uintptr_t)__builtin_return_address(0);
  const MlcSession *session = mlcSessionOf(context);
  MlcLaunches all = {launches, count};
  // A batch shares each kernel among its sessions, and a profile times each apart.
  if (!session->inBatch && !session->profiling && mlcJoinLaunches(&all, session->team.threads))
    return runLaunch(context, &all.joined, site);
  MlcErrorSite error = 0;
  for (int64_t i = 0; i < count && !error; ++i)
    error = runLaunch(context, &launches[i], site);
  return error;
}
