#include "runtime/thread.h"

#include "runtime/places.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STACK_BYTES = 8 << 20 };

bool mlcStartThread(pthread_t *thread, void *(*run)(void *), void *argument) {
  // A fault that is blocked would kill the process without running the host's handler.
  static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
  sigset_t blocked;
  sigfillset(&blocked);
  for (size_t i = 0; i < sizeof faults / sizeof *faults; ++i)
    sigdelset(&blocked, faults[i]);

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  bool started = pthread_attr_setstacksize(&attributes, STACK_BYTES) == 0 &&
                 pthread_attr_setsigmask_np(&attributes, &blocked) == 0 &&
                 pthread_create(thread, &attributes, run, argument) == 0;
  pthread_attr_destroy(&attributes);
  return started;
}

static bool canMap(int64_t bytes, int protection) {
  void *mapping = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    return false;
  munmap(mapping, bytes);
  return true;
}

bool mlcHasMemory(int64_t bytes) { return canMap(bytes, PROT_READ | PROT_WRITE); }

bool mlcHasAddressSpace(int64_t bytes) { return canMap(bytes, PROT_NONE); }

int32_t mlcProcessCpus(MlcCpus *cpus) {
  MlcCpus own = {0};
  *cpus = own;
  sched_getaffinity(0, sizeof own, own.sets);
  sched_getaffinity(getpid(), sizeof *cpus, cpus->sets);
  CPU_OR_S(sizeof own, cpus->sets, cpus->sets, own.sets);
  mlcAddOpenMpPlaces(cpus);
  int32_t count = CPU_COUNT_S(sizeof *cpus, cpus->sets);
  return count > 0 ? count : 1;
}
