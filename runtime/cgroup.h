// The CPU quota of a container.
#ifndef MLC_RUNTIME_CGROUP_H
#define MLC_RUNTIME_CGROUP_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// The tightest quota on a process's cgroups and their ancestors, in CPUs rounded up, or INT32_MAX.
// `membership` is the path of its /proc/PID/cgroup, and `root` is where cgroups are mounted.
int32_t mlcCgroupCpuLimit(const char *membership, const char *root);

#ifdef __cplusplus
}
#endif

#endif // MLC_RUNTIME_CGROUP_H
