// The physical cores behind some CPUs, and which of them share a last-level cache or a NUMA node.
// It reads three facts of each from sysfs, since hwloc alone is twice the size of this runtime.
#ifndef MLC_RUNTIME_TOPOLOGY_H
#define MLC_RUNTIME_TOPOLOGY_H

#include "runtime/thread.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-*): this is C.

#define MLC_CPU_FOLDER "/sys/devices/system/cpu"

// A core and a cache are known by their first CPUs, which need not be among those that were read.
typedef struct {
  int32_t node, cache, core, cpu;
} MlcLocation;

// Both lists are in the order of their fields, and the second has one CPU of each core.
typedef struct {
  MlcLocation *cpus, *cores;
  int32_t cpuCount, coreCount;
} MlcTopology;

// A CPU that `folder` does not describe is a core of its own, on node 0 and behind cache 0. The
// lists are empty if there is no memory.
MlcTopology mlcReadTopology(const char *folder, const MlcCpus *cpus);
void mlcFreeTopology(MlcTopology *topology);

// Null if it is not among them.
const MlcLocation *mlcLocateCpu(const MlcTopology *topology, int32_t cpu);

// The core of each thread of a call, whose leader stays on `leaderCpu`, and whose weights are on
// `node`, or -1 if that is unknown. Workers fill a cache on that node, the leader's if it can be,
// then the node, and then the others. Neighbouring threads get neighbouring cores.
const MlcLocation *mlcSeatOf(const MlcTopology *topology, int32_t leaderCpu, int32_t node,
                             int32_t thread);

// NOLINTEND(modernize-*)

#ifdef __cplusplus
}
#endif

#endif // MLC_RUNTIME_TOPOLOGY_H
