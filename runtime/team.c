#include "runtime/team.h"

#include "runtime/thread.h"

#include <stdlib.h>

typedef struct MlcLoan {
  MlcCrew *crew;
  struct MlcLoan *next;
} Loan;

// The latest to come back is first, since its workers are the likeliest to be awake.
static Loan *idle;
static _Atomic int32_t loansOut;
static pthread_mutex_t lending = PTHREAD_MUTEX_INITIALIZER;

// Workers do not follow a fork.
static void forgetCrews(void) {
  idle = NULL;
  loansOut = 0;
  pthread_mutex_init(&lending, NULL);
}

__attribute__((constructor)) static void watchForks(void) {
  pthread_atfork(NULL, NULL, forgetCrews);
}

static Loan *borrow(void) {
  pthread_mutex_lock(&lending);
  Loan *loan = idle;
  if (loan)
    idle = loan->next;
  pthread_mutex_unlock(&lending);
  if (loan)
    return loan;

  loan = calloc(1, sizeof *loan);
  if (loan && (loan->crew = mlcCrewCreate()))
    return loan;
  free(loan);
  return NULL;
}

int32_t mlcTeamSize(MlcTeam *team) {
  if (!team->size) {
    MlcCpus cpus;
    int32_t cpuCount = team->threads > 1 ? mlcProcessCpus(&cpus) : 1;
    team->size = team->threads < cpuCount ? team->threads : cpuCount;
  }
  return team->size;
}

MlcErrorSite mlcTeamRun(MlcTeam *team, const MlcJob *job) {
  if (!team->loan && job->threads > 1 && (team->loan = borrow()))
    mlcCrewMuster(team->loan->crew, mlcTeamSize(team), team->weights, ++loansOut == 1);
  return mlcCrewRun(team->loan ? team->loan->crew : NULL, job);
}

void mlcTeamDisband(MlcTeam *team) {
  if (!team->loan)
    return;
  --loansOut;
  pthread_mutex_lock(&lending);
  team->loan->next = idle;
  idle = team->loan;
  pthread_mutex_unlock(&lending);
  team->loan = NULL;
}

MlcErrorSite mlcRunJob(const MlcJob *job) {
  MlcTeam team = {job->threads};
  MlcErrorSite error = mlcTeamRun(&team, job);
  mlcTeamDisband(&team);
  return error;
}
