// Replaces attention with launches of its kernels.
#include "compiler/attention/mask.h"
#include "compiler/attention/match.h"
#include "compiler/attention/passes.h"
#include "compiler/attention/spec.h"
#include "compiler/kernels/form/cloner.h"
#include "compiler/kernels/form/links.h"
#include "compiler/kernels/launch/kernel_table.h"
#include "compiler/simplify/fusion.h"
#include "compiler/simplify/layer.h"
#include "compiler/support/invariant.h"
#include "compiler/support/steps.h"
#include "compiler/target/dot.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace mlc {

using linalg::GenericOp;

namespace {

// With more, there are enough rows for the threads, and their chunks' outcomes would be large.
constexpr int64_t mostFewRows = 32;

Size multiplyAll(ArrayRef<Size> shape) {
  Size count;
  for (const Size &size : shape)
    count = count * size;
  return count;
}

class AttentionFormer {
public:
  AttentionFormer(const Attention &attention, Sizes &sizes, KernelTable &kernels,
                  const Machine &machine, Precision precision)
      : attention(attention), sizes(sizes), kernels(kernels), machine(machine),
        precision(precision), b(attention.output->getLoc(), attention.output),
        spec{.guard = attention.guard, .batchLoops = attention.batchLoops},
        keys(attention.scoreShape.back()),
        rows(ArrayRef(attention.scoreShape).drop_front(attention.batchLoops).drop_back()) {
    for (const Size &size : rows)
      spec.knownRows *= size.isStatic() ? size.factor : 1;
  }

  // Returns a description, for people.
  std::string run() {
    rebuild();
    Value result =
        createEmpty(b, b.getLoc(), sizes, sizes.shapeOf(output.getResult(0)), b.getF32Type());
    bool isSplit = mayHaveFewRows();
    // A position must have the same bits in a prompt as alone, where rounding would gain nothing.
    spec.isInBf16 = precision != Precision::F32 && !isSplit && findBf16Dot(machine);
    if (isSplit)
      result = launch(AttentionPart::MergeOrWhole,
                      launch(AttentionPart::Chunks, nullptr, createOutcomes()), result);
    else
      result = launch(AttentionPart::Whole, nullptr, result);
    attention.output->replaceAllUsesWith(ValueRange(zeroEmptyRows(result)));
    return std::string("attention") + (spec.isInBf16 ? " in bf16" : "") +
           (spec.hasRange ? ", skipping hidden keys" : "") +
           (isSplit ? ", with the keys split among threads for a single position" : "");
  }

private:
  GenericOp multiply(const Input &left, const Input &right, ArrayRef<Size> features,
                     AffineMap result) {
    Shape loops = attention.scoreShape;
    llvm::append_range(loops, features);
    Location loc = b.getLoc();
    auto body = [&](OpBuilder &inner, ValueRange x) -> Value {
      Value first = toF32(inner, x[0]), second = toF32(inner, x[1]);
      return arith::AddFOp::create(inner, loc, x[2],
                                   arith::MulFOp::create(inner, loc, first, second));
    };
    return getProducer(
        createReduction(b, loc, sizes, loops, result, b.getF32Type(), {left, right}, body));
  }

  Value toF32(OpBuilder &inner, Value number) {
    return convertScalarToDtype(inner, b.getLoc(), number, b.getF32Type(),
                                /*isUnsignedCast=*/false);
  }

  // Writes the three operations anew, in the loops that the kernel wants.
  void rebuild() {
    unsigned axes = attention.scoreShape.size();
    auto firstAxes = [&](size_t features) {
      return b.getMultiDimIdentityMap(axes + features).getMajorSubMap(axes);
    };
    scores = createElementwise(b, b.getLoc(), sizes, attention.scoreShape, b.getF32Type(),
                               attention.scores,
                               [&](OpBuilder &inner, ValueRange x) { return toF32(inner, x[0]); });
    if (attention.scores.tensor != attention.products.tensor)
      ensure(inlineProducer(scores, *scores.getDpsInputOperand(0)), "the scores keep their loops");
    inlineMasks(scores, attention.batchLoops);

    b.setInsertionPoint(scores);
    products = multiply(attention.queries, attention.keys, attention.keyFeatures,
                        firstAxes(attention.keyFeatures.size()));
    Value product = addInput(scores, products.getResult(0), firstAxes(0));
    for (OpOperand *input : scores.getDpsInputOperands())
      if (input->get() == attention.products.tensor)
        scores.getMatchingBlockArgument(input).replaceAllUsesWith(product);
    pruneInputs(scores);
    if (!keys.isStatic() || keys.factor > chunkKeys) {
      for (const Input &counts : findSeenKeys(scores, product, sizes)) {
        addInput(scores, counts.tensor, counts.map);
        spec.hasRange = true;
      }
    }
    tidyBody(scores);

    b.setInsertionPoint(attention.output);
    output = multiply({scores.getResult(0), firstAxes(attention.valueFeatures.size())},
                      attention.values, attention.valueFeatures, attention.resultMap);
  }

  // Where each position attends to all, a single query has a single key.
  bool mayHaveFewRows() const {
    return spec.knownRows > 0 && spec.knownRows <= mostFewRows &&
           (keys.isStatic() ? keys.factor > chunkKeys : !llvm::is_contained(rows, keys));
  }

  // Empty unless there are few rows.
  Value createOutcomes() {
    auto valueOf = [&](const Size &size) {
      return getValueOrCreateConstantIndexOp(b, b.getLoc(), sizes.build(b, b.getLoc(), size));
    };
    int64_t known = spec.knownRows;
    OutcomeLayout layout(llvm::alignTo(known, chooseFewTileRows(known)),
                         multiplyAll(attention.valueFeatures).factor, machine);
    Size batch = multiplyAll(ArrayRef(attention.scoreShape).take_front(attention.batchLoops));
    Value chunks = b.createOrFold<arith::DivUIOp>(
        b.createOrFold<arith::AddIOp>(valueOf(keys), valueOf({chunkKeys - 1})),
        valueOf({chunkKeys}));
    Value count =
        b.createOrFold<arith::MulIOp>(chunks, valueOf(batch * Size{layout.bytes / floatBytes}));
    Value isFew = b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::eq,
                                                valueOf(multiplyAll(rows)), valueOf({known}));
    count = b.createOrFold<arith::SelectOp>(isFew, count, valueOf({0}));
    return tensor::EmptyOp::create(b, getAsOpFoldResult(count), b.getF32Type());
  }

  Value launch(AttentionPart part, Value outcomes, Value destination) {
    SmallVector<Location> places = {attention.products.tensor.getLoc(),
                                    attention.scores.tensor.getLoc(), b.getLoc()};
    func::FuncOp kernel = createKernel(b.getFusedLoc(places));
    Cloner cloner(kernel);
    cloner.clone(products);
    cloner.clone(scores);
    ValueRange results = cloner.clone(output)->getResults();
    if (outcomes)
      cloner.addArgument(outcomes);
    bool isChunks = part == AttentionPart::Chunks;
    if (isChunks)
      kernel.front().addArgument(destination.getType(), b.getLoc());
    finishKernel(kernel, isChunks ? ValueRange() : results);
    spec.part = part;
    spec.attach(kernel);
    Location loc = kernel.getLoc();
    return LaunchOp::create(b, loc,
                            kernels.add(kernel, isChunks ? "attention_chunks" : "attention"),
                            cloner.inputs, destination, {false})
        .getResult(0);
  }

  Value zeroEmptyRows(Value result) {
    if (!attention.emptyRows)
      return result;
    return mapElements(
        b, b.getLoc(), sizes, result, b.getF32Type(), *attention.emptyRows,
        [&](OpBuilder &at, ValueRange x) -> Value {
          ImplicitLocOpBuilder inner(b.getLoc(), at);
          Value bottom =
              arith::ConstantOp::create(inner, b.getFloatAttr(x[1].getType(), -INFINITY));
          Value isEmpty = arith::CmpFOp::create(inner, arith::CmpFPredicate::OEQ, x[1], bottom);
          return arith::SelectOp::create(
              inner, isEmpty, arith::ConstantOp::create(inner, b.getF32FloatAttr(0)), x[0]);
        });
  }

  const Attention &attention;
  Sizes &sizes;
  KernelTable &kernels;
  const Machine &machine;
  Precision precision;
  ImplicitLocOpBuilder b;
  AttentionSpec spec;
  Size keys;
  ArrayRef<Size> rows;
  GenericOp products, scores, output;
};

} // namespace

void addAttentionFormationPasses(OpPassManager &pm, const Machine &machine, Precision precision,
                                 const Explainer &explainer) {
  addPassesIfAny(
      pm, "attention-kernels", isOneOf<math::ExpOp>, [&, precision](OpPassManager &steps) {
        addStep(steps, "form-attention", [&, precision](ModuleOp module) {
          KernelTable kernels(module);
          for (func::FuncOp function : llvm::to_vector(module.getOps<func::FuncOp>())) {
            Sizes sizes(function);
            for (GenericOp op : collectGenerics(function))
              if (std::optional<Attention> attention = Attention::match(op, sizes))
                explainer.explain(
                    Remark::Topic::Product, op.getLoc(),
                    AttentionFormer(*attention, sizes, kernels, machine, precision).run());
            eraseDeadOps(function);
          }
          return success();
        });
        // Layers with one mask then share the search for its keys.
        steps.addNestedPass<func::FuncOp>(createCSEPass());
      });
}

} // namespace mlc
