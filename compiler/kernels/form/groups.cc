#include "compiler/kernels/form/groups.h"

#include "compiler/kernels/form/bands.h"

#include <set>

using namespace mlir;

namespace mlc {

static bool isWinograd(const Stage &stage) {
  std::optional<Packing> packing = Packing::of(stage.reduction);
  return packing && packing->winograd;
}

// Winograd's input transform pads with zeros by itself.
static bool isWinogradPad(tensor::PadOp pad, const Stage &convolution) {
  if (!pad || !pad->hasOneUse() || !matchPattern(pad.getConstantPaddingValue(), m_AnyZeroFloat()) ||
      *pad->user_begin() != convolution.reduction)
    return false;
  Value source = pad.getSource();
  llvm::SmallBitVector padded = pad.getPaddedDims();
  return !padded.reset(padded.size() - 3).reset(padded.size() - 2).any() &&
         !matchPattern(source, m_Constant()) && !source.getDefiningOp<linalg::FillOp>() &&
         !source.getDefiningOp<tensor::EmptyOp>();
}

static bool pays(const Cluster &cluster, const Stage &producer, const Machine &machine) {
  // More stages than a transformer's attention has only lengthen the compilation.
  constexpr size_t maxStages = 24;
  ArrayRef<Stage> stages = cluster.stages;
  const Stage &root = stages[0];
  if (isWinograd(root))
    return stages.size() == 1 && isWinogradPad(producer.pad, root);
  if (isWinograd(producer) || root.pad || stages.size() >= maxStages)
    return false;
  if (isStaged(producer) || (stages.size() == 1 && findGateAxis(producer.result())))
    return true;

  // A product with a weight splits more finely and prefetches better alone, so it joins others
  // only to keep a large tensor out of memory.
  int64_t bytes = nominalBytes(producer.result()), large = machine.l2 / 4;
  if (hasWeight(producer) &&
      (bytes < large || cluster.has(isBatchedProduct) || llvm::count_if(stages, hasWeight) > 1))
    return false;
  if (cluster.has(hasWeight) && isBatchedProduct(producer))
    return false;
  if (hasWeight(root) && stages.size() == 1)
    return bytes >= std::max(2 * weightBytes(root), large);

  // A group begins at a staged copy, or at a product that is not its root.
  auto beginsGroup = [&](Operation *user) {
    return llvm::any_of(stages.drop_front(), [&](const Stage &stage) {
      return isStaged(stage) ? stage.last() == user : stage.reduction == user && hasWeight(stage);
    });
  };
  return isCopy(producer) || llvm::none_of(producer.result().getUsers(), beginsGroup);
}

SmallVector<Group> formGroups(ArrayRef<Stage> stages, const Machine &machine) {
  DenseMap<Operation *, size_t> free;
  for (auto [number, stage] : llvm::enumerate(stages))
    free[stage.last()] = number;

  SmallVector<Group> groups;
  for (const Stage &root : llvm::reverse(stages)) {
    if (!free.erase(root.last()))
      continue;
    Cluster group(root);
    // Latest first, so that each producer is tried once all its users have been.
    std::set<size_t, std::greater<>> producers;
    auto noteProducers = [&](const Stage &stage) {
      for (Operation *op :
           {stage.last(), stage.generics().empty() ? stage.last() : stage.generics()[0]})
        for (Value operand : op->getOperands())
          if (auto found = free.find(operand.getDefiningOp()); found != free.end())
            producers.insert(found->second);
    };
    noteProducers(root);
    while (!producers.empty()) {
      const Stage &producer = stages[producers.extract(producers.begin()).value()];
      std::optional<Cluster> grown =
          pays(group, producer, machine) ? group.with(producer) : std::nullopt;
      if (grown && (isWinograd(root) || chooseBand(*grown, machine))) {
        group = std::move(*grown);
        free.erase(producer.last());
        noteProducers(producer);
      }
    }
    if (!isWinograd(root) && (group.stages.size() > 1 || root.pad))
      chooseBand(group, machine).value_or(Band()).attach(root.last());
    groups.emplace_back(group.stages.rbegin(), group.stages.rend());
  }
  std::reverse(groups.begin(), groups.end());
  return groups;
}

} // namespace mlc
