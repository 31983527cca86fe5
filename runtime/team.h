// The threads of one call: its caller, and a crew that it borrows from the process. There are as
// many crews as there have been calls at once, however many sessions there are. A forked child
// starts with none.
#ifndef MLC_RUNTIME_TEAM_H
#define MLC_RUNTIME_TEAM_H

#include "runtime/crew.h"

typedef struct {
  int32_t threads;
  const void *weights;  // Some of those that its jobs read, or null.
  int32_t size;         // See mlcTeamSize; 0 until that is first called.
  struct MlcLoan *loan; // Null between calls.
} MlcTeam;

// The threads that work: no more than the process has CPUs, since others would only take turns.
int32_t mlcTeamSize(MlcTeam *team);

// As mlcCrewRun. The first job borrows a crew, which a model of tiny kernels never needs.
MlcErrorSite mlcTeamRun(MlcTeam *team, const MlcJob *job);
// Gives the crew back.
void mlcTeamDisband(MlcTeam *team);

// Runs one job outside a call, on as many threads as it asks for.
MlcErrorSite mlcRunJob(const MlcJob *job);

#endif // MLC_RUNTIME_TEAM_H
