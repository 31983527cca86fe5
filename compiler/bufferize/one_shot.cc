// Upstream's one-shot bufferization, and what it needs to know of the mlc operations.
#include "compiler/bufferize/buffers.h"
#include "compiler/bufferize/passes.h"
#include "compiler/bufferize/steps.h"
#include "compiler/dialect/dialect.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotModuleBufferize.h"
#include "mlir/Dialect/Bufferization/Transforms/Transforms.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::bufferization;

namespace mlc {
namespace {

FailureOr<SmallVector<Value>> getOperandBuffers(Operation *op, RewriterBase &rewriter,
                                                const BufferizationOptions &options,
                                                const BufferizationState &state) {
  SmallVector<Value> buffers;
  for (Value operand : op->getOperands()) {
    FailureOr<Value> buffer = operand;
    if (isa<TensorLikeType>(operand.getType()))
      buffer = getBuffer(rewriter, operand, options, state);
    if (failed(buffer))
      return failure();
    buffers.push_back(*buffer);
  }
  return buffers;
}

struct LaunchModel : DstBufferizableOpInterfaceExternalModel<LaunchModel, LaunchOp> {
  bool bufferizesToMemoryRead(Operation *op, OpOperand &operand, const AnalysisState &) const {
    return cast<LaunchOp>(op).readsOperand(operand);
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options, BufferizationState &state) const {
    FailureOr<SmallVector<Value>> buffers = getOperandBuffers(op, rewriter, options, state);
    if (failed(buffers))
      return failure();
    auto launch = cast<LaunchOp>(op);
    ValueRange outputs = ValueRange(*buffers).take_back(launch.getOutputs().size());
    LaunchOp::create(rewriter, op->getLoc(), launch.getKernel(),
                     ValueRange(*buffers).drop_back(outputs.size()), outputs, launch.getReadsOuts())
        ->setDiscardableAttrs(op->getDiscardableAttrDictionary());
    replaceOpWithBufferizedValues(rewriter, op, outputs.take_front(op->getNumResults()));
    return success();
  }
};

// An operation that only reads its operands, and whose result is a buffer of its own.
template <typename Model, typename Op>
struct ReaderModel : BufferizableOpInterface::ExternalModel<Model, Op> {
  bool bufferizesToMemoryRead(Operation *, OpOperand &, const AnalysisState &) const {
    return true;
  }
  bool bufferizesToMemoryWrite(Operation *, OpOperand &, const AnalysisState &) const {
    return false;
  }
  AliasingValueList getAliasingValues(Operation *, OpOperand &, const AnalysisState &) const {
    return {};
  }
};

struct WeightModel : ReaderModel<WeightModel, WeightOp> {
  static Type getType(Operation *op) {
    Type type = op->getResult(0).getType();
    if (auto packed = dyn_cast<PackedType>(type))
      return PackedBufferType::get(op->getContext(), packed.getFormat());
    return getMemRefTypeWithStaticIdentityLayout(cast<TensorType>(type));
  }

  bool isWritable(Operation *, Value, const AnalysisState &) const { return false; }

  FailureOr<BufferLikeType> getBufferType(Operation *op, Value, const BufferizationOptions &,
                                          const BufferizationState &, SmallVector<Value> &) const {
    return cast<BufferLikeType>(getType(op));
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter, const BufferizationOptions &,
                          BufferizationState &) const {
    replaceOpWithNewBufferizedOp<WeightOp>(rewriter, op, getType(op),
                                           cast<WeightOp>(op).getValue());
    return success();
  }
};

struct GrowModel : ReaderModel<GrowModel, GrowOp> {
  FailureOr<BufferLikeType> getBufferType(Operation *op, Value, const BufferizationOptions &,
                                          const BufferizationState &, SmallVector<Value> &) const {
    return cast<BufferLikeType>(getGlobalBufferType(cast<GrowOp>(op).getType()));
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter, const BufferizationOptions &,
                          BufferizationState &) const {
    auto grow = cast<GrowOp>(op);
    replaceOpWithNewBufferizedOp<ResizeGlobalOp>(rewriter, op, getGlobalBufferType(grow.getType()),
                                                 grow.getDynamicSizes(), grow.getGlobal());
    return success();
  }
};

struct StoreGlobalsModel : ReaderModel<StoreGlobalsModel, StoreGlobalsOp> {
  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options, BufferizationState &state) const {
    FailureOr<SmallVector<Value>> buffers = getOperandBuffers(op, rewriter, options, state);
    if (succeeded(buffers))
      rewriter.replaceOpWithNewOp<StoreGlobalsOp>(op, *buffers,
                                                  cast<StoreGlobalsOp>(op).getGlobals());
    return buffers;
  }
};

constexpr llvm::StringLiteral givenAttrName = "mlc.given";

// Where upstream needs a row-major buffer, it takes any dynamic stride to be the right one.
void repairCast(memref::CastOp cast) {
  auto from = dyn_cast<MemRefType>(cast.getSource().getType());
  auto to = dyn_cast<MemRefType>(cast.getType());
  if (cast->removeAttr(givenAttrName) || !from || !to || from.getLayout().isIdentity() ||
      !to.getLayout().isIdentity() || ShapedType::isStaticShape(to.getStridesAndOffset().first))
    return;
  ImplicitLocOpBuilder b(cast.getLoc(), cast);
  Value copy = memref::AllocOp::create(b, to, getDynamicSizes(b, cast.getSource(), to));
  linalg::CopyOp::create(b, cast.getSource(), copy);
  cast.replaceAllUsesWith(copy);
  cast.erase();
}

} // namespace

void registerBufferizationModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, MlcDialect *) {
    LaunchOp::attachInterface<LaunchModel>(*context);
    WeightOp::attachInterface<WeightModel>(*context);
    GrowOp::attachInterface<GrowModel>(*context);
    StoreGlobalsOp::attachInterface<StoreGlobalsModel>(*context);
  });
}

LogicalResult runOneShotBufferization(ModuleOp module) {
  module.walk([](tensor::EmptyOp empty) {
    IRRewriter(empty).replaceOpWithNewOp<AllocTensorOp>(empty, empty.getType(),
                                                        empty.getDynamicSizes());
  });

  OneShotBufferizationOptions options;
  options.bufferizeFunctionBoundaries = true;
  options.setFunctionBoundaryTypeConversion(LayoutMapOption::IdentityLayoutMap);
  options.allowReturnAllocsFromLoops = true;
  options.memCpyFn = createCopy;
  BufferizationState state;
  module.walk(
      [](memref::CastOp cast) { cast->setAttr(givenAttrName, UnitAttr::get(cast.getContext())); });
  OneShotAnalysisState analysis(module, options);
  if (failed(analyzeModuleOp(module, analysis)) ||
      failed(insertNeededCopies(module, analysis, state)) ||
      failed(bufferizeModuleOp(module, options, state)))
    return failure();
  module.walk(repairCast);
  return success();
}

} // namespace mlc
