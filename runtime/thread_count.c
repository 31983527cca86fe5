#include "runtime/thread_count.h"

#include "runtime/cgroup.h"
#include "runtime/places.h"
#include "runtime/team.h"
#include "runtime/topology.h"

// Reading takes three files for each CPU, and a thread's mask seldom changes.
static int32_t countCores(const MlcCpus *cpus) {
  static _Thread_local MlcCpus counted;
  static _Thread_local int32_t cores;
  if (!cores || !CPU_EQUAL_S(sizeof counted, counted.sets, cpus->sets)) {
    MlcTopology topology = mlcReadTopology(MLC_CPU_FOLDER, cpus);
    counted = *cpus;
    cores = topology.coreCount;
    mlcFreeTopology(&topology);
  }
  return cores > 0 ? cores : 1;
}

int32_t mlcDefaultThreadCount(void) {
  MlcCpus allowed;
  if (sched_getaffinity(0, sizeof allowed, allowed.sets))
    return 1;
  mlcAddOpenMpPlaces(&allowed);
  int32_t threads = countCores(&allowed);
  int32_t quota = mlcCgroupCpuLimit("/proc/self/cgroup", "/sys/fs/cgroup");
  threads = quota < threads ? quota : threads;
  return threads < MLC_MAX_THREADS ? threads : MLC_MAX_THREADS;
}
