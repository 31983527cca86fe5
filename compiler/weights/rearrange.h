// The loops that move a dense weight into panels, on all threads.
#ifndef MLC_COMPILER_WEIGHTS_REARRANGE_H
#define MLC_COMPILER_WEIGHTS_REARRANGE_H

#include "compiler/weights/weight.h"

#include "llvm/ADT/STLFunctionalExtras.h"

namespace mlc {

// The element at (batch, depth, column) lies at the sum of the three offsets, which count elements.
struct WeightView {
  static WeightView of(const Weight &weight);

  const char *data;
  int64_t elementBytes;
  std::vector<int64_t> batch, depth, columns;
  std::function<void()> release;
};

// Runs tasks on all threads, and lets go of their source now and then, so that a large weight is
// never resident beside all of its packed twin.
void shareOutInWaves(int64_t tasks, int64_t sourceBytes, const std::function<void()> &release,
                     llvm::function_ref<void(size_t)> run);

// With the last panel filled up.
int64_t countPanelElements(const Weight &weight, int64_t panel);

// In the layout of panels.cc. The depth is a multiple of `terms`.
void copyToPanels(const WeightView &weight, int64_t panel, int64_t terms, char *out);
// In the layout of winograd.cc.
void transformFilters(const WeightView &weight, int64_t panel, int64_t m, char *out);

} // namespace mlc

#endif // MLC_COMPILER_WEIGHTS_REARRANGE_H
