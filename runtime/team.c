#include "runtime/team.h"

#include "runtime/clock.h"
#include "runtime/placement.h"

#include <linux/futex.h>
#include <omp.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
  // A waiting thread spins, then offers its core to others between looks, then sleeps.
  SPIN_NANOSECONDS = 20000,
  YIELD_NANOSECONDS = 500000,
  // A worker that is this late may be waiting for the leader's CPU.
  LATE_NANOSECONDS = 50000,
  // Waiting this long for workers at the end of a call shows that the machine is busy.
  STALL_NANOSECONDS = 500000,
  MOST_ALONE_NANOSECONDS = 20000000,
  // How long OpenMP's workers spin between calls. Its own default is 200.
  BLOCK_MILLISECONDS = 1,
};

// Each is a bit, so that a thread can wait for any of several.
typedef enum { IDLE = 1, POSTED = 2, RUNNING = 4, CLOSED = 8 } State;

// Two lines apart, since CPUs prefetch a line's neighbour.
typedef struct {
  _Atomic uint32_t state;
  _Atomic uint32_t sleepers;
  MlcErrorSite error;
  MlcJob job;
  char padding[72];
} Mailbox;

_Static_assert(sizeof(Mailbox) == 128, "a mailbox is two cache lines");

static Mailbox *mailboxOf(const MlcTeam *team, int64_t worker) {
  return (Mailbox *)team->mailboxes.data + worker;
}

static void keepApart(const MlcTeam *team, int32_t thread) {
  mlcKeepApart((MlcPlace *)team->places.data, team->size, thread);
}

bool mlcTeamResize(MlcTeam *team, MlcHeap *heap, int32_t threads) {
  if (!mlcGrow(heap, threads * (int64_t)sizeof(Mailbox), &team->mailboxes) ||
      !mlcGrow(heap, threads * (int64_t)sizeof(MlcPlace), &team->places))
    return false;
  team->threads = threads;
  team->size = 0;
  return true;
}

int32_t mlcTeamSize(MlcTeam *team) {
  if (!team->size) {
    int32_t cpus = team->threads > 1 ? omp_get_num_procs() : 1;
    team->size = team->threads < cpus ? team->threads : cpus;
  }
  return team->size;
}

void mlcTeamRelease(MlcTeam *team, MlcHeap *heap) {
  mlcRelease(heap, &team->mailboxes);
  mlcRelease(heap, &team->places);
}

static State sleepUntil(Mailbox *box, unsigned wanted) {
  atomic_fetch_add(&box->sleepers, 1);
  State state;
  while (!((state = atomic_load(&box->state)) & wanted))
    syscall(SYS_futex, &box->state, FUTEX_WAIT_PRIVATE, state, NULL, NULL, 0);
  atomic_fetch_sub(&box->sleepers, 1);
  return state;
}

static State waitUntil(Mailbox *box, unsigned wanted) {
  int64_t start = 0;
  for (;;) {
    for (int look = 0; look < 64; ++look) {
      State state = atomic_load_explicit(&box->state, memory_order_acquire);
      if (state & wanted)
        return state;
      __builtin_ia32_pause();
    }
    int64_t now = mlcNanoseconds();
    if (!start)
      start = now;
    if (now - start > YIELD_NANOSECONDS)
      return sleepUntil(box, wanted);
    if (now - start > SPIN_NANOSECONDS)
      sched_yield();
  }
}

// A full fence must stand between the change of state and this.
static void wake(Mailbox *box) {
  if (atomic_load(&box->sleepers))
    syscall(SYS_futex, &box->state, FUTEX_WAKE_PRIVATE, 2, NULL, NULL, 0);
}

// One fence serves all the stores, so that their cache misses overlap.
static void announce(const MlcTeam *team, int64_t threads, State state) {
  for (int64_t worker = 1; worker < threads; ++worker)
    atomic_store_explicit(&mailboxOf(team, worker)->state, state, memory_order_release);
  atomic_thread_fence(memory_order_seq_cst);
  for (int64_t worker = 1; worker < threads; ++worker)
    wake(mailboxOf(team, worker));
}

static MlcErrorSite runPiece(const MlcJob *job, int64_t piece, int64_t thread) {
  return job->kernel(job->arguments, piece, job->pieces,
                     job->scratch ? job->scratch + thread * job->scratchStride : NULL);
}

static void runIfUnclaimed(Mailbox *box, int64_t piece, int64_t thread) {
  uint32_t posted = POSTED;
  if (!atomic_compare_exchange_strong(&box->state, &posted, RUNNING))
    return;
  box->error = runPiece(&box->job, piece, thread);
  atomic_store(&box->state, IDLE);
  wake(box);
}

// Takes a copy of the team, whose own cache line the leader keeps writing.
static void work(MlcTeam team, int32_t thread) {
  Mailbox *box = mailboxOf(&team, thread);
  while (waitUntil(box, POSTED | CLOSED) != CLOSED) {
    keepApart(&team, thread);
    runIfUnclaimed(box, thread, thread);
  }
}

// Returns the time at which `lead` ended.
static int64_t leadWorkers(MlcTeam *team, void (*lead)(void *), void *argument) {
  for (int32_t worker = 1; worker < team->size; ++worker)
    atomic_store_explicit(&mailboxOf(team, worker)->state, IDLE, memory_order_relaxed);

  keepApart(team, 0);
  // The setting belongs to the calling thread, whose program may use OpenMP too.
  int blockTime = kmp_get_blocktime();
  kmp_set_blocktime(BLOCK_MILLISECONDS);
  const MlcTeam fixed = *team;
  int64_t end = 0;
#pragma omp parallel num_threads(team->size)
  {
    int thread = omp_get_thread_num();
    if (thread == 0) {
      lead(argument);
      announce(team, team->size, CLOSED);
      end = mlcNanoseconds();
    } else {
      work(fixed, thread);
    }
  }
  kmp_set_blocktime(blockTime);
  return end;
}

void mlcTeamOpen(MlcTeam *team, void (*lead)(void *), void *argument) {
  int64_t start = mlcNanoseconds();
  team->open = true;
  team->alone = mlcTeamSize(team) == 1 || start < team->aloneUntil;
  team->yieldTime = start + LATE_NANOSECONDS;
  if (team->alone) {
    lead(argument);
  } else {
    // A region ends only when every worker has had a CPU. On a busy machine that can take longer
    // than a short call would take the leader alone.
    int64_t end = leadWorkers(team, lead, argument), stall = mlcNanoseconds() - end;
    if (stall > STALL_NANOSECONDS && stall > (end - start) * team->size)
      team->aloneUntil =
          end + stall + (8 * stall < MOST_ALONE_NANOSECONDS ? 8 * stall : MOST_ALONE_NANOSECONDS);
  }
  team->open = false;
}

static MlcErrorSite runAlone(const MlcJob *job) {
  MlcErrorSite error = 0;
  for (int64_t piece = 0; piece < job->pieces && !error; ++piece)
    error = runPiece(job, piece, 0);
  return error;
}

// Lets a worker that is queued behind the leader run, and so move to another CPU.
static void yieldIfLate(MlcTeam *team) {
  int64_t now = mlcNanoseconds();
  if (!team->yieldTime)
    team->yieldTime = now + LATE_NANOSECONDS;
  if (now < team->yieldTime)
    return;
  sched_yield();
  team->yieldTime = mlcNanoseconds() + YIELD_NANOSECONDS;
}

static MlcErrorSite share(MlcTeam *team, const MlcJob *job) {
  if (team->alone)
    return runAlone(job);
  for (int64_t piece = 1; piece < job->pieces; ++piece)
    mailboxOf(team, piece)->job = *job;
  announce(team, job->pieces, POSTED);

  keepApart(team, 0);
  MlcErrorSite error = runPiece(job, 0, 0);

  bool late = false;
  for (int64_t piece = 1; piece < job->pieces; ++piece) {
    Mailbox *box = mailboxOf(team, piece);
    // Looking first leaves the line shared with a worker that is busy.
    if (atomic_load_explicit(&box->state, memory_order_relaxed) != POSTED)
      continue;
    late = true;
    yieldIfLate(team);
    runIfUnclaimed(box, piece, 0);
  }
  if (!late)
    team->yieldTime = 0;
  for (int64_t piece = 1; piece < job->pieces; ++piece) {
    Mailbox *box = mailboxOf(team, piece);
    waitUntil(box, IDLE);
    if (!error)
      error = box->error;
  }
  return error;
}

typedef struct {
  MlcTeam *team;
  const MlcJob *job;
  MlcErrorSite error;
} LoneJob;

static void leadLoneJob(void *argument) {
  LoneJob *lone = argument;
  lone->error = share(lone->team, lone->job);
}

MlcErrorSite mlcTeamRun(MlcTeam *team, const MlcJob *job) {
  if (team->open)
    return share(team, job);
  LoneJob lone = {team, job, 0};
  mlcTeamOpen(team, leadLoneJob, &lone);
  return lone.error;
}
