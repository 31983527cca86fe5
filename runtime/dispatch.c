// Running one kernel: its scratch, its pieces and its share of the profile.
#include "runtime/clock.h"
#include "runtime/error.h"
#include "runtime/session.h"

#include <inttypes.h>

enum { NO_MEMORY = -1 };

int32_t mlcRtThreadCount(MlcContext *context) { return mlcSessionOf(context)->team.threads; }

static MlcErrorSite refuseScratch(MlcSession *session, int64_t bytes) {
  session->call.refusal =
      mlcFail(MLC_OUT_OF_MEMORY, "cannot allocate %" PRIu64 " bytes of scratch", (uint64_t)bytes);
  return NO_MEMORY;
}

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
      return refuseScratch(session, scratchBytes);
    MlcErrorSite error = job->kernel(job->arguments, piece, job->pieces, scratch.data);
    first = error ? error : first;
    mlcRelease(&session->heap, &scratch);
  }
  return first;
}

static MlcErrorSite run(MlcSession *session, MlcKernel kernel, const void *arguments,
                        int64_t maxPieces, int64_t scratchBytes) {
  // A guarded session splits as a machine with all of its threads would.
  bool mayShare = maxPieces > 1 && !session->heap.guarded;
  int32_t threads = mayShare ? mlcTeamSize(&session->team) : session->team.threads;
  int64_t pieces = maxPieces < threads ? maxPieces : threads;
  MlcJob job = {kernel, arguments, pieces > 1 ? pieces : 1};
  if (session->heap.guarded)
    return runGuarded(session, &job, scratchBytes);
  if (!reserveScratch(session, scratchBytes))
    return refuseScratch(session, scratchBytes);
  if (job.pieces == 1)
    return kernel(arguments, 0, 1, session->scratch.data);
  job.scratch = session->scratch.data;
  job.scratchStride = session->scratchStride;
  return mlcTeamRun(&session->team, &job);
}

MlcErrorSite mlcRtDispatch(MlcContext *context, MlcKernel kernel, const void *arguments,
                           int64_t maxPieces, int64_t scratchBytes, int64_t kernelIndex,
                           int64_t flops, int64_t bytes) {
  MlcSession *session = mlcSessionOf(context);
  if (!session->profiling || kernelIndex < 0)
    return run(session, kernel, arguments, maxPieces, scratchBytes);
  int64_t start = mlcNanoseconds();
  MlcErrorSite error = run(session, kernel, arguments, maxPieces, scratchBytes);
  MlcKernelProfile *profile = &session->profile[kernelIndex];
  profile->nanoseconds += mlcNanoseconds() - start;
  profile->calls += 1;
  profile->flops += flops;
  profile->bytes += bytes;
  return error;
}
