#include "compiler/sparse/types.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::sparse_tensor;

namespace mlc::sparse {
namespace {

bool printLevelExpr(raw_ostream &out, AffineExpr expr) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  auto dim = dyn_cast<AffineDimExpr>(binary ? binary.getLHS() : expr);
  if (!dim)
    return false;
  out << " d" << dim.getPosition();
  if (!binary)
    return true;
  auto block = dyn_cast<AffineConstantExpr>(binary.getRHS());
  bool isQuotient = expr.getKind() == AffineExprKind::FloorDiv;
  if (!block || !(isQuotient || expr.getKind() == AffineExprKind::Mod))
    return false;
  out << (isQuotient ? '/' : '%') << block.getValue();
  return true;
}

bool printLevelType(raw_ostream &out, LevelType level) {
  if (isBatchLT(level))
    return false;
  out << ':' << toFormatString(level.getLvlFmt());
  if (isNOutOfMLT(level))
    out << getN(level);
  out << (isUniqueLT(level) ? "" : ",nonunique") << (isOrderedLT(level) ? "" : ",nonordered");
  return true;
}

} // namespace

bool hasFiller(Type type) {
  SparseTensorEncodingAttr encoding = getSparseTensorEncoding(type);
  return !encoding || encoding.getLvlTypes().back().isa<LevelFormat::Dense, LevelFormat::NOutOfM>();
}

bool hasSparseOperandOrResult(Operation *op) {
  auto sparse = [](Type type) { return isSparse(type); };
  return llvm::any_of(op->getOperandTypes(), sparse) || llvm::any_of(op->getResultTypes(), sparse);
}

SmallVector<func::FuncOp> getSparseFunctions(ModuleOp module) {
  SmallVector<func::FuncOp> functions;
  for (func::FuncOp function : module.getOps<func::FuncOp>()) {
    WalkResult found = function.walk([](Operation *op) {
      return hasSparseOperandOrResult(op) || isa_and_present<SparseTensorDialect>(op->getDialect())
                 ? WalkResult::interrupt()
                 : WalkResult::advance();
    });
    if (found.wasInterrupted() ||
        llvm::any_of(function.getArgumentTypes(), [](Type type) { return isSparse(type); }))
      functions.push_back(function);
  }
  return functions;
}

// The runtime's parser is the one judge of what it can store, so this goes by way of text.
std::optional<MlcSparseType> describe(Type type) {
  SparseTensorType tensor(cast<RankedTensorType>(type));
  std::string text;
  llvm::raw_string_ostream out(text);
  for (int64_t size : tensor.getDimShape())
    out << (ShapedType::isDynamic(size) ? "?" : std::to_string(size)) << 'x';
  if (tensor.getElementType().isIndex())
    out << "i64";
  else
    out << tensor.getElementType();
  for (auto [expr, level] :
       llvm::zip(tensor.getExpandedDimToLvl().getResults(), tensor.getLvlTypes()))
    if (!printLevelExpr(out, expr) || !printLevelType(out, level))
      return std::nullopt;
  if (tensor.getPosWidth() != 0)
    out << " pos" << tensor.getPosWidth();
  if (tensor.getCrdWidth() != 0)
    out << " crd" << tensor.getCrdWidth();
  MlcSparseType described;
  if (!mlcSparseParseType(text.c_str(), &described))
    return std::nullopt;
  return described;
}

MlcSparseType getRuntimeType(Type type) {
  if (std::optional<MlcSparseType> described = describe(type))
    return *described;
  llvm::report_fatal_error(llvm::formatv("the runtime cannot store {0}", type));
}

std::string print(const MlcSparseType &type) {
  std::string text(mlcSparsePrintType(&type, nullptr, 0), ' ');
  mlcSparsePrintType(&type, text.data(), text.size() + 1);
  return text;
}

RankedTensorType getBytesType(MLIRContext *context) {
  return RankedTensorType::get({ShapedType::kDynamic}, IntegerType::get(context, 8));
}

Value castTo(OpBuilder &builder, Location loc, Type type, Value value) {
  SmallVector<Value> results;
  builder.createOrFold<UnrealizedConversionCastOp>(results, loc, type, value);
  return results.front();
}

} // namespace mlc::sparse
