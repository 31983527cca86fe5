#include "compiler/kernels/form/outline.h"

#include "compiler/dialect/dialect.h"
#include "compiler/kernels/form/cloner.h"
#include "compiler/kernels/form/links.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace mlc {

static StringRef nameChain(const Chain &chain) {
  for (const Link &link : llvm::reverse(chain)) {
    linalg::GenericOp op = link.reduction;
    if (!op)
      continue;
    bool hasWindow = !llvm::all_of(op.getIndexingMapsArray(),
                                   [](AffineMap map) { return map.isProjectedPermutation(true); });
    std::optional<Product> product = Product::match(op);
    if (hasWindow)
      return product ? "convolution" : "pooling";
    if (product && llvm::any_of(llvm::seq(op.getNumParallelLoops()),
                                [&](unsigned loop) { return product->along(loop).has_value(); }))
      return "matmul";
  }
  if (llvm::any_of(chain, [](const Link &link) { return link.reduction; }))
    return "reduction";
  return chain.back().pad ? "pad" : "elementwise";
}

// A new destination for a result of `op`, sized without reading a computed tensor if possible.
static Value createDestination(OpBuilder &b, OpResult result) {
  Operation *op = result.getOwner();
  auto type = cast<RankedTensorType>(result.getType());
  SmallVector<Value> sizes;
  for (int64_t axis = 0; axis < type.getRank(); ++axis) {
    if (!type.isDynamicDim(axis))
      continue;
    auto pad = dyn_cast<tensor::PadOp>(op);
    Value shaped = pad ? pad.getSource() : Value(result);
    while (auto writer = shaped.getDefiningOp<DestinationStyleOpInterface>())
      shaped = writer.getDpsInits()[cast<OpResult>(shaped).getResultNumber()];
    Value size = b.createOrFold<tensor::DimOp>(op->getLoc(), shaped, axis);
    if (pad)
      for (OpFoldResult side : {pad.getMixedLowPad()[axis], pad.getMixedHighPad()[axis]})
        size = b.createOrFold<arith::AddIOp>(
            op->getLoc(), size, getValueOrCreateConstantIndexOp(b, op->getLoc(), side));
    sizes.push_back(size);
  }
  return tensor::EmptyOp::create(b, op->getLoc(), type, sizes);
}

void Outliner::outline(const Chain &chain) {
  SmallVector<Operation *> ops;
  bool allAreTiny = true;
  for (const Link &link : chain) {
    if (tensor::PadOp pad = link.pad) {
      ops.push_back(pad);
      allAreTiny &= isTiny(pad.getType().getShape());
    }
    for (linalg::GenericOp op : link.generics()) {
      ops.push_back(op);
      allAreTiny &= isTiny(getStaticLoopSizes(op));
    }
  }
  if (allAreTiny)
    return;

  Operation *root = ops.back(), *copy = nullptr;
  OpBuilder b(root);
  Location loc =
      b.getFusedLoc(llvm::map_to_vector(ops, [](Operation *op) { return op->getLoc(); }));
  func::FuncOp kernel = createKernel(loc);
  Cloner cloner(kernel);
  for (Operation *op : ops) {
    std::optional<Packing> packing = Packing::of(op);
    copy = packing ? cloner.clone(op, packWeight(cast<linalg::GenericOp>(op), *packing, packer),
                                  packing->operand)
                   : cloner.clone(op);
  }
  auto loop = dyn_cast<scf::ForOp>(root->getParentOp());
  bool takesTurn = loop && loop.getInductionVar().getType().isIndex() && Packing::of(ops.front());
  if (takesTurn)
    cloner.addArgument(loop.getInductionVar());
  finishKernel(kernel, copy->getResults());
  if (takesTurn)
    kernel.setArgAttr(kernel.getNumArguments() - 1, turnAttrName, b.getUnitAttr());

  auto outputs = llvm::map_to_vector(root->getResults(),
                                     [&](OpResult result) { return createDestination(b, result); });
  auto launch = LaunchOp::create(b, loc, kernels.add(kernel, nameChain(chain)), cloner.inputs,
                                 outputs, SmallVector<bool>(outputs.size(), false));
  root->replaceAllUsesWith(launch);
  for (Operation *op : llvm::reverse(ops))
    op->erase();
}

void Outliner::outlineBufferWrite(linalg::LinalgOp op) {
  Value source = op.getDpsInputs()[0], target = op.getDpsInits()[0];
  auto type = cast<ShapedType>(target.getType());
  if (!llvm::all_of(op->getOperandTypes(), isKernelOperand) || isTiny(type.getShape()) ||
      getElementTypeOrSelf(source) != type.getElementType())
    return;
  auto asTensor = [](Type given) -> Type {
    auto shaped = dyn_cast<ShapedType>(given);
    return shaped ? RankedTensorType::get(shaped.getShape(), shaped.getElementType()) : given;
  };
  func::FuncOp kernel = createKernel(op.getLoc());
  auto b = ImplicitLocOpBuilder::atBlockEnd(op.getLoc(), &kernel.front());
  Value input = kernel.front().addArgument(asTensor(source.getType()), op.getLoc());
  // The launch gives the result its sizes.
  SmallVector<Value> sizes(type.getNumDynamicDims(), arith::ConstantIndexOp::create(b, 0));
  Value empty = tensor::EmptyOp::create(b, asTensor(type), sizes);
  auto write = linalg::GenericOp::create(b, empty.getType(), input, empty,
                                         op.getIndexingMapsArray(), op.getIteratorTypesArray(),
                                         [](OpBuilder &body, Location loc, ValueRange in) {
                                           linalg::YieldOp::create(body, loc, in[0]);
                                         });
  finishKernel(kernel, write.getResults());

  OpBuilder at(op);
  LaunchOp::create(at, op.getLoc(), kernels.add(kernel, op->getName().stripDialect()), source,
                   target, {false});
  op.erase();
}

} // namespace mlc
