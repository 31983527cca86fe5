// Chooses the products that get a sparse kernel.
#include "compiler/constants/constants.h"
#include "compiler/sparse/kernels/kernels.h"
#include "compiler/sparse/kernels/product.h"
#include "compiler/sparse/kernels/pruned_weight.h"
#include "compiler/sparse/types.h"
#include "compiler/target/target.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Threading.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlc::sparse {
namespace {

using Loops = SmallVector<int64_t>;

bool isPermutationOf(ArrayRef<int64_t> loops, ArrayRef<int64_t> first, ArrayRef<int64_t> second) {
  Loops both(first);
  llvm::append_range(both, second);
  return std::is_permutation(loops.begin(), loops.end(), both.begin(), both.end());
}

Loops without(ArrayRef<int64_t> loops, ArrayRef<int64_t> others) {
  return llvm::filter_to_vector(loops,
                                [&](int64_t loop) { return !llvm::is_contained(others, loop); });
}

// A sparse matrix whose outer level is walked in order: CSR, CSC or sorted COO.
struct Matrix {
  static std::optional<Matrix> match(const Operand &operand) {
    if (!isSparse(operand.tensor) || !operand.map.isProjectedPermutation() ||
        sparse_tensor::getSparseTensorType(operand.tensor).getExplicitVal())
      return std::nullopt;
    MlcSparseType type = getRuntimeType(operand.tensor.getType());
    MlcSparseLevel outer = type.levels[0], inner = type.levels[1];
    bool isCsr = outer.format == MLC_LEVEL_DENSE && inner.format == MLC_LEVEL_COMPRESSED;
    bool isCoo = outer.format == MLC_LEVEL_COMPRESSED && inner.format == MLC_LEVEL_SINGLETON;
    if (type.rank != 2 || type.levelCount != 2 || outer.nonordered || !(isCsr || isCoo))
      return std::nullopt;
    return Matrix{operand.tensor, print(type), operand.map.getDimPosition(outer.dim),
                  operand.map.getDimPosition(inner.dim)};
  }

  Value getBytes(OpBuilder &builder) const {
    return castTo(builder, tensor.getLoc(), getBytesType(builder.getContext()), tensor);
  }

  Value tensor;
  std::string format;
  int64_t outer;
  int64_t inner;
};

bool isPlainDense(const Operand &operand) {
  return !isSparse(operand.tensor) && operand.map.isProjectedPermutation();
}

bool formSpmm(KernelTable &table, Product &product) {
  if (product.factors.size() != 2 || !isPlainDense(product.init))
    return false;
  bool sparseFirst = isSparse(product.factors[0].tensor);
  std::optional<Matrix> matrix = Matrix::match(product.factors[sparseFirst ? 0 : 1]);
  const Operand &dense = product.factors[sparseFirst ? 1 : 0];
  if (!matrix || !isPlainDense(dense))
    return false;
  Loops columns = without(getLoops(dense.map), matrix->inner);
  if (product.op.getNumLoops() != columns.size() + 2 ||
      !isPermutationOf(getLoops(dense.map), matrix->inner, columns) ||
      !isPermutationOf(getLoops(product.init.map), matrix->outer, columns))
    return false;
  KernelSpec spec{columns.empty() ? KernelSpec::Spmv : KernelSpec::Spmm,
                  matrix->format,
                  {matrix->outer},
                  columns,
                  {matrix->inner}};
  Epilogue(product).launch(
      table, spec, [&](OpBuilder &builder) { return matrix->getBytes(builder); }, dense);
  return true;
}

// The factor as a matrix of `loop` by `depth`, so that each dot product reads consecutive elements.
Value withDepthLast(OpBuilder &builder, const Operand &factor, int64_t depth) {
  if (factor.map.getDimPosition(1) == depth)
    return factor.tensor;
  Location loc = factor.tensor.getLoc();
  SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(builder, loc, factor.tensor);
  Value empty = tensor::EmptyOp::create(builder, loc, ArrayRef{sizes[1], sizes[0]},
                                        getElementTypeOrSelf(factor.tensor));
  SmallVector<AffineMap> maps = {
      AffineMap::getPermutationMap(ArrayRef<unsigned>{1, 0}, builder.getContext()),
      builder.getMultiDimIdentityMap(2)};
  SmallVector<utils::IteratorType> loops(2, utils::IteratorType::parallel);
  return linalg::GenericOp::create(builder, loc, empty.getType(), factor.tensor, empty, maps, loops,
                                   [](OpBuilder &inside, Location at, ValueRange elements) {
                                     linalg::YieldOp::create(inside, at, elements[0]);
                                   })
      .getResult(0);
}

// Makes an elementwise product of the sums with a sparse tensor one more factor. Returns the
// operation that gives the final result.
linalg::GenericOp absorbSampling(Product &product) {
  Value sums = product.op.getResult(0);
  auto user = sums.hasOneUse() ? dyn_cast<linalg::GenericOp>(*sums.user_begin()) : nullptr;
  if (product.factors.size() != 2 || !user || user.getNumDpsInputs() != 2 ||
      !multipliesInputs(user) || !user.isDpsInput(&*sums.use_begin()) ||
      !llvm::all_of(user.getIndexingMapsArray(), [](AffineMap map) { return map.isPermutation(); }))
    return product.op;
  unsigned own = sums.use_begin()->getOperandNumber();
  SmallVector<AffineMap> maps = user.getIndexingMapsArray();
  AffineMap toUser = inversePermutation(maps[own]).compose(product.init.map);
  product.factors.push_back({user.getOperand(1 - own), maps[1 - own].compose(toUser)});
  product.init.map = maps[2].compose(toUser);
  return user;
}

bool formSddmm(KernelTable &table, Product product) {
  if (!product.startsAtZero() || product.op.getNumLoops() != 3 ||
      product.init.map.getNumResults() != 2)
    return false;
  linalg::GenericOp last = absorbSampling(product);
  auto *sample = llvm::find_if(product.factors, [&](const Operand &factor) {
    return isSparse(factor.tensor) && factor.map == product.init.map;
  });
  if (product.factors.size() != 3 || sample == product.factors.end())
    return false;
  std::optional<Matrix> matrix = Matrix::match(*sample);
  if (!matrix)
    return false;
  product.factors.erase(sample);
  int64_t depth = without({0, 1, 2}, {matrix->outer, matrix->inner}).front();
  if (!product.factors[0].map.isFunctionOfDim(matrix->outer))
    std::swap(product.factors[0], product.factors[1]);
  KernelSpec spec{KernelSpec::Sddmm, matrix->format, {matrix->outer}, {matrix->inner}, {depth}};
  for (auto [factor, loop] : llvm::zip(product.factors, Loops{matrix->outer, matrix->inner})) {
    if (!isPlainDense(factor) || !isPermutationOf(getLoops(factor.map), loop, depth))
      return false;
    spec.maps.push_back(AffineMap::getMultiDimMapWithTargets(
        3, {static_cast<unsigned>(loop), static_cast<unsigned>(depth)}, last.getContext()));
  }

  IRRewriter rewriter(last);
  Location loc = last.getLoc();
  Value bytes = matrix->getBytes(rewriter);
  Value output = tensor::EmptyOp::create(
      rewriter, loc, bytes.getType(), ValueRange{tensor::DimOp::create(rewriter, loc, bytes, 0)});
  SmallVector<Value> inputs = {bytes, withDepthLast(rewriter, product.factors[0], depth),
                               withDepthLast(rewriter, product.factors[1], depth)};
  LaunchOp launch = table.launch(
      rewriter, loc, spec,
      [](func::FuncOp function) {
        auto builder = OpBuilder::atBlockBegin(function.addEntryBlock());
        func::ReturnOp::create(builder, function.getLoc());
      },
      inputs, output);
  Value sampled = castTo(rewriter, loc, matrix->tensor.getType(), launch.getResult(0));
  bool isAbsorbed = last != product.op;
  rewriter.replaceOpWithNewOp<sparse_tensor::ConvertOp>(last, last.getType(0), sampled);
  if (isAbsorbed)
    rewriter.eraseOp(product.op);
  return true;
}

// A product of a dense activation and a constant that seems to be mostly zeros.
struct PrunedCandidate {
  linalg::GenericOp op;
  unsigned activation;
  KernelSpec spec;
  PrunedProblem problem;
  std::optional<PrunedWeight> weight;
};

// A loop, or a multiple of one as in a 1x1 convolution with strides.
bool isScaledLoop(AffineExpr expr) {
  if (auto scaled = dyn_cast<AffineBinaryOpExpr>(expr))
    return expr.getKind() == AffineExprKind::Mul && isa<AffineDimExpr>(scaled.getLHS()) &&
           isa<AffineConstantExpr>(scaled.getRHS());
  return isa<AffineDimExpr>(expr);
}

// Numbers the points of `loops` with the innermost padded to whole vectors, and returns their
// count.
int64_t assignSteps(PrunedProblem &problem, ArrayRef<int64_t> axisLoops, ArrayRef<int64_t> loops,
                    int lanes) {
  int64_t step = 1;
  for (int64_t loop : llvm::reverse(loops)) {
    WeightAxis &axis = problem.axes[llvm::find(axisLoops, loop) - axisLoops.begin()];
    axis.step = step;
    step *=
        loop == loops.back() ? static_cast<int64_t>(llvm::alignTo(axis.size, lanes)) : axis.size;
  }
  return step;
}

std::optional<PrunedCandidate> matchPruned(const Product &product, unsigned activationNumber,
                                           const Machine &machine) {
  const Operand &activation = product.factors[activationNumber];
  const Operand &weight = product.factors[1 - activationNumber];
  std::optional<ConstantData> data = getConstantData(weight.tensor);
  if (!data || data->isSplat || !getElementTypeOrSelf(weight.tensor).isF32() ||
      !weight.map.isProjectedPermutation() ||
      !llvm::all_of(activation.map.getResults(), isScaledLoop) || !mayBePruned(data->bytes))
    return std::nullopt;

  linalg::GenericOp op = product.op;
  Loops inputLoops = getLoops(activation.map), weightLoops = getLoops(weight.map);
  Loops resultLoops = getLoops(Epilogue(product).getResultMap());
  PrunedCandidate candidate{op, activationNumber, {KernelSpec::Pruned}};
  KernelSpec &spec = candidate.spec;
  spec.rows = without(resultLoops, weightLoops);
  spec.columns = without(resultLoops, spec.rows);
  spec.depth = without(inputLoops, resultLoops);
  if (spec.columns.empty() || spec.depth.empty() ||
      op.getNumLoops() != resultLoops.size() + spec.depth.size() ||
      !isPermutationOf(inputLoops, spec.rows, spec.depth) ||
      !isPermutationOf(weightLoops, spec.depth, spec.columns))
    return std::nullopt;

  PrunedProblem &problem = candidate.problem;
  problem.bytes = data->bytes;
  SmallVector<int64_t> sizes(op.getNumLoops());
  for (auto [loop, size] :
       llvm::zip(getLoops(product.init.map), op.getShape(op.getDpsInitOperand(0))))
    sizes[loop] = size;
  for (auto [loop, size] :
       llvm::zip(weightLoops, cast<ShapedType>(weight.tensor.getType()).getShape()))
    problem.axes.push_back({sizes[loop] = size, 0, llvm::is_contained(spec.depth, loop)});
  problem.depth = assignSteps(problem, weightLoops, spec.depth, machine.lanes);
  problem.columns = assignSteps(problem, weightLoops, spec.columns, machine.lanes);
  Loops rowSizes = llvm::map_to_vector(spec.rows, [&](int64_t loop) { return sizes[loop]; });
  if (ShapedType::isStaticShape(rowSizes))
    problem.rows = ShapedType::getNumElements(rowSizes);
  problem.isInputContiguous = inputLoops.back() == spec.depth.back();
  problem.isOutputContiguous = resultLoops.back() == spec.columns.back();
  spec.parameters = sizes;
  return candidate;
}

void launchPruned(KernelTable &table, PrunedCandidate &candidate) {
  // Launches made since the match may have replaced the operands.
  std::optional<Product> product = Product::match(candidate.op);
  if (!candidate.weight || !product)
    return;
  const PrunedPlan &plan = candidate.weight->plan;
  KernelSpec &spec = candidate.spec;
  spec.parameters.append({plan.vectors, plan.panelColumns});
  spec.format = llvm::formatv("sparse {0}x{1}, panels of {2}, blocks of {3}, tiles of {4} vectors",
                              candidate.problem.depth, candidate.problem.columns, plan.panelColumns,
                              plan.blockDepth, plan.vectors);
  Location loc = candidate.op.getLoc();
  std::vector<char> bytes = std::move(candidate.weight->bytes);
  auto pack = [&](OpBuilder &builder) {
    size_t size = bytes.size();
    return createPackedWeight(
        builder, loc, PackedType::get(loc.getContext(), spec.format), size,
        [from = std::move(bytes)](MutableArrayRef<char> to) { llvm::copy(from, to.begin()); });
  };
  LaunchOp launch = Epilogue(*product).launch(
      table, spec, pack, product->factors[candidate.activation], plan.leastRows);
  launch->setAttr(nonzerosAttrName, Builder(launch).getI64IntegerAttr(candidate.weight->nonzeros));
}

int getDenseSpeedup(Precision precision) {
  return precision == Precision::F32 ? 1 : precision == Precision::BF16 ? 2 : 4;
}

} // namespace

void formKernels(ModuleOp module, const CompileOptions &options) {
  Machine machine = Machine::describe(llvm::cantFail(Target::get(options.targetCpu)));
  KernelTable table(module);
  for (func::FuncOp function : module.getOps<func::FuncOp>()) {
    // Launching a product erases only itself and an elementwise operation, so the rest stay valid.
    SmallVector<linalg::GenericOp> reductions;
    function.walk([&](linalg::GenericOp op) {
      if (op.getNumReductionLoops() != 0)
        reductions.push_back(op);
    });
    bool changed = false;
    std::vector<PrunedCandidate> candidates;
    for (linalg::GenericOp op : reductions) {
      std::optional<Product> product = Product::match(op);
      if (!product)
        continue;
      if (formSpmm(table, *product) || formSddmm(table, *product)) {
        changed = true;
      } else if (product->factors.size() == 2 && !hasSparseOperandOrResult(op)) {
        std::optional<PrunedCandidate> candidate = matchPruned(*product, 0, machine);
        if (candidate || (candidate = matchPruned(*product, 1, machine)))
          candidates.push_back(std::move(*candidate));
      }
    }
    parallelForEach(module.getContext(), candidates, [&](PrunedCandidate &candidate) {
      candidate.problem.denseSpeedup = getDenseSpeedup(options.precision);
      candidate.weight = packPruned(candidate.problem, machine);
      if (candidate.weight)
        releaseMappedPages(candidate.problem.bytes);
    });
    for (PrunedCandidate &candidate : candidates) {
      changed |= candidate.weight.has_value();
      launchPruned(table, candidate);
    }
    IRRewriter rewriter(function);
    if (changed)
      (void)runRegionDCE(rewriter, function.getBody());
  }
}

} // namespace mlc::sparse
