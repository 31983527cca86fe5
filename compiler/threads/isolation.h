// Runs LLVM inside a host program without the two noticing each other.
//
// Isolated work has a thread of its own, so it does not depend on its caller's stack, signal mask,
// locale or floating-point mode. Forks wait for its next checkpoint.
//
// LLVM cannot recover from being refused memory, so there are three defences:
// 1. Each checkpoint stops the work unless there is memory to spare.
// 2. A large allocation that fails throws std::bad_alloc. Those are buffers, and are not made
//    in the middle of a change to the IR.
// 3. Otherwise the thread sleeps for ever, since unwinding would leave LLVM's locks held and its
//    structures half changed. The caller goes on, and the work's memory is lost.
#ifndef MLC_COMPILER_THREADS_ISOLATION_H
#define MLC_COMPILER_THREADS_ISOLATION_H

#include "compiler/threads/thread.h"
#include "runtime/mlc.h"

#include "llvm/ADT/STLFunctionalExtras.h"

namespace mlc {

// Returns the status of `work`, with its message as the caller's own, or MLC_OUT_OF_MEMORY. `work`
// must own what it uses, as it may outlive the call. If the system allows no thread, it runs on the
// caller's.
MlcStatus runIsolated(std::function<MlcStatus()> work);

// Has the caller of runIsolated run `task`, while no lock is held that other work needs. Only the
// work's own thread may call it. Outside isolation it just runs `task`.
void checkpoint(llvm::function_ref<void()> task);

// Whether a thread sleeps for ever, perhaps with a lock.
bool hasAbandonedWork();

// Whether small allocations can be expected to succeed for a while yet.
bool hasMemoryToSpare();

// A thread that is isolated if this one is. Null if there can be none.
std::unique_ptr<Thread> startPartner(std::function<void()> body);
// The same for one that only saves time, and so is not started while memory is short.
std::unique_ptr<Thread> startHelper(std::function<void()> body);

// Runs a part of the work that others run beside, so that no exception may leave it.
void runShared(llvm::function_ref<void()> part);

} // namespace mlc

#endif // MLC_COMPILER_THREADS_ISOLATION_H
