#include "runtime/cpu.h"

#include "runtime/cgroup.h"
#include "runtime/error.h"
#include "runtime/host.h"
#include "runtime/team.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>

static bool lists(const char *list, const char *name) {
  size_t length = strlen(name);
  for (const char *at = list; (at = strstr(at, name)); at += length)
    if ((at == list || at[-1] == ',') && (at[length] == ',' || at[length] == '\0'))
      return true;
  return false;
}

MlcStatus mlcCheckCpu(const char *features) {
  if (!features)
    return MLC_OK;
  __builtin_cpu_init();
#define FEATURE(name)                                                                              \
  {                                                                                                \
    name, __builtin_cpu_supports(name)                                                             \
  }
  const struct {
    const char *name;
    bool present;
  } known[] = {FEATURE("sse3"),         FEATURE("ssse3"),
               FEATURE("sse4.1"),       FEATURE("sse4.2"),
               FEATURE("sse4a"),        FEATURE("popcnt"),
               FEATURE("cx16"),         FEATURE("sahf"),
               FEATURE("movbe"),        FEATURE("lzcnt"),
               FEATURE("bmi"),          FEATURE("bmi2"),
               FEATURE("adx"),          FEATURE("tbm"),
               FEATURE("prfchw"),       FEATURE("pclmul"),
               FEATURE("gfni"),         FEATURE("vpclmulqdq"),
               FEATURE("avx"),          FEATURE("avx2"),
               FEATURE("f16c"),         FEATURE("fma"),
               FEATURE("fma4"),         FEATURE("xop"),
               FEATURE("avxvnni"),      FEATURE("avxvnniint8"),
               FEATURE("avxvnniint16"), FEATURE("avxifma"),
               FEATURE("avxneconvert"), FEATURE("avx512f"),
               FEATURE("avx512vl"),     FEATURE("avx512bw"),
               FEATURE("avx512dq"),     FEATURE("avx512cd"),
               FEATURE("avx512ifma"),   FEATURE("avx512vbmi"),
               FEATURE("avx512vbmi2"),  FEATURE("avx512vnni"),
               FEATURE("avx512bitalg"), FEATURE("avx512vpopcntdq"),
               FEATURE("avx512bf16"),   FEATURE("avx512fp16"),
               FEATURE("avx10.1"),      FEATURE("avx10.2"),
               FEATURE("amx-tile"),     FEATURE("amx-int8"),
               FEATURE("amx-bf16"),     {"egpr", __builtin_cpu_supports("apxf")}};
#undef FEATURE

  char missing[sizeof known / sizeof *known * 20];
  size_t used = 0;
  for (size_t i = 0; i < sizeof known / sizeof *known; ++i)
    if (!known[i].present && lists(features, known[i].name))
      used +=
          snprintf(missing + used, sizeof missing - used, "%s%s", used ? ", " : "", known[i].name);
  if (!used)
    return MLC_OK;
  return mlcFail(MLC_INVALID_MODEL,
                 "the model was compiled for instructions that this CPU lacks: %s", missing);
}

int32_t mlcDefaultThreadCount(void) {
  // Linux supports no more than 8192 CPUs.
  cpu_set_t allowed[8192 / CPU_SETSIZE];
  if (sched_getaffinity(0, sizeof allowed, allowed))
    return 1;
  int32_t threads = CPU_COUNT_S(sizeof allowed, allowed);
  int32_t quota = mlcCgroupCpuLimit("/proc/self/cgroup", "/sys/fs/cgroup");
  threads = quota < threads ? quota : threads;
  return threads < MLC_MAX_THREADS ? threads : MLC_MAX_THREADS;
}
