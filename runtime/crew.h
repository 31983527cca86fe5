// Workers that run a kernel's pieces beside a leader.
//
// Forking an OpenMP region costs about as much as a small kernel, so workers stay in theirs, and
// get their shares through a cache line each. Worker i gets share i, which keeps data in the same
// core's cache from one kernel to the next.
//
// A job spreads along a tree. Each thread starts and awaits three others for each fourfold of the
// threads that it answers for. It does the part of any that has not begun, so a worker that the
// system is not running, or never started, holds nobody up. Where shares have several pieces, a
// thread that has done its own takes its neighbours' last.
#ifndef MLC_RUNTIME_CREW_H
#define MLC_RUNTIME_CREW_H

#include "runtime/abi.h"

#include <stdbool.h>

enum { MLC_MAX_THREADS = 1024 };

// It lasts as long as the process. Any thread may lead it, one at a time.
typedef struct MlcCrew MlcCrew;

typedef struct {
  MlcKernel kernel;
  const void *arguments;
  int32_t threads; // At most MLC_MAX_THREADS.
  int32_t pieces;  // At least as many, or 0 for just so many.
  char *scratch;   // Thread i's starts at scratch + i * scratchStride.
  int64_t scratchStride;
} MlcJob;

// One with no workers yet, or null if there is no memory.
MlcCrew *mlcCrewCreate(void);

// Readies a crew for a series of jobs, and starts what workers `threads` threads still lack. If no
// other crew is at work, they gather near `weights`, which may be null.
void mlcCrewMuster(MlcCrew *crew, int32_t threads, const void *weights, bool isAlone);

// Returns the error of the first piece that has one. With no crew, the caller runs them all.
MlcErrorSite mlcCrewRun(MlcCrew *crew, const MlcJob *job);

#endif // MLC_RUNTIME_CREW_H
