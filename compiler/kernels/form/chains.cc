#include "compiler/kernels/form/chains.h"

#include "compiler/kernels/form/bands.h"
#include "compiler/support/invariant.h"

#include <set>

using namespace mlir;

namespace mlc {

// Winograd's input transform pads with zeros by itself.
static bool isWinogradPad(tensor::PadOp pad, const Link &convolution) {
  if (!pad || !pad->hasOneUse() || !matchPattern(pad.getConstantPaddingValue(), m_AnyZeroFloat()) ||
      *pad->user_begin() != convolution.reduction)
    return false;
  Value source = pad.getSource();
  llvm::SmallBitVector padded = pad.getPaddedDims();
  return !padded.reset(padded.size() - 3).reset(padded.size() - 2).any() &&
         !matchPattern(source, m_Constant()) && !source.getDefiningOp<linalg::FillOp>() &&
         !source.getDefiningOp<tensor::EmptyOp>();
}

// Why a producer is better off in a kernel of its own, or null.
static const char *findObjection(const Cluster &cluster, const Link &producer,
                                 const Machine &machine) {
  // More links than a transformer's attention has only lengthen the compilation.
  constexpr size_t maxLinks = 24;
  ArrayRef<Link> links = cluster.links;
  const Link &root = links[0];
  if (root.isWinograd() && links.size() == 1 && isWinogradPad(producer.pad, root))
    return nullptr;
  if (root.isWinograd() || producer.isWinograd())
    return "a Winograd convolution shares its kernel only with its padding and its epilogue";
  if (root.pad)
    return "its user is a pad that ends a kernel";
  if (links.size() >= maxLinks)
    return "its users' kernel has as many links as one may have";
  if (isFactorCopy(producer) || (links.size() == 1 && findGateAxis(producer.result())))
    return nullptr;

  // A product with a weight splits more finely and prefetches better alone, so it joins others
  // only to keep a large tensor out of memory.
  int64_t bytes = nominalBytes(producer.result()), large = machine.l2 / 4;
  const char *isSmall =
      "a product with a weight is faster alone, unless a large result passes between the two";
  if (hasWeight(producer) && bytes < large)
    return isSmall;
  if ((hasWeight(producer) && cluster.has(isBatchedProduct)) ||
      (isBatchedProduct(producer) && cluster.has(hasWeight)))
    return "a product with a weight shares no kernel with a batched one, such as attention's";
  if (hasWeight(producer) && llvm::count_if(links, hasWeight) > 1)
    return "its users' kernel has two weights already";
  if (hasWeight(root) && links.size() == 1)
    return bytes >= std::max(2 * weightBytes(root), large) ? nullptr : isSmall;

  // A chain begins at a factor's copy, or at a product that is not its root.
  auto beginsChain = [&](Operation *user) {
    return llvm::any_of(links.drop_front(), [&](const Link &link) {
      return isFactorCopy(link) ? link.last() == user : link.reduction == user && hasWeight(link);
    });
  };
  if (!isCopy(producer) && llvm::any_of(producer.result().getUsers(), beginsChain))
    return "its user is a product that begins a kernel";
  return nullptr;
}

// Adds the producer to the cluster, or says why not.
static const char *tryToAdd(Cluster &cluster, const Link &producer, const Machine &machine) {
  if (const char *objection = findObjection(cluster, producer, machine))
    return objection;
  if (!llvm::all_of(producer.result().getUsers(),
                    [&](Operation *user) { return cluster.contains(user); }))
    return "its result is needed outside its user's kernel too";
  std::optional<Cluster> grown = cluster.with(producer);
  if (!grown)
    return "its users cannot be given its result a band at a time";
  if (!cluster.links[0].isWinograd() && !chooseBand(*grown, machine))
    return "each band would read too many weights, or there would be too few for the threads";
  cluster = std::move(*grown);
  return nullptr;
}

SmallVector<Chain> formChains(ArrayRef<Link> links, const Machine &machine,
                              const Explainer &explainer) {
  DenseMap<Operation *, size_t> free;
  for (auto [number, link] : llvm::enumerate(links))
    free[link.last()] = number;
  SmallVector<const char *> refusals(links.size());

  SmallVector<Chain> chains;
  for (const Link &root : llvm::reverse(links)) {
    if (!free.erase(root.last()))
      continue;
    Cluster cluster(root);
    // Latest first, so that each producer is tried once all its users have been.
    std::set<size_t, std::greater<>> producers;
    auto noteProducers = [&](const Link &link) {
      for (Operation *op : link.operations())
        for (Value operand : op->getOperands())
          if (auto found = free.find(operand.getDefiningOp()); found != free.end())
            producers.insert(found->second);
    };
    noteProducers(root);
    while (!producers.empty()) {
      size_t number = producers.extract(producers.begin()).value();
      refusals[number] = tryToAdd(cluster, links[number], machine);
      if (refusals[number])
        continue;
      free.erase(links[number].last());
      noteProducers(links[number]);
    }
    if (!root.isWinograd() && (cluster.links.size() > 1 || root.pad))
      expect(chooseBand(cluster, machine), "a chain grows only while it has a band")
          .attach(root.last());
    chains.emplace_back(cluster.links.rbegin(), cluster.links.rend());
  }
  for (auto [link, refusal] : llvm::zip_equal(links, refusals))
    if (refusal)
      explainer.explain(Remark::Topic::Unfused, link.loc(), refusal);
  std::reverse(chains.begin(), chains.end());
  return chains;
}

} // namespace mlc
