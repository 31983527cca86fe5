// Some CPUs multiply bytes exactly only as 16-bit numbers, and some only if they are signed.
#include "compiler/constants/constants.h"
#include "compiler/plan/plan.h"
#include "compiler/quantize/steps.h"
#include "compiler/simplify/layer.h"
#include "compiler/support/invariant.h"
#include "compiler/support/loop_sizes.h"
#include "compiler/target/dot.h"
#include "compiler/weights/packer.h"
#include "compiler/weights/rearrange.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"

using namespace mlir;

namespace mlc {

namespace {

enum class Recoding : uint8_t { ExtendSigned, ExtendUnsigned, Subtract128 };

// Gives `x` the type, in either direction.
Value recode(OpBuilder &b, Value x, Type type, Recoding recoding) {
  if (recoding != Recoding::Subtract128)
    return convertScalarToDtype(b, x.getLoc(), x, type, recoding == Recoding::ExtendUnsigned);
  return b.createOrFold<arith::XOrIOp>(x.getLoc(), x,
                                       arith::ConstantIntOp::create(b, x.getLoc(), INT8_MIN, 8));
}

class Recoder {
public:
  explicit Recoder(func::FuncOp function) : sizes(function) {}

  // The product then reads signed numbers.
  void replaceActivation(const MatrixProduct &layer, Recoding recoding) {
    Value twin = twins.lookup({layer.left.tensor(), static_cast<unsigned>(recoding)});
    if (!twin)
      twin = createTwin(layer, recoding);
    layer.left.operand->set(twin);

    BlockArgument element = layer.op.getMatchingBlockArgument(layer.left.operand);
    Operation *extension = *element.user_begin();
    element.setType(getElementTypeOrSelf(twin));
    IRRewriter rewriter(extension);
    rewriter.replaceOpWithNewOp<arith::ExtSIOp>(extension, layer.sumType(), element);
  }

  // sum(a * w) = sum((a - 128) * w) + 128 * sum(w)
  void addBack128(const MatrixProduct &layer) {
    Loops depth = layer.depth(), others = without(getLoops(layer.right.map()), depth);
    WeightView weight = WeightView::of(viewWeight(layer.right, {}, depth, others));
    std::vector<uint32_t> sums(weight.columns.size());
    for (int64_t term : weight.depth)
      for (auto [sum, column] : llvm::zip_equal(sums, weight.columns))
        sum += -INT8_MIN * static_cast<int8_t>(weight.data[term + column]);

    OpBuilder builder(layer.op);
    Location loc = layer.op.getLoc();
    MutableArrayRef<char> bytes =
        allocateConstantBytes(builder.getContext(), sums.size() * sizeof(uint32_t));
    std::memcpy(bytes.data(), sums.data(), bytes.size());
    auto toColumn =
        AffineMap::getMultiDimMapWithTargets(layer.op.getNumLoops(), others, builder.getContext());
    auto type = RankedTensorType::get(
        applyPermutationMap<int64_t>(toColumn, getStaticLoopSizes(layer.op)), layer.sumType());
    Input constant{createConstant(builder, loc, type, bytes), Layer{layer}.overResult(toColumn)};
    appendElementwise(layer.op, sizes, layer.sumType(), constant, [&](OpBuilder &b, ValueRange x) {
      return arith::AddIOp::create(b, loc, x[0], x[1]);
    });
  }

private:
  Value convert(OpBuilder &builder, Value tensor, Type type, Recoding recoding) {
    return mapElements(builder, tensor.getLoc(), sizes, tensor, type, {},
                       [&](OpBuilder &b, ValueRange x) { return recode(b, x[0], type, recoding); });
  }

  // Converts before any pad, where that joins the activation's producer.
  Value createRecoded(OpBuilder &builder, Value bytes, Recoding recoding) {
    Type type = builder.getIntegerType(recoding == Recoding::Subtract128 ? 8 : 16);
    auto pad = bytes.getDefiningOp<tensor::PadOp>();
    Value padding = pad ? pad.getConstantPaddingValue() : nullptr;
    if (!padding || pad->isAncestor(padding.getParentBlock()->getParentOp()))
      return convert(builder, bytes, type, recoding);
    Value source = convert(builder, pad.getSource(), type, recoding);
    return tensor::PadOp::create(builder, pad.getLoc(), pad.getType().clone(type), source,
                                 pad.getMixedLowPad(), pad.getMixedHighPad(),
                                 recode(builder, padding, type, recoding));
  }

  // The activation's other readers, such as the sums of its rows, then read the twin too, so that
  // the bytes need not be stored beside it.
  Value createTwin(const MatrixProduct &layer, Recoding recoding) {
    Value bytes = layer.left.tensor();
    Operation *producer = bytes.getDefiningOp();
    if (!isa_and_present<linalg::GenericOp, tensor::PadOp>(producer)) {
      OpBuilder builder(layer.op);
      return createRecoded(builder, bytes, recoding);
    }
    auto uses = llvm::to_vector(llvm::make_pointer_range(bytes.getUses()));
    OpBuilder builder(producer->getNextNode());
    Value twin = createRecoded(builder, bytes, recoding);
    Value standIn = convert(builder, twin, builder.getI8Type(), recoding);
    for (OpOperand *use : uses)
      use->set(standIn);
    return twins[{standIn, static_cast<unsigned>(recoding)}] = twin;
  }

  Sizes sizes;
  DenseMap<std::pair<Value, unsigned>, Value> twins;
};

} // namespace

void recodeActivations(func::FuncOp function, const Machine &machine) {
  Recoder recoder(function);
  for (linalg::GenericOp op : collectGenerics(function)) {
    std::optional<Plan> plan = Plan::of(op);
    if (!plan)
      continue;
    bool takesSigned = plan->numbers == Numbers::Signed ||
                       (plan->numbers == Numbers::Int8 &&
                        plan->findDot(machine)->left == DotInstruction::Number::I8);
    if (!takesSigned && plan->numbers != Numbers::Widened)
      continue;
    Product product = expect(Product::match(op), "only products have plans");
    MatrixProduct layer = expect(product.withWeight(isStoredConstant), "only layers are recoded");
    bool isUnsigned = layer.left.cast == Factor::Cast::ExtendUnsigned;
    recoder.replaceActivation(layer, takesSigned  ? Recoding::Subtract128
                                     : isUnsigned ? Recoding::ExtendUnsigned
                                                  : Recoding::ExtendSigned);
    if (takesSigned)
      recoder.addBack128(layer);
  }
  eraseDeadOps(function);
}

} // namespace mlc
