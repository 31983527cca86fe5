#include "compiler/support/assertions.h"

#include "runtime/abi.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace mlc {

static constexpr llvm::StringLiteral numbersAttrName = "mlc.numbers";

bool canReportNumbers(Block *block) {
  for (Operation *op = block->getParentOp(); op; op = op->getParentOp())
    if (isa<linalg::LinalgOp, tensor::GenerateOp, tensor::PadOp>(op))
      return false;
  return true;
}

void createAssertion(ImplicitLocOpBuilder &b, Value condition, ArrayRef<MessagePart> message) {
  if (matchPattern(condition, m_One()))
    return;
  std::string text;
  SmallVector<Value> operands = {condition};
  for (const MessagePart &part : message) {
    if (const auto *words = std::get_if<StringRef>(&part)) {
      // A name from the model must not pass for a number.
      std::ranges::replace_copy(*words, std::back_inserter(text), char{MLC_NUMBER_MARK}, '?');
    } else if (const auto *number = std::get_if<int64_t>(&part)) {
      text += std::to_string(*number);
    } else if (std::optional<int64_t> constant = getConstantIntValue(std::get<Value>(part))) {
      text += std::to_string(*constant);
    } else if (canReportNumbers(b.getInsertionBlock())) {
      text += MLC_NUMBER_MARK;
      operands.push_back(std::get<Value>(part));
    } else {
      text += '?';
    }
  }
  if (operands.size() > 1) {
    auto cast = UnrealizedConversionCastOp::create(b, condition.getType(), operands);
    cast->setAttr(numbersAttrName, b.getUnitAttr());
    condition = cast.getResult(0);
  }
  cf::AssertOp::create(b, condition, text);
}

// A model may have written one by hand, so the attribute alone does not tell.
static bool carriesNumbers(UnrealizedConversionCastOp cast) {
  TypeRange types = cast.getInputs().getTypes();
  return cast->hasAttr(numbersAttrName) && !types.empty() &&
         cast.getResultTypes() == types.take_front() &&
         llvm::all_of(types.drop_front(), llvm::IsaPred<IndexType>);
}

UnrealizedConversionCastOp getNumbersCast(cf::AssertOp assertion) {
  auto cast = assertion.getArg().getDefiningOp<UnrealizedConversionCastOp>();
  return cast && carriesNumbers(cast) ? cast : nullptr;
}

Value getCondition(cf::AssertOp assertion) {
  UnrealizedConversionCastOp cast = getNumbersCast(assertion);
  return cast ? cast.getOperand(0) : assertion.getArg();
}

LogicalResult dropNumbersIfHolds(UnrealizedConversionCastOp cast, PatternRewriter &rewriter) {
  if (!carriesNumbers(cast) || !matchPattern(cast.getOperand(0), m_One()))
    return failure();
  rewriter.replaceOp(cast, cast.getOperand(0));
  return success();
}

} // namespace mlc
