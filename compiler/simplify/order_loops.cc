#include "compiler/simplify/generics.h"
#include "compiler/simplify/steps.h"

using namespace mlir;
using linalg::GenericOp;

namespace mlc {
namespace {

// Lists the inputs in the order in which the body first reads them.
void orderInputs(GenericOp op) {
  SetVector<unsigned> order;
  op.getBody()->walk([&](Operation *inner) {
    for (Value operand : inner->getOperands())
      if (OpOperand *input = getOperandOf(op, operand); input && op.isDpsInput(input))
        order.insert(input->getOperandNumber());
  });
  unsigned count = op.getNumDpsInputs();
  order.insert_range(llvm::seq(count));
  if (llvm::is_sorted(order))
    return;
  SmallVector<AffineMap> maps = op.getIndexingMapsArray(), newMaps = maps;
  SmallVector<Value> inputs;
  Block *body = op.getBody();
  for (auto [position, old] : llvm::enumerate(order)) {
    inputs.push_back(op->getOperand(old));
    newMaps[position] = maps[old];
    BlockArgument element = body->getArgument(old);
    element.replaceAllUsesWith(
        body->insertArgument(count + position, element.getType(), op.getLoc()));
  }
  body->eraseArguments(0, count);
  op.getInputsMutable().assign(inputs);
  setIndexingMaps(op, newMaps);
}

} // namespace

void orderLoops(func::FuncOp function) {
  for (GenericOp op : collectGenerics(function)) {
    orderInputs(op);
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    SmallVector<utils::IteratorType> iterators = op.getIteratorTypesArray();
    SetVector<unsigned> order;
    for (AffineExpr expr : maps.back().getResults())
      if (auto loop = dyn_cast<AffineDimExpr>(expr);
          loop && iterators[loop.getPosition()] == utils::IteratorType::parallel)
        order.insert(loop.getPosition());
    // Only a sum, a maximum or the like may visit its elements in another order.
    Operation *combiner = getCombiner(op);
    if (combiner && combiner->hasTrait<OpTrait::IsCommutative>())
      for (AffineExpr expr : maps.front().getResults())
        expr.walk([&](AffineExpr part) {
          if (auto loop = dyn_cast<AffineDimExpr>(part))
            order.insert(loop.getPosition());
        });
    order.insert_range(llvm::seq(op.getNumLoops()));
    if (order.empty())
      continue;
    AffineMap oldLoops =
        inversePermutation(AffineMap::getPermutationMap(order.getArrayRef(), op.getContext()));
    if (oldLoops.isIdentity())
      continue;
    for (AffineMap &map : maps)
      map = map.compose(oldLoops);
    setIndexingMaps(op, maps);
    replaceLoops(op, oldLoops,
                 llvm::map_to_vector(order, [&](unsigned loop) { return iterators[loop]; }));
  }
}

} // namespace mlc
