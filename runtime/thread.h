// Threads that a host program need not know about, and what they may use.
#ifndef MLC_RUNTIME_THREAD_H
#define MLC_RUNTIME_THREAD_H

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-*): this is C.

// The thread has 8 MB of stack, and takes no signal but those of its own faults. False if the
// system refuses it.
bool mlcStartThread(pthread_t *thread, void *(*run)(void *), void *argument);

// Whether the process's limits leave this much to write to, or just to reserve. For use before code
// that does not survive a refusal.
bool mlcHasMemory(int64_t bytes);
bool mlcHasAddressSpace(int64_t bytes);

// Linux supports no more than 8192 CPUs.
typedef struct {
  cpu_set_t sets[8192 / CPU_SETSIZE];
} MlcCpus;

// The CPUs of the main thread and of the calling one, so that pinning a thread does not take the
// others from the process. Returns how many they are, and at least 1.
int32_t mlcProcessCpus(MlcCpus *cpus);

// NOLINTEND(modernize-*)

#ifdef __cplusplus
}
#endif

#endif // MLC_RUNTIME_THREAD_H
