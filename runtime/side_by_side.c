#include "runtime/side_by_side.h"

// In the units of `maxPieces`. With more for each thread, sharing the threads unevenly costs more
// than starting them again.
enum { MOST_WORK_EACH = 8 };

// Each launch gets a run of the pieces that goes by its work, or shares one with the next launch.
static MlcErrorSite runJoined(const void *arguments, int64_t piece, int64_t pieces, void *scratch) {
  const MlcLaunches *all = arguments;
  int64_t total = all->joined.maxPieces, before = 0;
  MlcErrorSite error = 0;
  for (int64_t i = 0; i < all->count && !error; ++i) {
    const MlcLaunch *launch = &all->launches[i];
    int64_t first = pieces * before / total;
    before += launch->maxPieces;
    int64_t own = pieces * before / total - first;
    own = own > 0 ? own : 1;
    if (piece >= first && piece < first + own)
      error = launch->kernel(launch->arguments, piece - first, own, scratch);
  }
  return error;
}

bool mlcJoinLaunches(MlcLaunches *all, int32_t threads) {
  MlcLaunch *joined = &all->joined;
  int64_t most = (int64_t)threads * MOST_WORK_EACH;
  *joined = (MlcLaunch){runJoined, all, .kernelIndex = all->launches[0].kernelIndex};
  for (int64_t i = 0; i < all->count; ++i) {
    const MlcLaunch *launch = &all->launches[i];
    if (launch->maxPieces < 1 || launch->maxPieces > most || launch->scratchBytes < 0)
      return false;
    joined->maxPieces += launch->maxPieces;
    joined->flops += launch->flops;
    joined->bytes += launch->bytes;
    if (launch->scratchBytes > joined->scratchBytes)
      joined->scratchBytes = launch->scratchBytes;
  }
  // Kernels of one piece each are not worth waking anyone.
  return joined->maxPieces > all->count && joined->maxPieces <= most;
}
