#include "runtime/placement.h"

#include "runtime/clock.h"

#include <linux/mempolicy.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SEATING_NANOSECONDS = 100000000 };

// 1 + a CPU.
typedef _Atomic int32_t Place;

static int32_t cpuOf(const Place *place) {
  return atomic_load_explicit(place, memory_order_relaxed) - 1;
}

static void visit(const cpu_set_t *cpus, const cpu_set_t *allowed) {
  if (sched_setaffinity(0, sizeof *cpus, cpus) == 0)
    sched_setaffinity(0, sizeof *allowed, allowed);
}

void mlcStartPlacement(MlcPlacement *placement) {
  MlcCpus cpus;
  mlcProcessCpus(&cpus);
  MlcTopology topology = mlcReadTopology(MLC_CPU_FOLDER, &cpus);
  const MlcLocation *cores = topology.cores;
  int32_t last = topology.coreCount - 1;
  if (last < 0 || (cores[0].node == cores[last].node && cores[0].cache == cores[last].cache))
    mlcFreeTopology(&topology);
  placement->topology = topology;
  atomic_init(&placement->node, -1);
}

void mlcGatherNear(MlcPlacement *placement, const void *weights, bool isAlone) {
  const MlcTopology *topology = &placement->topology;
  if (atomic_load(&placement->isAlone) != isAlone)
    atomic_store(&placement->isAlone, isAlone);
  if (!topology->coreCount || weights == placement->weights ||
      topology->cores[0].node == topology->cores[topology->coreCount - 1].node)
    return;
  int node = -1;
  if (weights)
    syscall(SYS_get_mempolicy, &node, NULL, 0, weights, MPOL_F_NODE | MPOL_F_ADDR);
  placement->weights = weights;
  atomic_store_explicit(&placement->node, node, memory_order_relaxed);
}

void mlcTakeSeat(MlcPlacement *placement, int32_t thread, int64_t *time) {
  const MlcTopology *topology = &placement->topology;
  if (!topology->coreCount || !atomic_load(&placement->isAlone) || mlcNanoseconds() < *time)
    return;
  *time = mlcNanoseconds() + SEATING_NANOSECONDS;
  const MlcLocation *now = mlcLocateCpu(topology, sched_getcpu()),
                    *seat = mlcSeatOf(topology, cpuOf(&placement->places[0]),
                                      atomic_load(&placement->node), thread);
  cpu_set_t allowed, one;
  if (!now || (now->cache == seat->cache && now->node == seat->node) ||
      sched_getaffinity(0, sizeof allowed, &allowed) || !CPU_ISSET(seat->cpu, &allowed))
    return;
  CPU_ZERO(&one);
  CPU_SET(seat->cpu, &one);
  visit(&one, &allowed);
}

static void moveAway(const Place *places, int32_t threads) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) || CPU_COUNT(&allowed) < threads)
    return;
  cpu_set_t unused = allowed;
  for (int32_t other = 0; other < threads; ++other)
    CPU_CLR(cpuOf(&places[other]), &unused);
  visit(&unused, &allowed);
}

// The others read the places all the time, so one is written only when it changes.
static int32_t note(Place *place) {
  int32_t cpu = sched_getcpu();
  if (cpuOf(place) != cpu)
    atomic_store_explicit(place, cpu + 1, memory_order_relaxed);
  return cpu;
}

void mlcKeepApart(MlcPlacement *placement, int32_t threads, int32_t thread) {
  Place *places = placement->places;
  int32_t cpu = note(&places[thread]);
  for (int32_t other = 0; other < thread; ++other) {
    if (cpuOf(&places[other]) != cpu)
      continue;
    moveAway(places, threads);
    note(&places[thread]);
    return;
  }
}
