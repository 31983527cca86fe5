// The first part of a plan: the algorithm, the numbers and the dot instruction.
#include "compiler/constants/constants.h"
#include "compiler/plan/blocks.h"
#include "compiler/plan/crossed.h"
#include "compiler/plan/numbers.h"
#include "compiler/plan/planner.h"
#include "compiler/plan/pruned.h"
#include "compiler/plan/winograd.h"
#include "compiler/quantized/view.h"
#include "compiler/support/loop_sizes.h"
#include "compiler/support/steps.h"

#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/IR/Threading.h"

using namespace mlir;

namespace mlc {

namespace {

// Winograd's algorithm in f32 saves up to three quarters of the multiplications on a large map, and
// about half on a small one.
bool beatsWinograd(const NumberChoice &narrow, const ConvolutionSize &size) {
  constexpr int64_t largeMap = int64_t{28} * 28;
  return narrow.speedup() >= (size.pixels() >= largeMap ? 4 : 2);
}

class MethodChooser {
public:
  MethodChooser(func::FuncOp function, const Machine &machine, const CompileOptions &options)
      : machine(machine), options(options), isDecoder(hasGrowingState(function)) {}

  Plan choose(const Product &product) const {
    if (meetsSparseTensor(product))
      return {.algorithm = Algorithm::Sparse};
    std::optional<MatrixProduct> layer = product.withWeight(isWeight);
    if (!layer)
      return {};
    Rows rows = describeRows(*layer, isDecoder);
    if (std::optional<Plan> blocks = planBlocks(*layer, rows, isDecoder, machine, options))
      return *blocks;
    if (isQuantized(layer->right.tensor()))
      return {};
    NumberChoice narrow = chooseNumbers(*layer, rows, machine, options.precision);

    std::optional<Plan> pruned = planPruned(*layer, rows, narrow.speedup(), machine);
    // Looking for zeros brings in much of a mapped weight, which would stay beside its narrow twin.
    if (narrow.numbers != Numbers::AsWritten)
      releaseMappedPages(getStoredBytes(layer->right.tensor()));
    // Where a pruned product has too few rows it runs in f32, which narrow numbers would beat.
    if (pruned && (narrow.numbers == Numbers::AsWritten || pruned->breakEvenRows <= rows.least))
      return *pruned;

    // Winograd's epilogue cannot transpose.
    bool allowsWinograd = !options.strictMath && layer->storedMap() == layer->resultMap();
    if (std::optional<ConvolutionSize> size = matchWinograd(*layer, machine);
        size && allowsWinograd && !beatsWinograd(narrow, *size))
      if (int64_t m = chooseWinogradTile(machine, *size))
        return {.algorithm = Algorithm::Winograd, .rows = rows, .winogradTile = m};

    if (narrow.numbers == Numbers::AsWritten && !options.strictMath &&
        isWorthCrossing(*layer, rows, machine))
      return {.algorithm = Algorithm::Crossed, .rows = rows};
    return {.numbers = narrow.numbers, .dot = narrow.dot ? narrow.dot->name : "", .rows = rows};
  }

private:
  const Machine &machine;
  const CompileOptions &options;
  bool isDecoder;
};

} // namespace

bool meetsSparseTensor(const Product &product) {
  Value sums = product.op.getResult(0);
  auto user = sums.hasOneUse() ? dyn_cast<linalg::GenericOp>(*sums.user_begin()) : nullptr;
  return sparse_tensor::hasAnySparseOperandOrResult(product.op) ||
         (user && isElementwiseProduct(user) && sparse_tensor::hasAnySparseOperand(user));
}

bool hasGrowingState(func::FuncOp function) { return contains(function, isOneOf<GrowOp>); }

Rows describeRows(const MatrixProduct &layer, bool isDecoder) {
  SmallVector<int64_t> sizes = getStaticLoopSizes(layer.op);
  Loops all = layer.rows();
  auto known =
      llvm::filter_to_vector(all, [&](unsigned loop) { return ShapedType::isStatic(sizes[loop]); });
  RowSpread open = isDecoder ? RowSpread::MostlyLeast : RowSpread::AnyMultiple;
  return {.least = layer.count(known),
          .spread = known.size() == all.size() ? RowSpread::Exact : open};
}

void chooseMethods(func::FuncOp function, const Machine &machine, const CompileOptions &options) {
  std::vector<std::pair<Product, Plan>> plans;
  function.walk([&](linalg::GenericOp op) {
    if (std::optional<Product> product = Product::match(op))
      plans.emplace_back(*product, Plan());
  });
  // Some choices read all of a weight.
  MethodChooser chooser(function, machine, options);
  parallelForEach(function.getContext(), plans, [&](std::pair<Product, Plan> &entry) {
    entry.second = chooser.choose(entry.first);
  });
  for (const auto &[product, plan] : plans)
    plan.attach(product.op);
}

} // namespace mlc
