#include "compiler/dialect/dialect.h"

#include "compiler/support/assertions.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "compiler/dialect/dialect.cc.inc"
#include "compiler/dialect/enums.cc.inc"
#define GET_ATTRDEF_CLASSES
#include "compiler/dialect/attributes.cc.inc"
#define GET_TYPEDEF_CLASSES
#include "compiler/dialect/types.cc.inc"
#define GET_OP_CLASSES
#include "compiler/dialect/ops.cc.inc"

namespace mlc {
namespace {

struct AlwaysInline : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const override { return true; }
};

LogicalResult foldDimOfGrow(tensor::DimOp dim, PatternRewriter &rewriter) {
  auto grow = dim.getSource().getDefiningOp<GrowOp>();
  std::optional<int64_t> axis = dim.getConstantIndex();
  if (!grow || !axis || *axis < 0 || *axis >= grow.getType().getRank() ||
      !grow.getType().isDynamicDim(*axis))
    return failure();
  rewriter.replaceOp(dim, grow.getDynamicSizes()[grow.getType().getDynamicDimIndex(*axis)]);
  return success();
}

} // namespace

void MlcDialect::initialize() {
  // NOLINTBEGIN(clang-analyzer-core.StackAddressEscape): inside MLIR's AbstractType.
  addTypes<PackedType, PackedBufferType>();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "compiler/dialect/attributes.cc.inc"
      >();
  // NOLINTEND(clang-analyzer-core.StackAddressEscape)
  addOperations<
#define GET_OP_LIST
#include "compiler/dialect/ops.cc.inc"
      >();
  addInterfaces<AlwaysInline>();
}

void MlcDialect::getCanonicalizationPatterns(RewritePatternSet &results) const {
  results.add(foldDimOfGrow);
  results.add(dropNumbersIfHolds);
}

FailureOr<bufferization::BufferLikeType>
PackedType::getBufferType(const bufferization::BufferizationOptions &,
                          function_ref<InFlightDiagnostic()>) const {
  return cast<bufferization::BufferLikeType>(PackedBufferType::get(getContext(), getFormat()));
}

LogicalResult
PackedType::verifyCompatibleBufferType(bufferization::BufferLikeType bufferType,
                                       function_ref<InFlightDiagnostic()> emitError) const {
  auto buffer = dyn_cast<PackedBufferType>(bufferType);
  if (!buffer || buffer.getFormat() != getFormat())
    return emitError() << "expected a packed buffer with the format " << getFormat();
  return success();
}

void LaunchOp::build(OpBuilder &builder, OperationState &state, SymbolRefAttr kernel,
                     ValueRange inputs, ValueRange outputs, ArrayRef<bool> readsOuts) {
  build(builder, state, llvm::filter_to_vector(outputs.getTypes(), llvm::IsaPred<TensorType>),
        kernel, inputs, outputs, readsOuts);
}

bool LaunchOp::readsOperand(OpOperand &operand) {
  size_t number = operand.getOperandNumber();
  return number < getInputs().size() || getReadsOuts()[number - getInputs().size()];
}

LogicalResult LaunchOp::verify() {
  if (getReadsOuts().size() != getOutputs().size())
    return emitOpError("needs one reads_outs flag for each output");
  return success();
}

void LaunchOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &operand : getOperation()->getOpOperands()) {
    if (!isa<BaseMemRefType>(operand.get().getType()))
      continue;
    if (readsOperand(operand))
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
    if (operand.getOperandNumber() >= getInputs().size())
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
  }
}

LogicalResult GrowOp::reifyResultShapes(OpBuilder &builder, ReifiedRankedShapedTypeDims &shapes) {
  shapes.push_back(getMixedValues(getType().getShape(), getDynamicSizes(), builder));
  return success();
}

ModuleOp getOrCreateKernelsModule(ModuleOp module) {
  if (auto kernels = module.lookupSymbol<ModuleOp>(kernelsModuleName))
    return kernels;
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  return ModuleOp::create(builder, module.getLoc(), kernelsModuleName);
}

SymbolRefAttr getKernelRef(StringAttr name) {
  return SymbolRefAttr::get(name.getContext(), kernelsModuleName, FlatSymbolRefAttr::get(name));
}

} // namespace mlc
