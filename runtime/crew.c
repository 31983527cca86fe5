#include "runtime/crew.h"

#include "runtime/architecture.h"
#include "runtime/clock.h"
#include "runtime/openmp.h"
#include "runtime/placement.h"
#include "runtime/thread.h"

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
  // A thread splits the threads that it answers for in so many, again and again.
  BRANCHES = 4,
  MOST_CHILDREN = 15,
  // A thread helps only so many others, since each look costs a cache miss.
  NEIGHBOURS = 3,
};

typedef enum { IDLE, POSTED, RUNNING } State;

// The number of a piece above its error, so that the least is the first. All ones if there is none.
typedef uint64_t Failure;
static const Failure noFailure = UINT64_MAX;

// Two lines apart, since CPUs prefetch a line's neighbour. Most jobs use only the first.
typedef struct {
  _Alignas(128) _Atomic uint32_t state;
  _Atomic uint32_t sleepers;
  // It answers for the threads after it, up to this one.
  int32_t end;
  Failure failure;
  MlcJob job;
  // The first of its pieces that nobody has taken, above the end of those. Between jobs there are
  // none.
  _Atomic uint64_t untaken;
} Mailbox;

// Threads are numbered from the leader's 0.
struct MlcCrew {
  Mailbox mailboxes[MLC_MAX_THREADS];
  MlcPlacement placement;
  _Atomic int32_t numberedWorkers;

  // Only the leader uses these.
  _Alignas(128) int32_t workers;
  int64_t retryTime;
  // When the leader should offer its CPU to a late worker, or 0 while none is late.
  int64_t yieldTime;
};

MlcCrew *mlcCrewCreate(void) {
  // Only the pages that are used cost memory.
  MlcCrew *crew =
      mmap(NULL, sizeof(MlcCrew), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (crew == MAP_FAILED)
    return NULL;
  mlcStartPlacement(&crew->placement);
  return crew;
}

static void keepApart(MlcCrew *crew, int32_t thread) {
  int32_t workers = atomic_load_explicit(&crew->numberedWorkers, memory_order_relaxed);
  mlcKeepApart(&crew->placement, 1 + workers, thread);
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

static int32_t countPieces(const MlcJob *job) { return job->pieces ? job->pieces : job->threads; }

static bool hasLongShares(const MlcJob *job) { return job->pieces > job->threads; }

static void deal(Mailbox *box, const MlcJob *job, uint64_t share) {
  if (hasLongShares(job))
    atomic_store(&box->untaken, job->pieces * share / job->threads << 32 |
                                    job->pieces * (share + 1) / job->threads);
}

// Posts the job to the threads that `parent` starts itself, the farthest first, and lists them.
static int startChildren(MlcCrew *crew, const MlcJob *job, int32_t parent, int32_t end,
                         int32_t *children) {
  int count = 0;
  while (end - parent > 1) {
    int32_t width = (end - parent + BRANCHES - 1) / BRANCHES;
    for (int32_t child = parent + width; child < end; child += width) {
      Mailbox *box = &crew->mailboxes[child];
      box->job = *job;
      box->end = child + width < end ? child + width : end;
      deal(box, job, child);
      children[count++] = child;
    }
    end = parent + width;
  }
  // One fence serves all the stores, so that their cache misses overlap.
  for (int i = 0; i < count; ++i)
    atomic_store_explicit(&crew->mailboxes[children[i]].state, POSTED, memory_order_release);
  if (count)
    atomic_thread_fence(memory_order_seq_cst);
  for (int i = 0; i < count; ++i)
    wake(&crew->mailboxes[children[i]]);
  return count;
}

static Failure earlier(Failure a, Failure b) { return a < b ? a : b; }

static Failure runPiece(const MlcJob *job, uint32_t piece, int64_t thread) {
  MlcErrorSite error =
      job->kernel(job->arguments, piece, countPieces(job),
                  job->scratch ? job->scratch + thread * job->scratchStride : NULL);
  return error ? (Failure)piece << 32 | (uint32_t)error : noFailure;
}

// A share's owner takes its pieces from the front, and others from the back.
static Failure runUntaken(Mailbox *box, const MlcJob *job, bool isOwner, int32_t thread) {
  Failure failure = noFailure;
  for (uint64_t left = atomic_load(&box->untaken); left >> 32 < (uint32_t)left;) {
    if (!atomic_compare_exchange_weak(&box->untaken, &left,
                                      isOwner ? left + ((uint64_t)1 << 32) : left - 1))
      continue;
    failure = earlier(failure, runPiece(job, isOwner ? left >> 32 : (uint32_t)left - 1, thread));
    left = atomic_load(&box->untaken);
  }
  return failure;
}

static Failure runShare(MlcCrew *crew, const MlcJob *job, int32_t share, int32_t thread) {
  if (!hasLongShares(job))
    return runPiece(job, share, thread);
  Failure failure = noFailure;
  for (int32_t i = 0; i <= NEIGHBOURS; ++i)
    if ((share ^ i) < job->threads)
      failure = earlier(failure, runUntaken(&crew->mailboxes[share ^ i], job, i == 0, thread));
  return failure;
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

static void runIfUnclaimed(MlcCrew *crew, int32_t share, int32_t thread);

// Has `thread` answer for the shares from `first` up to `end`.
// NOLINTNEXTLINE(misc-no-recursion): it follows the tree, which has five levels at most.
static Failure runBranch(MlcCrew *crew, const MlcJob *job, int32_t first, int32_t end,
                         int32_t thread) {
  int32_t children[MOST_CHILDREN];
  int count = startChildren(crew, job, first, end, children);
  if (first == 0)
    keepApart(crew, thread);
  Failure failure = runShare(crew, job, first, thread);

  bool isAnyLate = false;
  for (int i = 0; i < count; ++i) {
    // Looking first leaves the line shared with a worker that is busy.
    if (atomic_load_explicit(&crew->mailboxes[children[i]].state, memory_order_relaxed) != POSTED)
      continue;
    isAnyLate = true;
    if (thread == 0)
      yieldIfLate(crew);
    runIfUnclaimed(crew, children[i], thread);
  }
  if (first == 0 && !isAnyLate)
    crew->yieldTime = 0;
  for (int i = count; i-- > 0;) {
    Mailbox *box = &crew->mailboxes[children[i]];
    waitUntil(box, IDLE);
    failure = earlier(failure, box->failure);
  }
  return failure;
}

// NOLINTNEXTLINE(misc-no-recursion)
static void runIfUnclaimed(MlcCrew *crew, int32_t share, int32_t thread) {
  Mailbox *box = &crew->mailboxes[share];
  uint32_t posted = POSTED;
  if (!atomic_compare_exchange_strong(&box->state, &posted, RUNNING))
    return;
  box->failure = runBranch(crew, &box->job, share, box->end, thread);
  atomic_store(&box->state, IDLE);
  wake(box);
}

static void work(void *argument) {
  MlcCrew *crew = argument;
  int32_t thread = 1 + atomic_fetch_add(&crew->numberedWorkers, 1);
  Mailbox *box = &crew->mailboxes[thread];
  for (int64_t seatingTime = 0;;) {
    waitUntil(box, POSTED);
    mlcTakeSeat(&crew->placement, thread, &seatingTime);
    keepApart(crew, thread);
    runIfUnclaimed(crew, thread, thread);
  }
}

void mlcCrewMuster(MlcCrew *crew, int32_t threads, const void *weights, bool isAlone) {
  int64_t now = mlcNanoseconds();
  crew->yieldTime = now + LATE_NANOSECONDS;
  keepApart(crew, 0);
  mlcGatherNear(&crew->placement, weights, isAlone);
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

static Failure runAlone(const MlcJob *job) {
  Failure failure = noFailure;
  int32_t pieces = countPieces(job);
  for (int32_t piece = 0; piece < pieces && failure == noFailure; ++piece)
    failure = runPiece(job, piece, 0);
  return failure;
}

MlcErrorSite mlcCrewRun(MlcCrew *crew, const MlcJob *job) {
  if (crew)
    deal(&crew->mailboxes[0], job, 0);
  Failure failure = crew ? runBranch(crew, job, 0, job->threads, 0) : runAlone(job);
  return failure == noFailure ? 0 : (MlcErrorSite)(uint32_t)failure;
}
