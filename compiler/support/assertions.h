// Assertions whose messages name numbers that are known only during a call.
//
// cf.assert has no operand but its condition, so the numbers ride on a cast of that, and the
// message has a MLC_NUMBER_MARK for each. The ONNX importer writes the same:
//
//   %same = arith.cmpi eq, %m, %n : index
//   %c = builtin.unrealized_conversion_cast %same, %m, %n : i1, index, index to i1 {mlc.numbers}
//   cf.assert %c, "sizes disagree: \1A and \1A"
//
// The cast becomes no code, and the numbers are read only once the check has failed.
#ifndef MLC_COMPILER_SUPPORT_ASSERTIONS_H
#define MLC_COMPILER_SUPPORT_ASSERTIONS_H

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/PatternMatch.h"

#include <variant>

namespace mlc {

// Text, a number, or an `index` value.
using MessagePart = std::variant<llvm::StringRef, int64_t, mlir::Value>;

// Creates nothing if `condition` is known to hold. A body that may become a kernel cannot report
// numbers, so there each value that is not a constant reads as "?".
void createAssertion(mlir::ImplicitLocOpBuilder &b, mlir::Value condition,
                     llvm::ArrayRef<MessagePart> message);
bool canReportNumbers(mlir::Block *block);

// What the assertion requires, from under any cast.
mlir::Value getCondition(mlir::cf::AssertOp assertion);
// The cast that carries its numbers, as the operands after the first, or null.
mlir::UnrealizedConversionCastOp getNumbersCast(mlir::cf::AssertOp assertion);

// A canonicalisation, which lets upstream's erase an assertion that is found to hold.
mlir::LogicalResult dropNumbersIfHolds(mlir::UnrealizedConversionCastOp cast,
                                       mlir::PatternRewriter &rewriter);

} // namespace mlc

#endif // MLC_COMPILER_SUPPORT_ASSERTIONS_H
