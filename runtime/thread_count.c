#include "runtime/thread_count.h"

#include "runtime/cgroup.h"
#include "runtime/places.h"
#include "runtime/team.h"

int32_t mlcDefaultThreadCount(void) {
  MlcCpus allowed;
  if (sched_getaffinity(0, sizeof allowed, allowed.sets))
    return 1;
  mlcAddOpenMpPlaces(&allowed);
  int32_t threads = CPU_COUNT_S(sizeof allowed, allowed.sets);
  int32_t quota = mlcCgroupCpuLimit("/proc/self/cgroup", "/sys/fs/cgroup");
  threads = quota < threads ? quota : threads;
  return threads < MLC_MAX_THREADS ? threads : MLC_MAX_THREADS;
}
