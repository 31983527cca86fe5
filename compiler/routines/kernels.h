// The kernel of each routine.
#ifndef MLC_COMPILER_ROUTINES_KERNELS_H
#define MLC_COMPILER_ROUTINES_KERNELS_H

#include "compiler/routines/operands.h"

namespace mlc {

class RoutineKernel {
public:
  explicit RoutineKernel(RoutineOperands &operands) : operands(operands), b(operands.b) {}
  virtual ~RoutineKernel() = default;

  virtual Work measure() = 0;
  // Returns a description, for the profile.
  virtual std::string emit(const Piece &piece) = 0;

protected:
  using Values = KernelBuilder::Values;

  // For work of about so many cycles, which at most `most` pieces can share.
  Work describeWork(const Index &cycles, const Index &most, const Index &scratchBytes = 0) const;

  RoutineOperands &operands;
  KernelBuilder &b;
};

std::unique_ptr<RoutineKernel> createSortKernel(RoutineOperands &operands);
std::unique_ptr<RoutineKernel> createScanKernel(RoutineOperands &operands);
std::unique_ptr<RoutineKernel> createScatterKernel(RoutineOperands &operands);
std::unique_ptr<RoutineKernel> createSuppressKernel(RoutineOperands &operands);
std::unique_ptr<RoutineKernel> createForestKernel(RoutineOperands &operands);

} // namespace mlc

#endif // MLC_COMPILER_ROUTINES_KERNELS_H
