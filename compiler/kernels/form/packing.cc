#include "compiler/kernels/form/packing.h"

#include "compiler/constants/constants.h"
#include "compiler/kernels/pack/pack.h"
#include "compiler/kernels/plan/tile_shape.h"
#include "compiler/kernels/plan/winograd.h"
#include "compiler/support/loop_sizes.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlc {

int64_t countRows(linalg::GenericOp op, OpOperand *right) {
  SmallVector<int64_t> sizes = getStaticLoopSizes(op), rows;
  for (unsigned loop = 0; loop < op.getNumParallelLoops(); ++loop)
    if (!usesLoop(right, loop))
      rows.push_back(sizes[loop]);
  return nominalCount(rows);
}

// The casts on the two factors, or nulls for none, if the body is `sum += cast(a) * cast(b)`.
template <typename Mul, typename Add>
static std::optional<std::array<Operation *, 2>> matchMultiplyAdd(linalg::GenericOp op) {
  Block &body = *op.getBody();
  auto add = body.getTerminator()->getOperand(0).getDefiningOp<Add>();
  if (body.getNumArguments() != 3 || op.getNumDpsInputs() != 2 || !add ||
      !llvm::is_contained(add->getOperands(), body.getArgument(2)))
    return std::nullopt;
  auto mul = add->getOperand(add.getLhs() == body.getArgument(2)).template getDefiningOp<Mul>();
  if (!mul)
    return std::nullopt;
  std::array<Operation *, 2> casts = {};
  std::array<bool, 2> seen = {};
  size_t expected = 3;
  for (Value factor : mul->getOperands()) {
    Operation *cast = factor.getDefiningOp();
    if (cast && !isa<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>(cast))
      return std::nullopt;
    auto argument = dyn_cast<BlockArgument>(cast ? cast->getOperand(0) : factor);
    if (!argument || argument.getOwner() != &body || argument.getArgNumber() > 1)
      return std::nullopt;
    casts[argument.getArgNumber()] = cast;
    seen[argument.getArgNumber()] = true;
    expected += cast != nullptr;
  }
  if (!seen[0] || !seen[1] || body.getOperations().size() != expected)
    return std::nullopt;
  return casts;
}

// Whether each two steps of a sum of bytes fit in 16 bits, whatever the activations are.
static bool cannotSaturate(linalg::GenericOp op, unsigned weight) {
  OpOperand *operand = op.getDpsInputOperand(weight);
  ArrayRef<int64_t> shape = op.getShape(operand);
  std::optional<unsigned> axis = op.getMatchingIndexingMap(operand).getResultPosition(
      getAffineDimExpr(op.getNumLoops() - 1, op.getContext()));
  return axis && shape[*axis] % 2 == 0 &&
         hasSmallPairs(getConstantData(operand->get()).value_or(ConstantData()).bytes,
                       nominalCount(shape.drop_front(*axis + 1)));
}

// How many steps of the reduction one dot instruction can take.
static int64_t chooseGroup(linalg::GenericOp op, unsigned weight, const Machine &machine) {
  Type left = getElementTypeOrSelf(op.getInputs()[weight ? 0 : op.getNumDpsInputs() - 1]);
  Type right = getElementTypeOrSelf(op.getInputs()[weight]);
  Type sum = getElementTypeOrSelf(op->getResult(0));
  int64_t group = 1;
  if (machine.hasBf16Dot && sum.isF32() && left.isBF16() && right.isBF16() &&
      matchMultiplyAdd<arith::MulFOp, arith::AddFOp>(op))
    group = 2;
  if (auto casts = matchMultiplyAdd<arith::MulIOp, arith::AddIOp>(op);
      casts && sum.isInteger(32) && right.isInteger(8) && isa<arith::ExtSIOp>((*casts)[weight])) {
    if (left.isInteger(16) && isa<arith::ExtSIOp>((*casts)[1 - weight]))
      group = 2;
    if (left.isInteger(8) && isa<arith::ExtUIOp>((*casts)[1 - weight]) &&
        (machine.hasByteDot || (machine.hasBytePairs && cannotSaturate(op, weight))))
      group = 4;
  }
  return getStaticLoopSizes(op).back() % group == 0 ? group : 1;
}

// The size of `op` if it has the loops that emitWinograd takes.
static std::optional<ConvolutionSize> matchWinograd(linalg::GenericOp op, unsigned weight,
                                                    const Machine &machine) {
  auto casts = matchMultiplyAdd<arith::MulFOp, arith::AddFOp>(op);
  unsigned parallel = op.getNumParallelLoops();
  auto zero = op.getOutputs()[0].getDefiningOp<linalg::FillOp>();
  if (!casts || (*casts)[0] || (*casts)[1] || !getElementTypeOrSelf(op->getResult(0)).isF32() ||
      parallel < 3 || op.getNumReductionLoops() != 3 || !zero ||
      !matchPattern(zero.value(), m_AnyZeroFloat()))
    return std::nullopt;
  AffineMap result = op.getIndexingMapMatchingResult(op->getResult(0));
  if (result !=
      AffineMap::getMultiDimIdentityMap(op.getNumLoops(), op.getContext()).getMajorSubMap(parallel))
    return std::nullopt;
  unsigned images = parallel - 3;
  auto loop = [&](unsigned number) { return getAffineDimExpr(number, op.getContext()); };
  SmallVector<AffineExpr> expected = llvm::map_to_vector(llvm::seq(images), loop);
  expected.append(
      {loop(images) + loop(parallel), loop(images + 1) + loop(parallel + 1), loop(parallel + 2)});
  OpOperand *input = op.getDpsInputOperand(1 - weight), *filter = op.getDpsInputOperand(weight);
  ArrayRef<AffineExpr> indices = op.getMatchingIndexingMap(input).getResults();
  auto isSame = [&](AffineExpr x, AffineExpr y) {
    return simplifyAffineExpr(x - y, op.getNumLoops(), 0) == 0;
  };
  SmallVector<int64_t> sizes = getStaticLoopSizes(op);
  if (!llvm::equal(indices, expected, isSame) || sizes[parallel] != 3 || sizes[parallel + 1] != 3 ||
      op.getRank(filter) != 4 ||
      !llvm::all_of(llvm::seq(parallel - 1, parallel + 3),
                    [&](unsigned i) { return usesLoop(filter, i); }) ||
      sizes.back() % machine.lanes != 0 || input->get().getDefiningOp<linalg::FillOp>() ||
      input->get().getDefiningOp<tensor::EmptyOp>() || matchPattern(input->get(), m_Constant()))
    return std::nullopt;
  // An open batch is most often 1, and an open map shrinks as its channels grow.
  int64_t count = 1, edge = std::clamp<int64_t>(4096 / sizes.back(), 7, 64);
  for (int64_t size : ArrayRef(sizes).take_front(images))
    count *= ShapedType::isDynamic(size) ? 1 : size;
  auto orEdge = [&](int64_t size) { return ShapedType::isDynamic(size) ? edge : size; };
  return ConvolutionSize{count, orEdge(sizes[images]), orEdge(sizes[images + 1]), sizes.back(),
                         sizes[parallel - 1]};
}

// Whether the weight and the input both move along the last parallel loop.
static bool hasOwnChannels(linalg::GenericOp op, OpOperand *weight) {
  unsigned last = op.getNumParallelLoops() - 1;
  return usesLoop(weight, last) && !Product::match(op, last);
}

// Halving an f32 weight nearly doubles the speed of a few rows, and may cost many rows a little.
static bool isStoredAsBf16(OpOperand *weight, ArrayRef<char> bytes, bool hasFewRows) {
  Type element = getElementTypeOrSelf(weight->get());
  return element.isBF16() ||
         (element.isF32() && hasFewRows && fitsBf16(bytes, [bytes] { releaseMappedPages(bytes); }));
}

std::optional<Packing> choosePacking(linalg::GenericOp op, OpOperand *weight,
                                     const Machine &machine, const PackingPolicy &policy) {
  std::optional<ConstantData> data = getConstantData(weight->get());
  if (!data || data->isSplat || data->bytes.empty() || op->getNumResults() != 1 ||
      !op.payloadUsesValueFromOperand(weight) ||
      !op.getMatchingIndexingMap(weight).isProjectedPermutation())
    return std::nullopt;
  unsigned parallel = op.getNumParallelLoops();
  if (!llvm::all_of(llvm::seq(parallel, op.getNumLoops()),
                    [&](unsigned loop) { return usesLoop(weight, loop); }))
    return std::nullopt;

  // The columns of a product: loops along which only the weight moves.
  SmallVector<int64_t> sizes = getStaticLoopSizes(op);
  Packing packing{.operand = weight->getOperandNumber()};
  int64_t columns = 1;
  for (unsigned loop = parallel; loop-- > 0;) {
    std::optional<Product> product = Product::match(op, loop);
    if (!product || product->right != weight)
      continue;
    if (!packing.columns.empty() && sizes[packing.columns.back()] % machine.lanes != 0) {
      if (columns >= machine.lanes / 2)
        break;
      packing.columns.clear();
      columns = 1;
    }
    packing.columns.insert(packing.columns.begin(), loop);
    columns *= sizes[loop];
  }
  // With very few columns, vectors are better spent along a long reduction.
  bool isFold =
      columns < machine.lanes / 2 && sizes.back() >= 2 * static_cast<int64_t>(machine.lanes);
  if (columns > 1 && !isFold) {
    int64_t rows = countRows(op, weight);
    packing.group = chooseGroup(op, packing.operand, machine);
    if (std::optional<ConvolutionSize> size = matchWinograd(op, packing.operand, machine);
        size && policy.allowsWinograd) {
      packing.winograd = chooseWinogradTile(machine, *size);
      rows = packing.winograd ? size->tiles(packing.winograd) : rows;
    }
    // A single row's tile spans several narrow panels; see NestPlan::streams.
    int vectors = chooseTileVectors(machine, rows, columns);
    packing.panel =
        int64_t{machine.lanes} * (rows == 1 && !packing.winograd ? std::min(vectors, 2) : vectors);
    bool hasFewRows = rows <= 8 || (policy.isDecoder && op.hasDynamicShape());
    if (packing.group == 1 && !packing.winograd && packing.panel / machine.lanes % 2 == 0 &&
        isStoredAsBf16(weight, data->bytes, hasFewRows))
      packing.pairedLanes = machine.lanes;
    return packing;
  }
  if (isFold && !hasOwnChannels(op, weight))
    return Packing{.operand = packing.operand, .panel = 1};
  // A depthwise convolution: the weight moves along the channels together with the input.
  for (unsigned loop = parallel; loop-- > 0;) {
    if (!usesLoop(weight, loop) || sizes[loop] < machine.lanes / 2)
      continue;
    if (loop + 2 < parallel || Product::match(op, loop))
      break;
    return Packing{.operand = packing.operand, .panel = machine.lanes, .columns = {loop}};
  }
  return std::nullopt;
}

} // namespace mlc
