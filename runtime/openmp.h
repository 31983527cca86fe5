// Where workers come from: OpenMP, at arm's length from the host.
//
// An OpenMP runtime binds the thread that opens a parallel region, and keeps state in it that does
// not survive a fork. So each region is opened by a thread of mlc's own, and stays open. Where
// OpenMP cannot give the others, there are more such threads.
//
// The runtime is GNU's libgomp. LLVM's libomp aborts a process that has another copy of it,
// whichever starts first, unless the environment says otherwise.
#ifndef MLC_RUNTIME_OPENMP_H
#define MLC_RUNTIME_OPENMP_H

#include <stdint.h>

// Has `count` new threads call `work`, which must not return. They may run on all of the process's
// CPUs, in IEEE's default floating-point mode. Returns how many the system allowed.
int32_t mlcStartWorkers(int32_t count, void (*work)(void *), void *argument);

#endif // MLC_RUNTIME_OPENMP_H
