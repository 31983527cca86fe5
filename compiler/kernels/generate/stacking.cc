#include "compiler/kernels/generate/stacking.h"

#include "compiler/constants/constants.h"
#include "compiler/dialect/dialect.h"
#include "compiler/kernels/link.h"

using namespace mlir;

namespace mlc {
namespace {

// Of a type with exactly one open size.
std::optional<unsigned> findRowAxis(Type type) {
  auto shaped = dyn_cast<ShapedType>(type);
  if (!shaped || shaped.getNumDynamicDims() != 1)
    return std::nullopt;
  return llvm::find(shaped.getShape(), ShapedType::kDynamic) - shaped.getShape().begin();
}

bool isOpen(Value value) {
  auto shaped = dyn_cast<ShapedType>(value.getType());
  return shaped && !shaped.hasStaticShape();
}

// Whether one parallel loop runs along every open size and nothing else, and the body can tell
// neither which row it is at nor what another holds.
bool keepsRowsApart(linalg::GenericOp op) {
  OpOperand *output = op.getDpsInitOperand(0);
  std::optional<unsigned> outputAxis = findRowAxis(output->get().getType());
  if (!outputAxis)
    return false;
  AffineExpr rows = op.getMatchingIndexingMap(output).getResult(*outputAxis);
  auto loop = dyn_cast<AffineDimExpr>(rows);
  if (!loop)
    return false;
  for (OpOperand &operand : op->getOpOperands())
    for (auto [size, index] :
         llvm::zip_equal(op.getShape(&operand), op.getMatchingIndexingMap(&operand).getResults()))
      if (ShapedType::isDynamic(size) ? index != rows : index.isFunctionOfDim(loop.getPosition()))
        return false;
  auto looksAcross = [&](Operation *inner) {
    auto index = dyn_cast<linalg::IndexOp>(inner);
    return (index && index.getDim() == loop.getPosition()) ||
                   llvm::any_of(inner->getOperands(), isOpen)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return !op.getBody()->walk(looksAcross).wasInterrupted();
}

// Only a kernel of one direct link needs the same scratch for any rows.
bool isOneProductOfRows(func::FuncOp kernel) {
  Operation *last = kernel.front().getTerminator()->getOperand(0).getDefiningOp();
  Link link = Link::endingAt(last);
  if (!Packing::of(link.reduction) || link.isWinograd())
    return false;
  return llvm::all_of(kernel.front(), [&](Operation &op) {
    if (auto generic = dyn_cast<linalg::GenericOp>(op))
      return llvm::is_contained(link.generics(), generic) && keepsRowsApart(generic);
    return isa<arith::ConstantOp, tensor::EmptyOp, linalg::FillOp, UnpackOp, func::ReturnOp>(op);
  });
}

// Appends the words of one of the kernel's arguments or results. False if it cannot be stacked.
bool describe(Value formal, Type type, SmallVector<Attribute> &words) {
  constexpr int64_t wordBytes = sizeof(int64_t);
  auto add = [&](WordRole role, int64_t bytes = 0, int64_t planes = 0) {
    words.push_back(WordAttr::get(type.getContext(), role, bytes, planes));
  };
  auto buffer = dyn_cast<MemRefType>(type);
  if (buffer && !buffer.getLayout().isIdentity())
    return false;
  if (isOpen(formal)) {
    std::optional<unsigned> axis = findRowAxis(buffer);
    if (!axis)
      return false;
    ArrayRef<int64_t> shape = buffer.getShape();
    add(isa<BlockArgument>(formal) ? WordRole::InputRows : WordRole::OutputRows,
        llvm::product_of(shape.drop_front(*axis + 1), getElementBytes(buffer.getElementType())),
        llvm::product_of(shape.take_front(*axis)));
    add(WordRole::RowCount);
    return true;
  }
  if (llvm::any_of(formal.getUsers(), llvm::IsaPred<tensor::EmptyOp>)) {
    add(WordRole::RowCount);
    return llvm::all_of(formal.getUsers(), llvm::IsaPred<tensor::EmptyOp>);
  }
  int64_t bytes = buffer || isa<PackedBufferType>(type) ? wordBytes : getElementBytes(type);
  add(WordRole::Shared, bytes);
  return bytes <= wordBytes;
}

} // namespace

ArrayAttr findStacking(func::FuncOp kernel, TypeRange types) {
  if (!isOneProductOfRows(kernel))
    return nullptr;
  SmallVector<Value> formals(kernel.getArguments());
  llvm::append_range(formals, kernel.front().getTerminator()->getOperands());
  SmallVector<Attribute> words;
  for (auto [formal, type] : llvm::zip_equal(formals, types))
    if (!describe(formal, type, words))
      return nullptr;
  return ArrayAttr::get(kernel.getContext(), words);
}

} // namespace mlc
