// The threads that run a kernel's pieces.
//
// Forking an OpenMP region costs about as much as a small kernel, so one region stays open while
// the leader runs a whole call, and hands out pieces through a cache line for each worker. Worker i
// gets piece i, which keeps data in the same core's cache from one kernel to the next. The leader
// runs any piece that its worker has not begun, so a worker that the system is not running holds
// nobody up.
#ifndef MLC_RUNTIME_TEAM_H
#define MLC_RUNTIME_TEAM_H

#include "runtime/abi.h"
#include "runtime/memory.h"

enum { MLC_MAX_THREADS = 1024 };

typedef struct {
  int32_t threads;
  int32_t size; // See mlcTeamSize; 0 until that is first called.
  bool open;
  MlcBlock mailboxes;
  MlcBlock places; // See placement.h.
  // When the leader should offer its CPU to a late worker, or 0 while none is late.
  int64_t yieldTime;
  // Until this time the leader works alone, and `alone` says that it is doing so.
  int64_t aloneUntil;
  bool alone;
} MlcTeam;

typedef struct {
  MlcKernel kernel;
  const void *arguments;
  int64_t pieces; // At most the team's size.
  char *scratch;  // Thread i's starts at scratch + i * scratchStride.
  int64_t scratchStride;
} MlcJob;

bool mlcTeamResize(MlcTeam *team, MlcHeap *heap, int32_t threads);
void mlcTeamRelease(MlcTeam *team, MlcHeap *heap);

// The threads that work: no more than the process has CPUs, since others would only take turns.
// The first call may start OpenMP, which a model of tiny kernels never needs.
int32_t mlcTeamSize(MlcTeam *team);

// Calls `lead` on this thread, with the workers standing by.
void mlcTeamOpen(MlcTeam *team, void (*lead)(void *), void *argument);

// Returns the error of the first piece that has one. A team that is not open opens for this job.
MlcErrorSite mlcTeamRun(MlcTeam *team, const MlcJob *job);

#endif // MLC_RUNTIME_TEAM_H
