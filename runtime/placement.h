// Keeps a crew's threads on different CPUs, near each other and near their weights.
//
// Linux often wakes a thread on the CPU of its waker, above all in a virtual machine, and may leave
// the two there for longer than a call takes. Binding threads would prevent that, but would also
// stop them from avoiding other programs. So a thread that is in the wrong place moves itself, and
// its affinity ends as it was.
#ifndef MLC_RUNTIME_PLACEMENT_H
#define MLC_RUNTIME_PLACEMENT_H

#include "runtime/crew.h"
#include "runtime/topology.h"

typedef struct {
  // By thread: 1 + the CPU that it was last seen on.
  _Atomic int32_t places[MLC_MAX_THREADS];
  // Empty unless the cores are behind several caches or on several nodes.
  MlcTopology topology;
  // The node of the leader's weights, or -1.
  _Atomic int32_t node;
  const void *weights;
  _Atomic bool isAlone;
} MlcPlacement;

// For one that is all zeros.
void mlcStartPlacement(MlcPlacement *placement);

// The leader's part. `weights` may be null. Crews that work at once would want the same seats, so
// only one that is alone takes any.
void mlcGatherNear(MlcPlacement *placement, const void *weights, bool isAlone);

// Moves a worker to its seat (topology.h) if it is behind another cache. It looks only now and
// then, so that the system has the last word on a busy machine: `*time` is when, and starts as 0.
void mlcTakeSeat(MlcPlacement *placement, int32_t thread, int64_t *time);

// Notes where the calling thread is. If a thread with a lower number is there too, it moves to a
// CPU that none of the others is on.
void mlcKeepApart(MlcPlacement *placement, int32_t threads, int32_t thread);

#endif // MLC_RUNTIME_PLACEMENT_H
