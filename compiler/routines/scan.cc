// Threads share a scan's lines. Lines that lie side by side run in the lanes of a vector.
#include "compiler/routines/kernels.h"
#include "routines/routines.h"

using namespace mlir;

namespace mlc {
namespace {

class ScanKernel : public RoutineKernel {
public:
  explicit ScanKernel(RoutineOperands &operands)
      : RoutineKernel(operands), op(cast<routine::ScanOp>(operands.routine)),
        axis(op.getAxis().getZExtValue()), sizes(operands.output.sizes), across(sizes.size() - 1) {
    while (across > axis && sizes[across].is(1))
      --across;
    // Two vectors at once hide some of the body's latency.
    lanes = across > axis ? 2 * b.machine.lanes : 1;
    bundles = with(with(sizes, across, ceilDiv(sizes[across], lanes)), axis, 1);
  }

  Work measure() override {
    constexpr int64_t cyclesPerStep = 4;
    return describeWork(product(bundles) * sizes[axis] * cyclesPerStep, product(bundles));
  }

  std::string emit(const Piece &piece) override {
    b.loop(share(product(bundles), piece.number, piece.count), [&](const Index &bundle) {
      Coordinates first = delinearize(bundle, bundles);
      if (lanes == 1)
        return scan({first, axis});
      first[across] = first[across] * lanes;
      Index rest = sizes[across] % lanes;
      b.when(
          rest.is(0) ? b.constant(b.getBoolAttr(true))
                     : b.less(first[across] + rest, sizes[across]),
          [&] { scan({first, across, Lanes::all(lanes)}); },
          [&] { scan({first, across, {lanes, rest}}); });
    });
    return "scan";
  }

private:
  void scan(Run run) {
    Values initial = llvm::map_to_vector(
        getInitialState(op), [&](Value start) { return b.splat(operands.scalar(start), lanes); });
    ValueRange tensors = op.getInputs().drop_front(initial.size());
    b.loop({0, sizes[axis]}, initial, [&](const Index &i, ValueRange state) {
      run.first[axis] = op.getReverse() ? sizes[axis] - 1 - i : i;
      Values next = operands.apply(state, operands.readEach(tensors, run), run.lanes);
      operands.write(next.pop_back_val(), run);
      return llvm::map_to_vector(next, [&](Value value) { return b.splat(value, lanes); });
    });
  }

  routine::ScanOp op;
  size_t axis;
  Coordinates sizes;
  // The axis along the lanes.
  size_t across;
  int lanes = 1;
  // How many vectors of lines there are along each axis.
  Coordinates bundles;
};

} // namespace

std::unique_ptr<RoutineKernel> createScanKernel(RoutineOperands &operands) {
  return std::make_unique<ScanKernel>(operands);
}

} // namespace mlc
