// Finds the sparse kernel that suits a product.
#include "compiler/constants/constants.h"
#include "compiler/plan/pruned.h"
#include "compiler/sparse/kernels/epilogue.h"
#include "compiler/sparse/kernels/kernels.h"
#include "compiler/sparse/types.h"
#include "compiler/support/invariant.h"
#include "compiler/support/loop_sizes.h"
#include "compiler/weights/packer.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlc::sparse {
namespace {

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
    return Matrix{operand.tensor, StringAttr::get(operand.tensor.getContext(), print(type)),
                  operand.map.getDimPosition(outer.dim), operand.map.getDimPosition(inner.dim)};
  }

  Value getBytes(OpBuilder &builder) const {
    return castTo(builder, tensor.getLoc(), getBytesType(builder.getContext()), tensor);
  }

  Value tensor;
  StringAttr format;
  // The loops of its levels.
  unsigned outer, inner;
};

bool isPlainDense(const Operand &operand) {
  return !isSparse(operand.tensor) && operand.map.isProjectedPermutation();
}

// Each of these returns the kernel that it has launched in place of the product, if any.
std::optional<SparseKernel> formSpmm(KernelTable &table, const Product &product) {
  if (product.factors.size() != 2 || isSparse(product.op.getResult(0)))
    return std::nullopt;
  Operand sparse = asOperand(product.factors[0]), dense = asOperand(product.factors[1]);
  if (!isSparse(sparse.tensor))
    std::swap(sparse, dense);
  std::optional<Matrix> matrix = Matrix::match(sparse);
  if (!matrix || !isPlainDense(dense))
    return std::nullopt;
  Loops columns = without(getLoops(dense.map), matrix->inner);
  if (product.op.getNumLoops() != columns.size() + 2 ||
      !isPermutationOf(getLoops(dense.map), matrix->inner, columns) ||
      !isPermutationOf(getLoops(product.resultMap()), matrix->outer, columns))
    return std::nullopt;
  KernelSpec spec{.kernel = columns.empty() ? SparseKernel::Spmv : SparseKernel::Spmm,
                  .format = matrix->format,
                  .rows = {matrix->outer},
                  .columns = columns,
                  .depth = {matrix->inner}};
  Epilogue(product).launch(
      table, spec, [&](OpBuilder &builder) { return matrix->getBytes(builder); }, dense);
  return spec.kernel;
}

// The factor as a matrix of `loop` by `depth`, so that each dot product reads consecutive elements.
Value withDepthLast(OpBuilder &builder, const Operand &factor, unsigned depth) {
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

// A product whose result is multiplied, element by element, by one of its three factors.
struct SampledProduct {
  // That multiplication may be the product's only user.
  explicit SampledProduct(const Product &product)
      : factors(llvm::map_to_vector(product.factors, asOperand)), resultMap(product.resultMap()),
        last(product.op) {
    Value sums = product.op.getResult(0);
    auto user = sums.hasOneUse() ? dyn_cast<linalg::GenericOp>(*sums.user_begin()) : nullptr;
    if (factors.size() != 2 || !user || !isElementwiseProduct(user) ||
        !user.isDpsInput(&*sums.use_begin()))
      return;
    unsigned own = sums.use_begin()->getOperandNumber(), other = 1 - own;
    SmallVector<AffineMap> maps = user.getIndexingMapsArray();
    AffineMap toUser = inversePermutation(maps[own]).compose(resultMap);
    factors.push_back({user.getOperand(other), maps[other].compose(toUser)});
    resultMap = maps.back().compose(toUser);
    last = user;
  }

  SmallVector<Operand> factors;
  AffineMap resultMap;
  // The operation that gives the final result.
  linalg::GenericOp last;
};

std::optional<SparseKernel> formSddmm(KernelTable &table, const Product &product) {
  if (!product.startsAtZero() || product.op.getNumLoops() != 3 ||
      product.resultMap().getNumResults() != 2)
    return std::nullopt;
  auto [factors, resultMap, last] = SampledProduct(product);
  auto *sample = llvm::find_if(factors, [&](const Operand &factor) {
    return isSparse(factor.tensor) && factor.map == resultMap;
  });
  std::optional<Matrix> matrix =
      factors.size() == 3 && sample != factors.end() ? Matrix::match(*sample) : std::nullopt;
  if (!matrix)
    return std::nullopt;
  factors.erase(sample);
  unsigned depth = without({0, 1, 2}, {matrix->outer, matrix->inner}).front();
  if (!factors[0].map.isFunctionOfDim(matrix->outer))
    std::swap(factors[0], factors[1]);
  KernelSpec spec{.kernel = SparseKernel::Sddmm,
                  .format = matrix->format,
                  .rows = {matrix->outer},
                  .columns = {matrix->inner},
                  .depth = {depth},
                  .sizes = getStaticLoopSizes(product.op)};
  for (auto [factor, loop] : llvm::zip(factors, Loops{matrix->outer, matrix->inner})) {
    if (!isPlainDense(factor) || !isPermutationOf(getLoops(factor.map), loop, depth))
      return std::nullopt;
    spec.maps.push_back(AffineMap::getMultiDimMapWithTargets(3, {loop, depth}, last.getContext()));
  }

  IRRewriter rewriter(last);
  Location loc = last.getLoc();
  Value bytes = matrix->getBytes(rewriter);
  Value output = tensor::EmptyOp::create(
      rewriter, loc, bytes.getType(), ValueRange{tensor::DimOp::create(rewriter, loc, bytes, 0)});
  SmallVector<Value> inputs = {bytes, withDepthLast(rewriter, factors[0], depth),
                               withDepthLast(rewriter, factors[1], depth)};
  func::FuncOp noEpilogue = createKernel(loc);
  finishKernel(noEpilogue, {});
  LaunchOp launch = spec.launch(rewriter, table, noEpilogue, inputs, output);
  Value sampled = castTo(rewriter, loc, matrix->tensor.getType(), launch.getResult(0));
  bool isAbsorbed = last != product.op;
  rewriter.replaceOpWithNewOp<sparse_tensor::ConvertOp>(last, last.getType(0), sampled);
  if (isAbsorbed)
    rewriter.eraseOp(product.op);
  return spec.kernel;
}

std::optional<SparseKernel> formSparse(KernelTable &table, const Product &product) {
  if (!product.isPlain() || !isa<Float32Type, Float64Type>(product.sumType()) ||
      !product.resultMap().isProjectedPermutation())
    return std::nullopt;
  std::optional<SparseKernel> kernel = formSpmm(table, product);
  return kernel ? kernel : formSddmm(table, product);
}

// False if fusion has since changed how the product reads its activation.
bool formPruned(KernelTable &table, WeightPacker &packer, const Product &product,
                const Plan &plan) {
  MatrixProduct layer =
      expect(product.withWeight(isStoredConstant), "a pruned product has a weight");
  Format format = expect(plan.packing, "a pruned weight has a format").format;
  Epilogue epilogue(product);
  std::optional<PrunedLoops> loops = PrunedLoops::of(layer, epilogue.getResultMap());
  if (!loops)
    return false;
  Weight weight = viewWeight(layer.right, {}, loops->depth, loops->columns);
  weight.nonzeros = plan.nonzeros;
  Value packed = packer.pack(layer.right, weight, format);
  KernelSpec spec{.kernel = SparseKernel::Pruned,
                  .format = format.toAttr(),
                  .rows = loops->rows,
                  .columns = loops->columns,
                  .depth = loops->depth};
  LaunchOp launch = epilogue.launch(
      table, spec, [&](OpBuilder &) { return packed; }, asOperand(layer.left), plan.breakEvenRows);
  launch->setAttr(nonzerosAttrName, Builder(launch).getI64IntegerAttr(plan.nonzeros));
  return true;
}

} // namespace

void formKernels(ModuleOp module, const Explainer &explainer) {
  KernelTable table(module);
  WeightPacker packer;
  for (auto function : llvm::to_vector(module.getOps<func::FuncOp>())) {
    // Launching a product erases only itself and an elementwise operation, so the rest stay valid.
    SmallVector<std::pair<linalg::GenericOp, Plan>, 0> planned;
    function.walk([&](linalg::GenericOp op) {
      std::optional<Plan> plan = Plan::of(op);
      if (plan && (plan->algorithm == Algorithm::Sparse || plan->algorithm == Algorithm::Pruned))
        planned.emplace_back(op, *plan);
    });
    for (auto &[op, plan] : planned) {
      Location loc = op.getLoc();
      // If it stays, it is for the dense kernels or the sparsifier.
      Plan{.algorithm = Algorithm::Direct, .rows = plan.rows}.attach(op);
      std::optional<Product> product = Product::match(op);
      if (!product)
        continue;
      if (plan.algorithm == Algorithm::Pruned) {
        if (formPruned(table, packer, *product, plan))
          explainer.explain(Remark::Topic::Product, loc, plan.describe());
      } else if (std::optional<SparseKernel> kernel = formSparse(table, *product)) {
        explainer.explain(Remark::Topic::Product, loc,
                          plan.describe() + ", as " + stringifyEnum(*kernel));
      }
    }
    IRRewriter rewriter(function);
    if (!planned.empty())
      (void)runRegionDCE(rewriter, function.getBody());
  }
}

} // namespace mlc::sparse
