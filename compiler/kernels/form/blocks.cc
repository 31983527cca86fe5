#include "compiler/kernels/form/blocks.h"

#include "compiler/kernels/activation_blocks.h"
#include "compiler/kernels/form/links.h"
#include "compiler/quantized/expand.h"
#include "compiler/quantized/view.h"
#include "compiler/weights/balance.h"
#include "compiler/weights/packer.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace mlc {
namespace {

// Operations have been fused since it was planned, which in rare graphs changes how a product reads
// its activation.
std::optional<MatrixProduct> confirmBlocks(linalg::GenericOp op, const Blocks &blocks) {
  std::optional<Product> product = Product::match(op);
  std::optional<MatrixProduct> layer = product ? product->withWeight(isWeight) : std::nullopt;
  if (!layer || !suitsBlocks(*layer) || findObstacle(op) || isTiny(getStaticLoopSizes(op)))
    return std::nullopt;
  if (!isQuantized(layer->right.tensor()))
    return layer;
  std::optional<QuantizedMatrix> matrix = viewQuantized(*layer);
  return matrix && matrix->block % blocks.terms == 0 ? layer : std::nullopt;
}

// The activation with its other axes first, and then the depth as one axis.
Value toRows(ImplicitLocOpBuilder &b, const MatrixProduct &layer) {
  Value tensor = layer.left.tensor();
  SmallVector<int64_t> order, summed;
  for (auto [axis, index] : llvm::enumerate(layer.left.map().getResults()))
    (layer.isSummed(index) ? summed : order).push_back(static_cast<int64_t>(axis));
  SmallVector<ReassociationIndices> axes;
  for (int64_t axis = 0; axis < std::ssize(order); ++axis)
    axes.push_back({axis});
  llvm::append_range(axes.emplace_back(),
                     llvm::seq(std::ssize(order), std::ssize(order) + std::ssize(summed)));
  order.append(summed);

  if (!isIdentityPermutation(order)) {
    Value empty = tensor::EmptyOp::create(
        b, applyPermutation(tensor::getMixedSizes(b, b.getLoc(), tensor), order),
        layer.left.element());
    AffineMap source = AffineMap::getPermutationMap(invertPermutationVector(order), b.getContext());
    tensor = linalg::GenericOp::create(
                 b, empty.getType(), tensor, empty,
                 ArrayRef{source, b.getMultiDimIdentityMap(order.size())},
                 SmallVector<utils::IteratorType>(order.size(), utils::IteratorType::parallel),
                 [](OpBuilder &body, Location loc, ValueRange in) {
                   linalg::YieldOp::create(body, loc, in[0]);
                 })
                 .getResult(0);
  }
  return summed.size() == 1 ? tensor : tensor::CollapseShapeOp::create(b, tensor, axes);
}

// The weight's packing finds the same factors.
Value createBalance(ImplicitLocOpBuilder &b, const MatrixProduct &layer) {
  Loops depth = layer.depth();
  Weight weight = viewWeight(layer.right, {}, depth, without(getLoops(layer.right.map()), depth));
  std::vector<float> factors = findBalance(WeightView::of(weight), weight.kind);
  MutableArrayRef<char> bytes =
      allocateConstantBytes(b.getContext(), factors.size() * sizeof(float));
  std::memcpy(bytes.data(), factors.data(), bytes.size());
  return createConstant(b, b.getLoc(), RankedTensorType::get(std::ssize(factors), b.getF32Type()),
                        bytes);
}

class ActivationPacker {
public:
  explicit ActivationPacker(KernelTable &kernels) : kernels(kernels) {}

  void pack(const MatrixProduct &layer, const Plan &plan) {
    ImplicitLocOpBuilder b(layer.op.getLoc(), layer.op);
    func::FuncOp kernel = createKernel(b.getLoc());
    finishKernel(kernel, {});
    // Without the rows, on which the activation's bytes do not depend.
    Plan{.numbers = Numbers::Blocks,
         .dot = plan.dot,
         .blocks = plan.blocks,
         .activationTerms = plan.activationTerms}
        .attach(kernel);
    SymbolRefAttr callee = kernels.add(kernel, "blocks");

    auto summed = llvm::map_to_vector(layer.left.map().getResults(),
                                      [&](AffineExpr index) { return layer.isSummed(index); });
    Value activation = layer.left.tensor();
    Value balance =
        expect(plan.blocks, "the plan has blocks").isBalanced() ? createBalance(b, layer) : nullptr;
    Value &bytes =
        packed[{activation, balance, layer.op->getBlock(), callee, b.getBoolArrayAttr(summed)}];
    if (!bytes)
      bytes = launch(b, callee, layer, balance, ActivationBlocks::of(plan));
    layer.left.operand->set(UnpackOp::create(b, activation.getType(), bytes));
  }

private:
  static Value launch(ImplicitLocOpBuilder &b, SymbolRefAttr callee, const MatrixProduct &layer,
                      Value balance, const ActivationBlocks &layout) {
    // Asking the zeros that the product starts from would make the model fill them in.
    Value shaped = layer.op.getOutputs()[0];
    if (auto fill = shaped.getDefiningOp<linalg::FillOp>())
      shaped = fill.getOutputs()[0];
    SmallVector<OpFoldResult> sizes;
    for (AffineExpr index : layer.left.map().getResults())
      if (std::optional<unsigned> axis = layer.resultMap().getResultPosition(index))
        sizes.push_back(linalg::createFoldedDimOp(b, b.getLoc(), shaped, *axis));
    sizes.push_back(
        b.getIndexAttr(layout.countRecords(layer.count(layer.depth())) * layout.recordBytes()));
    SmallVector<Value> inputs = {toRows(b, layer)};
    if (balance)
      inputs.push_back(balance);
    Value empty = tensor::EmptyOp::create(b, sizes, b.getI8Type());
    return LaunchOp::create(b, callee, inputs, empty, {false}).getResult(0);
  }

  KernelTable &kernels;
  DenseMap<std::tuple<Value, Value, Block *, Attribute, Attribute>, Value> packed;
};

} // namespace

void prepareBlockProducts(func::FuncOp function, KernelTable &kernels) {
  SmallVector<linalg::GenericOp> generics;
  SmallVector<QuantizedOp> weights;
  function.walk([&](linalg::GenericOp op) { generics.push_back(op); });
  function.walk([&](QuantizedOp weight) { weights.push_back(weight); });

  ActivationPacker packer(kernels);
  DenseSet<OpOperand *> inBlocks;
  for (linalg::GenericOp op : generics) {
    std::optional<Plan> plan = Plan::of(op);
    if (!plan || !plan->blocks)
      continue;
    if (std::optional<MatrixProduct> layer = confirmBlocks(op, *plan->blocks)) {
      packer.pack(*layer, *plan);
      inBlocks.insert(layer->right.operand);
    } else {
      Plan{.rows = plan->rows}.attach(op);
    }
  }
  for (QuantizedOp weight : weights)
    for (OpOperand &use : llvm::make_early_inc_range(weight->getUses()))
      if (!inBlocks.contains(&use) && !isa<tensor::ExtractOp>(use.getOwner()))
        expandQuantized(use);
}

} // namespace mlc
