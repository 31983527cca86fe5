// Keeps a crew's threads on different CPUs.
//
// Linux often wakes a thread on the CPU of its waker, above all in a virtual machine, and may leave
// the two there for longer than a call takes. Binding threads would prevent that, but would also
// stop them from avoiding other programs.
#ifndef MLC_RUNTIME_PLACEMENT_H
#define MLC_RUNTIME_PLACEMENT_H

#include <stdint.h>

// 1 + the CPU that a thread was last seen on.
typedef _Atomic int32_t MlcPlace;

// Notes where the calling thread is. If a thread with a lower number is there too, it moves to a
// CPU that none of the others is on. Its affinity ends as it was.
void mlcKeepApart(MlcPlace *places, int32_t threads, int32_t thread);

#endif // MLC_RUNTIME_PLACEMENT_H
