#include "compiler/simplify/generics.h"
#include "compiler/simplify/steps.h"
#include "compiler/support/loop_sizes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using linalg::GenericOp;

namespace mlc {
namespace {

// With fewer results than this, threads would stand idle.
constexpr int64_t enoughResults = 8;
// The fewest terms that are worth two reductions, and that each partial result should take.
constexpr int64_t minTerms = 1 << 14, minRun = 256;
// What a reduction loop counts as if its size is not known.
constexpr int64_t openTerms = 64;

// Whether combining with the start value twice is the same as once.
bool canStartTwice(Operation *combiner, Value start) {
  if (isa<arith::AddFOp, arith::AddIOp>(combiner))
    return matchPattern(start, m_AnyZeroFloat()) || matchPattern(start, m_Zero());
  return isa<arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp, arith::MinNumFOp,
             arith::MaxSIOp, arith::MinSIOp, arith::MaxUIOp, arith::MinUIOp>(combiner);
}

// The reduction loops, outermost in memory, that the first reduction leaves for the second.
SmallVector<unsigned> chooseOuterLoops(GenericOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  const auto *largest =
      llvm::find_if(ArrayRef(maps), [](AffineMap map) { return map.isPermutation(); });
  if (largest == maps.end() || !maps.back().isProjectedPermutation())
    return {};
  SmallVector<int64_t> loops = getStaticLoopSizes(op);
  SmallVector<unsigned> outer;
  int64_t results = 1, terms = 1;
  for (unsigned dim = largest->getNumResults(); dim-- > 0;) {
    unsigned loop = largest->getDimPosition(dim);
    bool isDynamic = ShapedType::isDynamic(loops[loop]);
    if (maps.back().isFunctionOfDim(loop)) {
      int64_t size = dim == 0 ? batchOrUsual(loops[loop]) : sizeOrNominal(loops[loop]);
      results = llvm::SaturatingMultiply<uint32_t>(results, size);
      continue;
    }
    if (terms >= minRun)
      outer.insert(outer.begin(), loop);
    terms = llvm::SaturatingMultiply<uint32_t>(terms, isDynamic ? openTerms : loops[loop]);
  }
  return results < enoughResults && terms >= minTerms ? outer : SmallVector<unsigned>();
}

void split(GenericOp op, Sizes &sizes) {
  Operation *combiner = getCombiner(op);
  auto fill = op.getOutputs()[0].getDefiningOp<linalg::FillOp>();
  Type type = getElementTypeOrSelf(op.getResult(0));
  if (!combiner || !isPlainReduction(op) || !fill || !canStartTwice(combiner, fill.value()))
    return;
  SmallVector<unsigned> outer = chooseOuterLoops(op);
  if (outer.empty())
    return;
  OpBuilder builder(op);
  Location loc = op.getLoc();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  SmallVector<utils::IteratorType> iterators = op.getIteratorTypesArray();
  Shape shape = sizes.shapeOf(op.getResult(0)), loops = getLoopSizes(op, sizes);
  SmallVector<utils::IteratorType> lastIterators(shape.size(), utils::IteratorType::parallel);
  for (unsigned loop : outer) {
    maps.back() = maps.back().insertResult(builder.getAffineDimExpr(loop), shape.size());
    shape.push_back(loops[loop]);
    iterators[loop] = utils::IteratorType::parallel;
    lastIterators.push_back(utils::IteratorType::reduction);
  }
  Value start = op.getOutputs()[0], partial = op.getResult(0);
  op.setDpsInitOperand(0, createFill(builder, loc, sizes, shape, fill.value(), type));
  partial.setType(op.getOutputs()[0].getType());
  setIndexingMaps(op, maps);
  replaceLoops(op, builder.getMultiDimIdentityMap(loops.size()), iterators);

  builder.setInsertionPointAfter(op);
  AffineMap all = builder.getMultiDimIdentityMap(shape.size());
  AffineMap kept = all.getSliceMap(0, shape.size() - outer.size());
  auto last = GenericOp::create(builder, loc, start.getType(), partial, start, ArrayRef{all, kept},
                                lastIterators, [&](OpBuilder &body, Location, ValueRange x) {
                                  Operation *combined = body.clone(*combiner);
                                  combined->setOperands(x);
                                  linalg::YieldOp::create(body, loc, combined->getResults());
                                });
  partial.replaceAllUsesExcept(last.getResult(0), last);
}

} // namespace

void splitReductions(func::FuncOp function) {
  Sizes sizes(function);
  for (GenericOp op : collectGenerics(function))
    split(op, sizes);
}

} // namespace mlc
