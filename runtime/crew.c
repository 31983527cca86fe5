#include "runtime/crew.h"

#include "runtime/clock.h"
#include "runtime/openmp.h"
#include "runtime/placement.h"
#include "runtime/thread.h"
#include "runtime/x86.h"

#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
  // A waiting thread spins, then offers its core to others between looks, then sleeps.
  SPIN_NANOSECONDS = 20000,
  AWAKE_NANOSECONDS = 1000000,
  // A worker that is this late may be waiting for the leader's CPU, which is then offered to it now
  // and again.
  LATE_NANOSECONDS = 50000,
  YIELD_NANOSECONDS = 500000,
  // Between attempts to start workers that the system refused.
  RETRY_NANOSECONDS = 1000000000,
};

typedef enum { IDLE, POSTED, RUNNING } State;

// Two lines apart, since CPUs prefetch a line's neighbour.
typedef struct {
  _Alignas(128) _Atomic uint32_t state;
  _Atomic uint32_t sleepers;
  MlcErrorSite error;
  MlcJob job;
} Mailbox;

// Both arrays are by thread, and the leader is thread 0.
struct MlcCrew {
  Mailbox mailboxes[MLC_MAX_THREADS];
  MlcPlace places[MLC_MAX_THREADS];
  _Atomic int32_t numberedWorkers;

  // Only the leader uses these.
  _Alignas(128) int32_t workers;
  int64_t retryTime;
  // When the leader should offer its CPU to a late worker, or 0 while none is late.
  int64_t yieldTime;
};

MlcCrew *mlcCrewCreate(void) {
  // Only the pages that are used cost memory.
  void *crew =
      mmap(NULL, sizeof(MlcCrew), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return crew == MAP_FAILED ? NULL : crew;
}

static void keepApart(MlcCrew *crew, int32_t thread) {
  int32_t workers = atomic_load_explicit(&crew->numberedWorkers, memory_order_relaxed);
  mlcKeepApart(crew->places, 1 + workers, thread);
}

// Returns after one wake-up, whatever the state is by then. A worker that woke too late for its
// piece should be spinning when the next one comes.
static void sleepUnless(Mailbox *box, State wanted) {
  atomic_fetch_add(&box->sleepers, 1);
  State state = atomic_load(&box->state);
  if (state != wanted)
    syscall(SYS_futex, &box->state, FUTEX_WAIT_PRIVATE, state, NULL, NULL, 0);
  atomic_fetch_sub(&box->sleepers, 1);
}

// False if it is time to sleep.
static bool spinUntil(Mailbox *box, State wanted) {
  int64_t start = 0;
  for (;;) {
    for (int look = 0; look < 64; ++look) {
      if (atomic_load_explicit(&box->state, memory_order_acquire) == wanted)
        return true;
      mlcSpin();
    }
    int64_t now = mlcNanoseconds();
    if (!start)
      start = now;
    if (now - start > AWAKE_NANOSECONDS)
      return false;
    if (now - start > SPIN_NANOSECONDS)
      sched_yield();
  }
}

static void waitUntil(Mailbox *box, State wanted) {
  while (!spinUntil(box, wanted))
    sleepUnless(box, wanted);
}

// A full fence must stand between the change of state and this.
static void wake(Mailbox *box) {
  if (atomic_load(&box->sleepers))
    syscall(SYS_futex, &box->state, FUTEX_WAKE_PRIVATE, 2, NULL, NULL, 0);
}

// One fence serves all the stores, so that their cache misses overlap.
static void post(MlcCrew *crew, const MlcJob *job) {
  for (int64_t piece = 1; piece < job->pieces; ++piece)
    crew->mailboxes[piece].job = *job;
  for (int64_t piece = 1; piece < job->pieces; ++piece)
    atomic_store_explicit(&crew->mailboxes[piece].state, POSTED, memory_order_release);
  atomic_thread_fence(memory_order_seq_cst);
  for (int64_t piece = 1; piece < job->pieces; ++piece)
    wake(&crew->mailboxes[piece]);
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

static void work(void *argument) {
  MlcCrew *crew = argument;
  int32_t thread = 1 + atomic_fetch_add(&crew->numberedWorkers, 1);
  Mailbox *box = &crew->mailboxes[thread];
  for (;;) {
    waitUntil(box, POSTED);
    keepApart(crew, thread);
    runIfUnclaimed(box, thread, thread);
  }
}

void mlcCrewMuster(MlcCrew *crew, int32_t threads) {
  int64_t now = mlcNanoseconds();
  crew->yieldTime = now + LATE_NANOSECONDS;
  keepApart(crew, 0);
  if (1 + crew->workers >= threads || now < crew->retryTime)
    return;
  // A forked child may have been given fewer CPUs than its sessions counted on.
  MlcCpus cpus;
  int32_t cpuCount = mlcProcessCpus(&cpus);
  int32_t lacking = (threads < cpuCount ? threads : cpuCount) - 1 - crew->workers;
  if (lacking > 0)
    crew->workers += mlcStartWorkers(lacking, work, crew);
  if (1 + crew->workers < threads)
    crew->retryTime = now + RETRY_NANOSECONDS;
}

static MlcErrorSite runAlone(const MlcJob *job) {
  MlcErrorSite error = 0;
  for (int64_t piece = 0; piece < job->pieces && !error; ++piece)
    error = runPiece(job, piece, 0);
  return error;
}

// Lets a worker that is queued behind the leader run, and so move to another CPU.
static void yieldIfLate(MlcCrew *crew) {
  int64_t now = mlcNanoseconds();
  if (!crew->yieldTime)
    crew->yieldTime = now + LATE_NANOSECONDS;
  if (now < crew->yieldTime)
    return;
  sched_yield();
  crew->yieldTime = mlcNanoseconds() + YIELD_NANOSECONDS;
}

MlcErrorSite mlcCrewRun(MlcCrew *crew, const MlcJob *job) {
  if (!crew)
    return runAlone(job);
  post(crew, job);

  keepApart(crew, 0);
  MlcErrorSite error = runPiece(job, 0, 0);

  bool late = false;
  for (int64_t piece = 1; piece < job->pieces; ++piece) {
    Mailbox *box = &crew->mailboxes[piece];
    // Looking first leaves the line shared with a worker that is busy.
    if (atomic_load_explicit(&box->state, memory_order_relaxed) != POSTED)
      continue;
    late = true;
    yieldIfLate(crew);
    runIfUnclaimed(box, piece, 0);
  }
  if (!late)
    crew->yieldTime = 0;
  for (int64_t piece = 1; piece < job->pieces; ++piece) {
    Mailbox *box = &crew->mailboxes[piece];
    waitUntil(box, IDLE);
    if (!error)
      error = box->error;
  }
  return error;
}
