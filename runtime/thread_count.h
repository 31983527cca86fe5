#ifndef MLC_RUNTIME_THREAD_COUNT_H
#define MLC_RUNTIME_THREAD_COUNT_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// As many as the affinity mask and the cgroup's quota allow.
int32_t mlcDefaultThreadCount(void);

#ifdef __cplusplus
}
#endif

#endif // MLC_RUNTIME_THREAD_COUNT_H
