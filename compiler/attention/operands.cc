#include "compiler/attention/operands.h"

#include "compiler/constants/constants.h"
#include "compiler/emit/fast_math.h"
#include "compiler/support/invariant.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlc {

// Loops that start at 0, with their sizes where those are static.
static Nest makeLoops(linalg::GenericOp op) {
  Nest nest;
  for (int64_t size : getStaticLoopSizes(op))
    nest.sizes.push_back(ShapedType::isStatic(size) ? size : 0);
  nest.origins.resize(nest.sizes.size());
  return nest;
}

static Index offsetOf(const Access &access, ArrayRef<Index> point) {
  Index offset;
  for (auto [index, stride] : llvm::zip(point, access.strides))
    offset = offset + index * stride;
  return offset;
}

FeatureTensor::FeatureTensor(Kernel &kernel, OpOperand &operand, Value tensor, unsigned keyLoop)
    : b(&kernel.b) {
  auto op = cast<linalg::GenericOp>(operand.getOwner());
  nest = makeLoops(op);
  kernel.makeSource(nest, tensor, op.getMatchingIndexingMap(&operand));
  features = llvm::to_vector<4>(llvm::seq(keyLoop + 1, op.getNumLoops()));
  count = nest.size(features).constant();
}

Address FeatureTensor::at(ArrayRef<Index> point, const Index &key) const {
  const Access &access = nest.accesses[0];
  return b->advance(b->advance(access.base, offsetOf(access, point)), key * keyStride());
}

int64_t FeatureTensor::bytes() const { return count * getElementBytes(nest.accesses[0].element); }

void FeatureTensor::forEachVector(function_ref<void(const Index &, const Lanes &)> body) const {
  b->forEachVector(count, b->machine.lanes, body);
}

Value FeatureTensor::load(Address start, const Index &first, const Lanes &lanes) const {
  const Access &access = nest.accesses[0];
  auto place = [&](const Index &feature) {
    return b->advance(start, nest.offset(0, features, feature));
  };
  Value vector = b->number(VectorType::get(lanes.count, access.element), 0);
  if (nest.isLinear(0, features)) {
    Value loaded = b->splat(
        mlc::load(*b, place(first), access.element, lanes, access.strides.back()), lanes.count);
    vector =
        lanes.isFull() ? loaded : arith::SelectOp::create(*b, laneMask(*b, lanes), loaded, vector);
  } else {
    for (int64_t lane = 0; lane < lanes.active.constant(); ++lane)
      vector = vector::InsertOp::create(*b, mlc::load(*b, place(first + lane), access.element),
                                        vector, lane);
  }
  return widenToF32(*b, vector);
}

void FeatureTensor::store(Value vector, Address start, const Index &first,
                          const Lanes &lanes) const {
  auto place = [&](const Index &feature) {
    return b->advance(start, nest.offset(0, features, feature));
  };
  if (nest.isLinear(0, features))
    return mlc::store(*b, vector, place(first), lanes, nest.accesses[0].strides.back());
  for (int64_t lane = 0; lane < lanes.active.constant(); ++lane)
    mlc::store(*b, vector::ExtractOp::create(*b, vector, lane), place(first + lane));
}

AttentionOperands::AttentionOperands(KernelBuilder &b, const Call &call)
    : b(b), spec(expect(AttentionSpec::of(call.function), "attention's kernel has a spec")),
      kernel(b, call) {
  linalg::GenericOp products = kernel.links[0].reduction, output = kernel.links[2].reduction;
  scores = kernel.links[1].elementwise;
  sizes = kernel.sizesOf(scores.getResult(0));
  unsigned keyLoop = sizes.size() - 1;
  auto bind = [&](linalg::GenericOp op, unsigned number) {
    return FeatureTensor(kernel, op->getOpOperand(number), op->getOperand(number), keyLoop);
  };
  queries = bind(products, 0);
  keys = bind(products, 1);
  values = bind(output, 1);
  if (spec.part != AttentionPart::Chunks)
    result = FeatureTensor(kernel, *output.getDpsInitOperand(0), output.getResult(0), keyLoop);
  if (spec.part != AttentionPart::Whole)
    outcomes = kernel.windows.at(func::FuncOp(call.function).getArguments().back()).view.base;

  scoreNest = makeLoops(scores);
  for (OpOperand *input : scores.getDpsInputOperands())
    scoreInputs.push_back(
        input->get() == products.getResult(0)
            ? Source{Source::Accumulator}
            : kernel.makeSource(scoreNest, input->get(), scores.getMatchingIndexingMap(input)));
}

Point AttentionOperands::locate(const Index &batch) const {
  return delinearize(batch, ArrayRef(sizes).take_front(spec.batchLoops));
}

Point AttentionOperands::locate(const Point &batch, const Index &row) const {
  Point point = batch;
  point.append(delinearize(row, rowSizes()));
  return point;
}

Value AttentionOperands::read(const Source &source, const Point &row, const Index &key,
                              const Lanes &lanes) {
  if (source.kind != Source::Memory)
    return source.scalar;
  const Access &access = scoreNest.accesses[source.access];
  Address start = b.advance(access.base, offsetOf(access, row));
  return load(b, b.advance(start, key * access.strides.back()), access.element, lanes,
              access.strides.back());
}

Range AttentionOperands::findSeenKeys(const Point &batch, const Range &rows) {
  if (!spec.hasRange)
    return {0, countKeys()};
  Value none = b.i64(0);
  KernelBuilder::Values counts = b.loop(rows, {none, none}, [&](const Index &row, ValueRange most) {
    Point point = locate(batch, row);
    KernelBuilder::Values next;
    for (auto [source, sofar] : llvm::zip_equal(ArrayRef(scoreInputs).take_back(2), most)) {
      Index count =
          b.toIndex(arith::ExtUIOp::create(b, b.getI64Type(), read(source, point, 0, {})));
      // To a row that sees no key, all may look alike. And the counts have only 31 bits.
      Value isKnown = arith::AndIOp::create(b, b.less(0, count), b.less(countKeys(), INT32_MAX));
      next.push_back(b.i64(max(b.toIndex(sofar), b.select(isKnown, count, countKeys()))));
    }
    return next;
  });
  return {countKeys() - b.toIndex(counts[0]), b.toIndex(counts[1])};
}

Value AttentionOperands::score(Value products, const Point &row, const Index &firstKey,
                               const Lanes &lanes) {
  KernelBuilder::Values arguments;
  for (auto [source, element] : llvm::zip(scoreInputs, scores.getBody()->getArguments()))
    arguments.push_back(source.kind == Source::Accumulator ? products
                        : element.use_empty()              ? nullptr
                                                           : read(source, row, firstKey, lanes));
  auto indexOf = [&](unsigned loop) {
    return loop < row.size() ? LoopIndex{row[loop]} : LoopIndex{firstKey, 1};
  };
  return b.splat(emitBody(b, *scores.getBody(), arguments, lanes, kernel.captures, indexOf)[0],
                 lanes.count);
}

} // namespace mlc
