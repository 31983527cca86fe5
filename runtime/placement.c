#include "runtime/placement.h"

#include <sched.h>
#include <stdatomic.h>

static int32_t cpuOf(const MlcPlace *place) {
  return atomic_load_explicit(place, memory_order_relaxed) - 1;
}

static void moveAway(const MlcPlace *places, int32_t threads) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) || CPU_COUNT(&allowed) < threads)
    return;
  cpu_set_t unused = allowed;
  for (int32_t other = 0; other < threads; ++other)
    CPU_CLR(cpuOf(&places[other]), &unused);
  if (sched_setaffinity(0, sizeof unused, &unused) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}

// The others read the places all the time, so one is written only when it changes.
static int32_t note(MlcPlace *place) {
  int32_t cpu = sched_getcpu();
  if (cpuOf(place) != cpu)
    atomic_store_explicit(place, cpu + 1, memory_order_relaxed);
  return cpu;
}

void mlcKeepApart(MlcPlace *places, int32_t threads, int32_t thread) {
  int32_t cpu = note(&places[thread]);
  for (int32_t other = 0; other < thread; ++other) {
    if (cpuOf(&places[other]) != cpu)
      continue;
    moveAway(places, threads);
    note(&places[thread]);
    return;
  }
}
