#ifndef MLC_RUNTIME_THREAD_COUNT_H
#define MLC_RUNTIME_THREAD_COUNT_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// One for each physical core in the affinity mask, as far as the cgroup's quota allows.
int32_t mlcDefaultThreadCount(void);

#ifdef __cplusplus
}
#endif

#endif // MLC_RUNTIME_THREAD_COUNT_H
