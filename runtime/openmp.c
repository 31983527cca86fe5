#include "runtime/openmp.h"

#include "runtime/fork.h"
#include "runtime/thread.h"

#include <dlfcn.h>
#include <fenv.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Far more than libgomp allocates for a region.
enum { REGION_BYTES = 4 << 20 };

// What `#pragma omp parallel` calls, and omp_get_num_threads.
typedef struct {
  void (*parallel)(void (*body)(void *), void *argument, unsigned threads, unsigned flags);
  int (*countThreads)(void);
} OpenMp;

// These are meant for the host. libgomp reads them as it is loaded, and may then bind the thread
// that loads it, print, or give its threads stacks that are too small for a kernel.
static bool hasOpenMpVariables(void) {
  for (char **variable = environ; variable && *variable; ++variable)
    if (strncmp(*variable, "OMP_", strlen("OMP_")) == 0 ||
        strncmp(*variable, "GOMP_", strlen("GOMP_")) == 0)
      return true;
  return false;
}

static bool openLibrary(OpenMp *openMp) {
  mlcDelayForks();
  void *library = dlopen("libgomp.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library) {
    openMp->parallel =
        (void (*)(void (*)(void *), void *, unsigned, unsigned))dlsym(library, "GOMP_parallel");
    openMp->countThreads = (int (*)(void))dlsym(library, "omp_get_num_threads");
  }
  mlcAllowForks();
  return openMp->parallel && openMp->countThreads;
}

// It lasts until each of its threads has arrived.
typedef struct {
  bool hasOpenMp;
  OpenMp openMp;
  MlcCpus cpus;
  void (*work)(void *);
  void *argument;
  int32_t wanted;
  _Atomic int32_t size;
  sem_t arrivals;
} Region;

static void waitFor(sem_t *semaphore) {
  while (sem_wait(semaphore))
    continue;
}

static void *standIn(void *dismissal) {
  waitFor(dismissal);
  return NULL;
}

// libgomp ends the process if it is refused a thread or memory, so both are tried first. Only half
// of the threads count, since the system is slow to forget one that has ended.
static int32_t countAvailableThreads(int32_t wanted) {
  pthread_t *threads = calloc(wanted + 1, 2 * sizeof *threads);
  sem_t dismissal;
  sem_init(&dismissal, 0, 0);
  int32_t started = 0;
  while (threads && started < 2 * wanted &&
         pthread_create(&threads[started], NULL, standIn, &dismissal) == 0)
    ++started;
  for (int32_t i = 0; i < started; ++i)
    sem_post(&dismissal);
  for (int32_t i = 0; i < started; ++i)
    pthread_join(threads[i], NULL);
  free(threads);
  return started / 2;
}

static void arrive(Region *region, int32_t size) {
  void (*work)(void *) = region->work;
  void *argument = region->argument;
  // A thread starts with the CPUs of the one that started it, which may be pinned.
  sched_setaffinity(0, sizeof region->cpus, region->cpus.sets);
  fesetenv(FE_DFL_ENV);
  atomic_store(&region->size, size);
  sem_post(&region->arrivals);
  work(argument);
}

static void enterRegion(void *argument) {
  Region *region = argument;
  arrive(region, region->openMp.countThreads());
}

static void *openRegion(void *argument) {
  Region *region = argument;
  pthread_setname_np(pthread_self(), "mlc-worker");
  int32_t threads = 1 + countAvailableThreads(region->wanted - 1);
  if (region->hasOpenMp && mlcHasMemory(REGION_BYTES))
    region->openMp.parallel(enterRegion, region, threads, 0);
  else
    arrive(region, 1);
  return NULL;
}

int32_t mlcStartWorkers(int32_t count, void (*work)(void *), void *argument) {
  Region region = {.work = work, .argument = argument};
  mlcProcessCpus(&region.cpus);
  if (!mlcHasMemory(REGION_BYTES))
    return 0;
  region.hasOpenMp = !hasOpenMpVariables() && openLibrary(&region.openMp);
  sem_init(&region.arrivals, 0, 0);
  // The host's own settings of the library may make a region too small.
  int32_t started = 0;
  for (; started < count; started += region.size) {
    region.wanted = region.hasOpenMp ? count - started : 1;
    pthread_t thread;
    if (!mlcStartThread(&thread, openRegion, &region))
      break;
    pthread_detach(thread);
    waitFor(&region.arrivals);
    for (int32_t arrived = 1; arrived < region.size; ++arrived)
      waitFor(&region.arrivals);
  }
  return started;
}
