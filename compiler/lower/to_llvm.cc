#include "compiler/dialect/dialect.h"
#include "compiler/lower/steps.h"
#include "compiler/support/steps.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ComplexToLLVM/ComplexToLLVM.h"
#include "mlir/Conversion/ComplexToStandard/ComplexToStandard.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/IndexToLLVM/IndexToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToFuncs/MathToFuncs.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVMPass.h"
#include "mlir/Dialect/Affine/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;

namespace mlc {
namespace {

// Recording how to undo each change, and trying to fold each operation, would double the time.
ConversionConfig withoutUndoing() {
  ConversionConfig config;
  config.allowPatternRollback = false;
  config.foldingMode = DialectConversionFoldingMode::Never;
  return config;
}

// LLVM has no intrinsic for these, or upstream would use a formula that loses accuracy near zero.
bool needsLibm(Operation *op) {
  return isa<math::ErfOp, math::ErfcOp, math::CbrtOp, math::AsinhOp, math::AcoshOp, math::AtanhOp,
             math::ExpM1Op, math::Log1pOp>(op);
}

LogicalResult callLibm(ModuleOp unit) {
  RewritePatternSet patterns(unit.getContext());
  populateMathToLibmConversionPatterns(patterns);
  ConversionTarget target(*unit.getContext());
  target.markUnknownOpDynamicallyLegal(std::not_fn(needsLibm));
  return applyPartialConversion(unit, target, std::move(patterns));
}

// The rest of the vector dialect has to be unrolled or rewritten before it converts.
bool isCompoundVectorOp(Operation *op) {
  auto isManyDimensional = [](Type type) {
    return isa<VectorType>(type) && cast<VectorType>(type).getRank() != 1;
  };
  return isFrom<vector::VectorDialect>(op) &&
         (!isa<vector::BroadcastOp, vector::ShuffleOp, vector::ExtractOp, vector::InsertOp,
               vector::FMAOp, vector::ReductionOp, vector::BitCastOp, vector::LoadOp,
               vector::StoreOp, vector::MaskedLoadOp, vector::MaskedStoreOp>(op) ||
          llvm::any_of(op->getResultTypes(), isManyDimensional) ||
          (isa<vector::BroadcastOp>(op) && isa<VectorType>(op->getOperand(0).getType())));
}

// Converting a loop or a branch moves all that follows it in its block, which is quadratic in a
// long function unless each already ends one.
void splitAfterRegions(func::FuncOp function) {
  if (function.isExternal())
    return;
  Block &body = function.front();
  auto structured = llvm::filter_to_vector(llvm::make_pointer_range(body), isFrom<scf::SCFDialect>);
  for (Operation *op : llvm::reverse(structured)) {
    Block *rest = body.splitBlock(op->getNextNode());
    auto builder = OpBuilder::atBlockEnd(&body);
    cf::BranchOp::create(builder, op->getLoc(), rest);
  }
}

LogicalResult convertToBranches(ModuleOp unit) {
  llvm::for_each(unit.getOps<func::FuncOp>(), splitAfterRegions);
  RewritePatternSet patterns(unit.getContext());
  populateAffineToStdConversionPatterns(patterns);
  populateSCFToControlFlowConversionPatterns(patterns);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  ConversionTarget target(*unit.getContext());
  target.addIllegalDialect<affine::AffineDialect, scf::SCFDialect>();
  target.addIllegalOp<arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>();
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  return applyPartialConversion(unit, target, std::move(patterns), withoutUndoing());
}

// Only the entry block's allocas are made once a call.
LogicalResult hoistAllocas(func::FuncOp function) {
  function.walk([&](memref::AllocaOp alloca) {
    if (alloca->getNumOperands() == 0)
      alloca->moveBefore(&function.front().front());
  });
  return success();
}

LogicalResult convertToLlvm(ModuleOp unit) {
  MLIRContext *context = unit.getContext();
  LLVMTypeConverter converter(context);
  converter.addConversion([&](PackedBufferType) { return LLVM::LLVMPointerType::get(context); });
  RewritePatternSet patterns(context);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  index::populateIndexToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  populateComplexToLLVMConversionPatterns(converter, patterns);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns);
  populateFuncToLLVMConversionPatterns(converter, patterns);
  populateMathToLLVMConversionPatterns(converter, patterns);
  populateVectorToLLVMConversionPatterns(converter, patterns);
  if (failed(applyPartialConversion(unit, LLVMConversionTarget(*context), std::move(patterns),
                                    withoutUndoing())))
    return failure();

  SmallVector<UnrealizedConversionCastOp> casts;
  unit.walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  reconcileUnrealizedCasts(casts);

  Operation *left = nullptr;
  unit.getBody()->walk([&](Operation *op) {
    if (!isFrom<LLVM::LLVMDialect>(op) && (!left || isa<UnrealizedConversionCastOp>(left)))
      left = op;
  });
  if (left)
    return emitError(left->getLoc()) << "cannot generate code for " << left->getName() << " on ("
                                     << left->getOperandTypes() << ")";
  return success();
}

} // namespace

void addLlvmPasses(OpPassManager &pm) {
  OpPassManager &unit = pm.nest<ModuleOp>();
  addPassesIfAny(unit, "complex", isFrom<complex::ComplexDialect>, [](OpPassManager &passes) {
    passes.addPass(createConvertComplexToStandardPass());
  });
  addPassesIfAny(unit, "bf16", roundsToBf16, [](OpPassManager &passes) {
    addStep(passes, "expand-bf16-rounding", expandBf16Rounding);
  });
  addPassesIfAny(unit, "powers", isOneOf<math::IPowIOp, math::FPowIOp>,
                 [](OpPassManager &passes) { passes.addPass(createConvertMathToFuncs()); });
  addPassesIfAny(unit, "libm", needsLibm,
                 [](OpPassManager &passes) { addStep(passes, "call-libm", callLibm); });
  addPassesIfAny(
      unit, "indices", isOneOf<affine::AffineDelinearizeIndexOp, affine::AffineLinearizeIndexOp>,
      [](OpPassManager &passes) { passes.addPass(affine::createAffineExpandIndexOpsPass()); });
  addPassesIfAny(unit, "vectors", isCompoundVectorOp,
                 [](OpPassManager &passes) { passes.addPass(createConvertVectorToLLVMPass()); });
  addStep(unit, "convert-to-branches", convertToBranches);
  addFunctionStep(unit, "return-errors", returnErrors);
  addFunctionStep(unit, "hoist-allocas", hoistAllocas);
  addStep(unit, "convert-to-llvm", convertToLlvm);
}

} // namespace mlc
