#ifndef MLC_COMPILER_THREADS_ALLOCATION_FAILURES_H
#define MLC_COMPILER_THREADS_ALLOCATION_FAILURES_H

namespace mlc {

// While any of these lives, `operator new` and LLVM's allocators call `handler` when they are
// refused memory, on whichever thread that is. If it returns, the host's own new-handler has its
// turn.
class AllocationFailures {
public:
  explicit AllocationFailures(void (*handler)());
  AllocationFailures(const AllocationFailures &) = delete;
  AllocationFailures &operator=(const AllocationFailures &) = delete;
  ~AllocationFailures();
};

} // namespace mlc

#endif // MLC_COMPILER_THREADS_ALLOCATION_FAILURES_H
