// Shows a test program a machine of at least 64 CPUs. Linux ignores those that it does not have.
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved.
extern "C" int sched_getaffinity(pid_t thread, size_t bytes, cpu_set_t *cpus) {
  CPU_ZERO_S(bytes, cpus);
  if (syscall(SYS_sched_getaffinity, thread, bytes, cpus) < 0)
    return -1;
  for (int cpu = CPU_SETSIZE - 1; CPU_COUNT_S(bytes, cpus) < 64; --cpu)
    CPU_SET_S(cpu, bytes, cpus);
  return 0;
}
