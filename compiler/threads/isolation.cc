#include "compiler/threads/isolation.h"

#include "compiler/threads/allocation_failures.h"
#include "runtime/error.h"
#include "runtime/fork.h"
#include "runtime/thread.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"

#include <atomic>
#include <cfenv>
#include <clocale>
#include <semaphore.h>
#include <string>
#include <unistd.h>

namespace mlc {
namespace {

// More than a stage takes in small allocations, unless the model is very large.
constexpr int64_t spareBytes = int64_t{32} << 20;
// An allocation that fails while this much is left is a large one.
constexpr int64_t largeBytes = int64_t{1} << 20;
// Helpers only save time, so they leave this much address space to weights and code.
constexpr int64_t reservedFromHelpers = int64_t{512} << 20;
constexpr int64_t bytesOfHelper = int64_t{128} << 20;

// The C++ library's semaphores share locks, which a fork could leave held.
class Semaphore {
public:
  Semaphore() { sem_init(&semaphore, 0, 0); }
  void post() { sem_post(&semaphore); }
  void wait() {
    while (sem_wait(&semaphore) != 0)
      continue;
  }

private:
  sem_t semaphore{};
};

void onAllocationFailure();

struct Isolation {
  std::function<MlcStatus()> work;
  // If the work is abandoned, this stays with it, for those of its threads that go on.
  AllocationFailures failures{onAllocationFailure};
  MlcStatus status = MLC_OK;
  std::string message;

  // The work wakes its caller when it has a task, has ended, or is abandoned.
  Semaphore wakesCaller, wakesWork;
  llvm::function_ref<void()> task;
  bool isOnCaller = false;
  std::atomic<bool> lacksMemory = false, isAbandoned = false;
  std::atomic<int> helpers = 0;
};

std::atomic<bool> wasAnyAbandoned = false;
thread_local Isolation *current = nullptr;
thread_local bool isShared = false;

// Makes the calling thread a part of some work, in C's default locale and floating-point mode.
class Membership {
public:
  explicit Membership(Isolation *isolation)
      : membership(current, isolation), plainLocale(newlocale(LC_ALL_MASK, "C", nullptr)),
        ownLocale(uselocale(plainLocale)) {
    std::fegetenv(&ownMode);
    std::fesetenv(FE_DFL_ENV);
  }
  Membership(const Membership &) = delete;
  Membership &operator=(const Membership &) = delete;
  ~Membership() {
    std::fesetenv(&ownMode);
    uselocale(ownLocale);
    freelocale(plainLocale);
  }

private:
  llvm::SaveAndRestore<Isolation *> membership;
  locale_t plainLocale, ownLocale;
  std::fenv_t ownMode{};
};

void onAllocationFailure() {
  if (!current)
    return;
  current->lacksMemory = true;
  if (current->isOnCaller ||
      (!isShared && mlcHasMemory(largeBytes) && std::uncaught_exceptions() == 0))
    throw std::bad_alloc();
  wasAnyAbandoned = current->isAbandoned = true;
  current->wakesCaller.post();
  for (;;)
    pause();
}

void perform(Isolation &isolation) {
  Membership membership(&isolation);
  try {
    isolation.status = isolation.work();
    if (isolation.status != MLC_OK)
      isolation.message = mlcLastError();
  } catch (const std::bad_alloc &) {
    isolation.lacksMemory = true;
  }
}

void delayForksFairly() {
  mlcYieldToForks();
  mlcDelayForks();
}

// The host's code may fork, wait for a thread that does, or load another model.
void runHostCode(llvm::function_ref<void()> task) {
  llvm::SaveAndRestore<Isolation *> outside(current, nullptr);
  mlcAllowForks();
  llvm::scope_exit delay(delayForksFairly);
  task();
}

// Runs the work's tasks. Fails if its thread will never end.
MlcStatus serve(Isolation &isolation) {
  pid_t process = getpid();
  for (;;) {
    isolation.wakesCaller.wait();
    if (isolation.isAbandoned)
      return mlcFailOnMemory();
    if (!isolation.task)
      return MLC_OK;
    runHostCode(std::exchange(isolation.task, nullptr));
    if (getpid() != process)
      return mlcFail(MLC_INVALID_ARGUMENT,
                     "a compilation cannot go on in a child that its progress callback forked");
    isolation.wakesWork.post();
  }
}

} // namespace

MlcStatus runIsolated(std::function<MlcStatus()> work) {
  delayForksFairly();
  llvm::scope_exit allow(mlcAllowForks);
  auto isolation = std::make_shared<Isolation>(std::move(work));
  // Should the thread never end, it is neither waited for nor freed.
  Thread *thread = Thread::start([isolation] {
                     perform(*isolation);
                     isolation->wakesCaller.post();
                   }).release();
  if (thread) {
    MLC_TRY(serve(*isolation));
    delete thread;
  } else {
    isolation->isOnCaller = true;
    perform(*isolation);
  }
  if (isolation->lacksMemory)
    return mlcFailOnMemory();
  return isolation->status == MLC_OK ? MLC_OK
                                     : mlcFail(isolation->status, "%s", isolation->message.c_str());
}

void checkpoint(llvm::function_ref<void()> task) {
  if (!current)
    return task();
  // The caller's thread cannot be abandoned, so it must keep further from the limit.
  if (current->lacksMemory || !hasMemoryToSpare() || (current->isOnCaller && !hasRoomForThread()))
    throw std::bad_alloc();
  if (current->isOnCaller)
    return runHostCode(task);
  current->task = task;
  current->wakesCaller.post();
  current->wakesWork.wait();
}

bool hasAbandonedWork() { return wasAnyAbandoned; }

bool hasMemoryToSpare() { return mlcHasMemory(spareBytes); }

std::unique_ptr<Thread> startPartner(std::function<void()> body) {
  if (current && current->isOnCaller)
    return nullptr;
  return Thread::start([isolation = current, body = std::move(body)] {
    Membership membership(isolation);
    runShared(body);
  });
}

std::unique_ptr<Thread> startHelper(std::function<void()> body) {
  // Those that were just started may not have reserved their heaps yet.
  int64_t earlier = current ? current->helpers++ : 0;
  if (!mlcHasMemory(2 * spareBytes) ||
      !mlcHasAddressSpace(reservedFromHelpers + bytesOfHelper * earlier))
    return nullptr;
  return startPartner(std::move(body));
}

void runShared(llvm::function_ref<void()> part) {
  llvm::SaveAndRestore shared(isShared, true);
  part();
}

} // namespace mlc
