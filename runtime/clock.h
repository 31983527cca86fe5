#ifndef MLC_RUNTIME_CLOCK_H
#define MLC_RUNTIME_CLOCK_H

#include <stdint.h>
#include <time.h>

static inline int64_t mlcNanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

#endif // MLC_RUNTIME_CLOCK_H
