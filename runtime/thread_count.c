#include "runtime/thread_count.h"

#include "runtime/cgroup.h"
#include "runtime/places.h"
#include "runtime/team.h"
#include "runtime/topology.h"

int32_t mlcDefaultThreadCount(void) {
  MlcCpus allowed;
  if (sched_getaffinity(0, sizeof allowed, allowed.sets))
    return 1;
  mlcAddOpenMpPlaces(&allowed);
  MlcTopology topology = mlcReadTopology(MLC_CPU_FOLDER, &allowed);
  int32_t threads = topology.coreCount > 0 ? topology.coreCount : 1;
  mlcFreeTopology(&topology);
  int32_t quota = mlcCgroupCpuLimit("/proc/self/cgroup", "/sys/fs/cgroup");
  threads = quota < threads ? quota : threads;
  return threads < MLC_MAX_THREADS ? threads : MLC_MAX_THREADS;
}
