// Independent kernels as one job, in which each has pieces of its own.
//
// Short kernels then pay for one start, and the threads that one would have left idle work on
// another.
#ifndef MLC_RUNTIME_SIDE_BY_SIDE_H
#define MLC_RUNTIME_SIDE_BY_SIDE_H

#include "runtime/abi.h"

#include <stdbool.h>

typedef struct {
  const MlcLaunch *launches;
  int64_t count;
  MlcLaunch joined;
} MlcLaunches;

// Makes `joined` one launch of them all, which points to `all` and goes by the first one's index.
// False if they are faster in turn on so many threads.
bool mlcJoinLaunches(MlcLaunches *all, int32_t threads);

#endif // MLC_RUNTIME_SIDE_BY_SIDE_H
