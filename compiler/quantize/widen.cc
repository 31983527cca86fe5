// Some CPUs multiply bytes exactly only as 16-bit numbers.
#include "compiler/constants/constants.h"
#include "compiler/plan/plan.h"
#include "compiler/quantize/steps.h"
#include "compiler/simplify/layer.h"
#include "compiler/support/invariant.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"

using namespace mlir;

namespace mlc {

namespace {

class Widener {
public:
  explicit Widener(func::FuncOp function)
      : sizes(function), words(IntegerType::get(function.getContext(), 16)) {}

  void widen(const MatrixProduct &layer) {
    bool isUnsigned = layer.left.cast == Factor::Cast::ExtendUnsigned;
    Value wide = twins.lookup({layer.left.tensor(), isUnsigned});
    if (!wide)
      wide = createTwin(layer, isUnsigned);
    layer.left.operand->set(wide);

    BlockArgument element = layer.op.getMatchingBlockArgument(layer.left.operand);
    Operation *extension = *element.user_begin();
    element.setType(words);
    IRRewriter rewriter(extension);
    rewriter.replaceOpWithNewOp<arith::ExtSIOp>(extension, layer.sumType(), element);
  }

private:
  Value convert(OpBuilder &builder, Value tensor, Type type, bool isUnsigned) {
    Location loc = tensor.getLoc();
    return mapElements(builder, loc, sizes, tensor, type, {}, [&](OpBuilder &b, ValueRange x) {
      return convertScalarToDtype(b, loc, x[0], type, isUnsigned);
    });
  }

  // Converts before any pad, where that joins the activation's producer.
  Value createWide(OpBuilder &builder, Value bytes, bool isUnsigned) {
    auto pad = bytes.getDefiningOp<tensor::PadOp>();
    Value padding = pad ? pad.getConstantPaddingValue() : nullptr;
    if (!padding || pad->isAncestor(padding.getParentBlock()->getParentOp()))
      return convert(builder, bytes, words, isUnsigned);
    Value source = convert(builder, pad.getSource(), words, isUnsigned);
    return tensor::PadOp::create(
        builder, pad.getLoc(), pad.getType().clone(words), source, pad.getMixedLowPad(),
        pad.getMixedHighPad(),
        convertScalarToDtype(builder, pad.getLoc(), padding, words, isUnsigned));
  }

  // The activation's other readers, such as the sums of its rows, then read the wide twin too, so
  // that the bytes need not be stored beside it.
  Value createTwin(const MatrixProduct &layer, bool isUnsigned) {
    Value bytes = layer.left.tensor();
    Operation *producer = bytes.getDefiningOp();
    if (!isa_and_present<linalg::GenericOp, tensor::PadOp>(producer)) {
      OpBuilder builder(layer.op);
      return createWide(builder, bytes, isUnsigned);
    }
    auto uses = llvm::to_vector(llvm::make_pointer_range(bytes.getUses()));
    OpBuilder builder(producer->getNextNode());
    Value wide = createWide(builder, bytes, isUnsigned);
    Value standIn = convert(builder, wide, builder.getI8Type(), isUnsigned);
    for (OpOperand *use : uses)
      use->set(standIn);
    return twins[{standIn, isUnsigned}] = wide;
  }

  Sizes sizes;
  Type words;
  DenseMap<std::pair<Value, unsigned>, Value> twins;
};

} // namespace

void widenActivations(func::FuncOp function) {
  Widener widener(function);
  for (linalg::GenericOp op : collectGenerics(function)) {
    if (std::optional<Plan> plan = Plan::of(op); !plan || plan->numbers != Numbers::Widened)
      continue;
    Product product = expect(Product::match(op), "only products have plans");
    widener.widen(expect(product.withWeight(isStoredConstant), "only layers are widened"));
  }
  eraseDeadOps(function);
}

} // namespace mlc
