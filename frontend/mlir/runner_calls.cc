#include "frontend/mlir/runner_calls.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace mlc {
namespace {

// Writes the text that upstream's printer does, for a row-major buffer at the address 0.
class Printer {
public:
  explicit Printer(Operation *call) : b(call->getLoc(), call) {}

  void text(StringRef words) { vector::PrintOp::create(b, words); }
  void number(Value value) {
    if (isa<ComplexType>(value.getType())) {
      text("(");
      number(complex::ReOp::create(b, value));
      text(",");
      number(complex::ImOp::create(b, value));
      return text(")");
    }
    vector::PrintOp::create(b, value, vector::PrintPunctuation::NoPunctuation);
  }

  void buffer(Value shaped, bool isUnranked) {
    int64_t rank = cast<ShapedType>(shaped.getType()).getRank();
    SmallVector<Value> strides(rank, index(1));
    for (int64_t axis = 0; axis < rank; ++axis)
      sizes.push_back(isa<TensorType>(shaped.getType())
                          ? b.createOrFold<tensor::DimOp>(shaped, axis)
                          : b.createOrFold<memref::DimOp>(shaped, axis));
    for (int64_t axis = rank - 1; axis > 0; --axis)
      strides[axis - 1] = b.createOrFold<arith::MulIOp>(strides[axis], sizes[axis]);
    text((Twine(isUnranked ? "Unranked " : "") + "Memref base@ = 0x0 rank = " + Twine(rank) +
          " offset = 0 sizes = [")
             .str());
    list(sizes);
    text("] strides = [");
    list(strides);
    text(rank == 0 ? "] data = \n[" : "] data = \n");
    elements(shaped, {});
    text(rank == 0 ? "]\n" : "\n");
  }

private:
  Value index(int64_t value) { return arith::ConstantIndexOp::create(b, value); }

  void list(ValueRange values) {
    llvm::interleave(values, [&](Value value) { number(value); }, [&] { text(", "); });
  }

  void elements(Value shaped, SmallVector<Value> at) {
    size_t axis = at.size();
    if (axis == sizes.size())
      return number(isa<TensorType>(shaped.getType())
                        ? tensor::ExtractOp::create(b, shaped, at).getResult()
                        : memref::LoadOp::create(b, shaped, at).getResult());
    text("[");
    auto loop = scf::ForOp::create(b, index(0), sizes[axis], index(1));
    b.setInsertionPointToStart(loop.getBody());
    at.push_back(loop.getInductionVar());
    auto isLater = scf::IfOp::create(
        b, arith::CmpIOp::create(b, arith::CmpIPredicate::ne, at.back(), index(0)));
    b.setInsertionPointToStart(isLater.thenBlock());
    text((at.size() < sizes.size() ? ", \n" : ", ") + std::string(at.size(), ' '));
    b.setInsertionPointAfter(isLater);
    elements(shaped, at);
    b.setInsertionPointAfter(loop);
    text("]");
  }

  ImplicitLocOpBuilder b;
  SmallVector<Value> sizes;
};

bool replacePrint(func::CallOp call) {
  StringRef name = call.getCallee();
  if (!name.consume_front("print") || call.getNumResults() != 0 || call.getNumOperands() > 1)
    return false;
  if (call.getNumOperands() == 0) {
    StringRef mark = llvm::StringSwitch<StringRef>(name)
                         .Case("Open", "( ")
                         .Case("Close", " )")
                         .Case("Comma", ", ")
                         .Case("Newline", "\n")
                         .Default("");
    if (!mark.empty())
      Printer(call).text(mark);
    return !mark.empty();
  }
  Value value = call.getOperand(0);
  if (llvm::is_contained({"I64", "F16", "BF16", "F32", "F64"}, name) &&
      value.getType().isIntOrIndexOrFloat()) {
    Printer(call).number(value);
    return true;
  }
  while (isa_and_present<tensor::CastOp, memref::CastOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  if (!name.starts_with("Memref") || name.starts_with("MemrefShape") ||
      !isa<RankedTensorType, MemRefType>(value.getType()))
    return false;
  Printer(call).buffer(value, !cast<ShapedType>(call.getOperand(0).getType()).hasRank());
  return true;
}

bool replaceFileName(func::CallOp call) {
  auto function = call->getParentOfType<func::FuncOp>();
  if (call.getCallee() != "getTensorFilename" || call.getNumOperands() != 1 ||
      call.getNumResults() != 1 || !function || !function.isPublic() ||
      !function.symbolKnownUseEmpty(function->getParentOp()))
    return false;
  std::optional<int64_t> number = getConstantIntValue(call.getOperand(0));
  if (!number)
    return false;
  Builder b(call);
  DictionaryAttr name =
      b.getDictionaryAttr(b.getNamedAttr("mlc.name", b.getStringAttr("TENSOR" + Twine(*number))));
  auto isSameFile = [&](BlockArgument argument) {
    return function.getArgAttrDict(argument.getArgNumber()) == name &&
           argument.getType() == call.getType(0);
  };
  if (llvm::none_of(function.getArguments(), isSameFile) &&
      failed(function.insertArgument(function.getNumArguments(), call.getType(0), name,
                                     call.getLoc())))
    return false;
  call.getResult(0).replaceAllUsesWith(*llvm::find_if(function.getArguments(), isSameFile));
  return true;
}

} // namespace

void replaceRunnerCalls(ModuleOp module) {
  SymbolTable symbols(module);
  module.walk([&](func::CallOp call) {
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    if (!callee || !callee.isExternal())
      return;
    call.getContext()
        ->loadDialect<arith::ArithDialect, complex::ComplexDialect, scf::SCFDialect,
                      vector::VectorDialect>();
    if (replacePrint(call) || replaceFileName(call))
      call.erase();
  });
}

} // namespace mlc
