// A single row's product has a tile for each panel, which may be too few for a wide machine. It
// then becomes a product for each part of its depth, and their sum.
#include "compiler/constants/constants.h"
#include "compiler/plan/planner.h"
#include "compiler/plan/tile_shape.h"
#include "compiler/simplify/layer.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace mlc {
namespace {

bool isRowByMatrix(const Layer &layer, bool isDecoder) {
  Loops depth = layer.depth(), columns = layer.columns();
  if (depth.size() != 1 || meetsSparseTensor(layer))
    return false;
  std::optional<unsigned> axis =
      layer.left.map().getResultPosition(getAffineDimExpr(depth[0], layer.op.getContext()));
  return axis && ShapedType::isStatic(layer.op.getShape(layer.left.operand)[*axis]) &&
         layer.sumType().isF32() && columns.size() == 1 &&
         layer.left.map().isProjectedPermutation() && layer.right.map().getNumResults() == 2 &&
         getLoops(layer.resultMap()).back() == columns[0] &&
         describeRows(layer, isDecoder).areAtMost(1);
}

int64_t countParts(int64_t depth, int64_t columns, const Machine &machine) {
  // A piece that reads less would save less than the sum's own kernel costs.
  constexpr int64_t leastPieceBytes = 24 << 10;
  int64_t panel = int64_t{singleRowVectors} * machine.lanes;
  int64_t parts = std::min(machine.cores / llvm::divideCeilSigned(columns, panel),
                           depth * panel * floatBytes / leastPieceBytes);
  while (parts > 1 && depth % (parts * machine.lanes) != 0)
    --parts;
  return parts;
}

// The loop of the depth becomes that of the parts, and a new last loop runs within a part.
void split(const Layer &layer, int64_t parts, Sizes &sizes) {
  linalg::GenericOp op = layer.op;
  OpBuilder b(op);
  Location loc = op.getLoc();
  Shape loops = getLoopSizes(op, sizes), shape = sizes.shapeOf(op.getResult(0));
  unsigned depth = layer.depth().front(), count = op.getNumLoops() + 1;
  int64_t length = layer.count(depth) / parts;
  loops[depth] = {parts};
  loops.push_back({length});

  auto splitAxis = [&](const Factor &factor) {
    Loops indices = getLoops(factor.map());
    int64_t axis = llvm::find(indices, depth) - indices.begin();
    indices.insert(indices.begin() + axis + 1, count - 1);
    Shape expanded = llvm::map_to_vector(indices, [&](unsigned loop) { return loops[loop]; });
    auto type = RankedTensorType::get(llvm::map_to_vector(expanded, std::mem_fn(&Size::extent)),
                                      factor.element());
    AffineMap map = AffineMap::getMultiDimMapWithTargets(count, indices, b.getContext());
    if (isStoredConstant(factor.tensor()))
      return Input{createConstant(b, loc, type, getStoredBytes(factor.tensor())), map};
    SmallVector<ReassociationIndices> groups;
    for (int64_t next = 0; next < type.getRank(); ++next)
      (next == axis + 1 ? groups.back() : groups.emplace_back()).push_back(next);
    return Input{tensor::ExpandShapeOp::create(b, loc, type, factor.tensor(), groups,
                                               sizes.build(b, loc, expanded)),
                 map};
  };
  std::array factors = {splitAxis(layer.left), splitAxis(layer.right)};

  // The parts lie just before the columns.
  Loops result = getLoops(layer.resultMap());
  unsigned partAxis = result.size() - 1;
  result.insert(result.begin() + partAxis, depth);
  shape.insert(shape.begin() + partAxis, {parts});
  Value partial = createReduction(
      b, loc, sizes, loops, AffineMap::getMultiDimMapWithTargets(count, result, b.getContext()),
      b.getF32Type(), factors, [&](OpBuilder &body, ValueRange x) {
        return arith::AddFOp::create(body, loc, x[2], arith::MulFOp::create(body, loc, x[0], x[1]));
      });
  AffineMap all = b.getMultiDimIdentityMap(shape.size());
  op.getResult(0).replaceAllUsesWith(createReduction(
      b, loc, sizes, shape, all.dropResult(partAxis), b.getF32Type(), Input{partial, all},
      [&](OpBuilder &body, ValueRange x) { return arith::AddFOp::create(body, loc, x[1], x[0]); }));
}

} // namespace

void splitDepths(func::FuncOp function, const Machine &machine) {
  Sizes sizes(function);
  bool isDecoder = hasGrowingState(function);
  for (linalg::GenericOp op : collectGenerics(function)) {
    std::optional<Layer> layer = Layer::match(op, isStoredConstant);
    if (!layer || !isRowByMatrix(*layer, isDecoder))
      continue;
    int64_t parts =
        countParts(layer->count(layer->depth()), layer->count(layer->columns()), machine);
    if (parts > 1)
      split(*layer, parts, sizes);
  }
  eraseDeadOps(function);
}

} // namespace mlc
