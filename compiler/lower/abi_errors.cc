// How a failed check leaves its function.
#include "compiler/dialect/dialect.h"
#include "compiler/lower/steps.h"
#include "compiler/support/assertions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;

namespace mlc {
namespace {

class ErrorLowering {
public:
  explicit ErrorLowering(func::FuncOp function);

  void lower(Operation *check);

private:
  // A block that gives the runtime the numbers for an error's message, and goes on to `exit`.
  Block *createExplanation(IntegerAttr status, ValueRange numbers);
  LLVM::LLVMFuncOp getExplainFunction();

  func::FuncOp function;
  ImplicitLocOpBuilder b;
  // Returns its argument as the function's status.
  Block *exit;
  LLVM::LLVMFuncOp explain;
};

ErrorLowering::ErrorLowering(func::FuncOp function)
    : function(function), b(function.getLoc(), function.getContext()),
      exit(b.createBlock(&function.getBody(), function.end(), b.getI32Type(), b.getLoc())) {
  SmallVector<Value> results = {exit->getArgument(0)};
  for (Type type : function.getResultTypes().drop_front())
    results.push_back(ub::PoisonOp::create(b, type));
  func::ReturnOp::create(b, results);
}

LLVM::LLVMFuncOp ErrorLowering::getExplainFunction() {
  constexpr llvm::StringLiteral name = "mlcRtExplain";
  auto unit = function->getParentOfType<ModuleOp>();
  if (explain || (explain = unit.lookupSymbol<LLVM::LLVMFuncOp>(name)))
    return explain;
  auto type = LLVM::LLVMFunctionType::get(
      b.getType<LLVM::LLVMVoidType>(),
      {b.getType<LLVM::LLVMPointerType>(), b.getI32Type(), b.getI32Type()}, /*isVarArg=*/true);
  auto top = OpBuilder::atBlockBegin(unit.getBody());
  return explain = LLVM::LLVMFuncOp::create(top, b.getUnknownLoc(), name, type);
}

Block *ErrorLowering::createExplanation(IntegerAttr status, ValueRange numbers) {
  OpBuilder::InsertionGuard guard(b);
  Block *block = b.createBlock(exit);
  Value context = function.getArgument(0);
  Value error = arith::ConstantOp::create(b, status);
  SmallVector<Value> arguments = {context, error,
                                  arith::ConstantIntOp::create(b, std::ssize(numbers), 32)};
  for (Value number : numbers)
    arguments.push_back(arith::IndexCastOp::create(b, b.getI64Type(), number));
  LLVM::CallOp::create(b, getExplainFunction(), arguments);
  cf::BranchOp::create(b, exit, error);
  return block;
}

void ErrorLowering::lower(Operation *check) {
  Block *block = check->getBlock();
  Block *rest = block->splitBlock(check);
  b.setInsertionPointToEnd(block);
  auto branch = [&](Value holds, Block *otherwise, ValueRange arguments) {
    cf::CondBranchOp::create(b, holds, rest, ValueRange(), otherwise, arguments)
        .setBranchWeights(ArrayRef<int32_t>{1 << 20, 1});
    check->erase();
  };
  auto assertion = dyn_cast<cf::AssertOp>(check);
  if (!assertion) {
    Value status = cast<CheckOp>(check).getStatus();
    Value zero = arith::ConstantIntOp::create(b, 0, 32);
    return branch(arith::CmpIOp::create(b, arith::CmpIPredicate::eq, status, zero), exit, status);
  }
  auto status = assertion->getAttrOfType<IntegerAttr>(statusAttrName);
  UnrealizedConversionCastOp numbers = getNumbersCast(assertion);
  if (!numbers)
    return branch(assertion.getArg(), exit, arith::ConstantOp::create(b, status).getResult());
  branch(getCondition(assertion), createExplanation(status, numbers.getInputs().drop_front()), {});
  if (numbers->use_empty())
    numbers.erase();
}

} // namespace

LogicalResult returnErrors(func::FuncOp function) {
  SmallVector<Operation *> checks;
  function.walk([&](Operation *op) {
    if (isa<cf::AssertOp, CheckOp>(op))
      checks.push_back(op);
  });
  if (checks.empty())
    return success();
  ErrorLowering lowering(function);
  // From the end, so that each split moves only a few operations.
  for (Operation *check : llvm::reverse(checks))
    lowering.lower(check);
  return success();
}

} // namespace mlc
