#include "compiler/kernels/generate/kernel.h"

#include "compiler/constants/constants.h"
#include "compiler/emit/arguments.h"
#include "compiler/kernels/linear_form.h"
#include "compiler/plan/crossed.h"
#include "compiler/support/sums.h"

using namespace mlir;

namespace mlc {

// The argument, tensor.empty or pad that gives a tensor its shape.
static Value shapeSource(Value tensor) {
  while (auto op = tensor.getDefiningOp<linalg::LinalgOp>())
    tensor = op.getDpsInits()[cast<OpResult>(tensor).getResultNumber()];
  return tensor;
}

// The operands' axes that `loop` runs along from end to end.
static SmallVector<std::pair<Value, unsigned>> getSpanned(linalg::GenericOp op, unsigned loop) {
  SmallVector<std::pair<Value, unsigned>> spanned;
  for (OpOperand &operand : op->getOpOperands())
    for (auto [axis, index] : llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults()))
      if (index == getAffineDimExpr(loop, op.getContext()))
        spanned.emplace_back(operand.get(), axis);
  return spanned;
}

Kernel::Kernel(KernelBuilder &b, const Call &call) : b(b) {
  auto [function, types, values] = call;
  for (Operation &op : function.front()) {
    if (isa<linalg::GenericOp, tensor::PadOp>(op) && !op.hasAttr(fusedAttrName))
      links.push_back(Link::endingAt(&op));
    auto generic = dyn_cast<linalg::GenericOp>(op);
    for (unsigned loop = 0; generic && loop < generic.getNumLoops(); ++loop) {
      SmallVector<Dimension> spanned = getSpanned(generic, loop);
      for (auto [tensor, axis] : spanned)
        equalDimensions.unionSets({shapeSource(spanned[0].first), spanned[0].second},
                                  {shapeSource(tensor), axis});
    }
  }

  SmallVector<Value> formals(function.getArguments());
  llvm::append_range(formals, function.front().getTerminator()->getOperands());
  SmallVector<Value> dense;
  for (auto [formal, given] : llvm::zip_equal(formals, types)) {
    if (auto type = dyn_cast<MemRefType>(given)) {
      auto [view, sizes] = takeBuffer(b, type, values);
      for (auto [axis, size] : llvm::enumerate(sizes))
        givenSizes[{shapeSource(formal), axis}] = size;
      if (type.getLayout().isIdentity())
        dense.push_back(formal);
      windows[formal] = {view, SmallVector<Index>(type.getRank())};
    } else if (isa<PackedBufferType>(given)) {
      packedWeights[formal] = {takeValue(values)};
    } else {
      captures.scalars[formal] = takeValue(values);
    }
  }
  for (BlockArgument argument : function.getArguments())
    if (function.getArgAttr(argument.getArgNumber(), turnAttrName))
      turn = indexOf(argument);
  // Made from the sizes that stand for all equal ones, strides show which loops can merge.
  for (Value tensor : dense) {
    View &view = windows[tensor].view;
    view.strides = rowMajorStrides(sizesOf(tensor), getElementBytes(view.element));
  }
  for (auto &[tensor, window] : windows)
    captures.tensors[tensor] = window.view;
}

Index Kernel::sizeOf(Dimension dimension) {
  auto getStatic = [](Dimension of) {
    return cast<ShapedType>(of.first.getType()).getDimSize(of.second);
  };
  if (ShapedType::isStatic(getStatic(dimension)))
    return getStatic(dimension);
  dimension.first = shapeSource(dimension.first);
  equalDimensions.insert(dimension);
  std::optional<Index> given;
  for (Dimension member : equalDimensions.members(dimension)) {
    if (ShapedType::isStatic(getStatic(member)))
      return getStatic(member);
    if (auto found = givenSizes.find(member); !given && found != givenSizes.end())
      given = found->second;
  }
  if (given)
    return *given;
  auto [tensor, axis] = equalDimensions.getLeaderValue(dimension);
  // A pad's size comes from its source, which may be in the same class, so any other member first.
  for (Dimension member : equalDimensions.members(dimension))
    if (auto empty = member.first.getDefiningOp<tensor::EmptyOp>())
      return indexOf(empty.getDynamicSize(member.second));
  auto pad = cast<tensor::PadOp>(tensor.getDefiningOp());
  return sizeOf({pad.getSource(), axis}) + indexOf(pad.getMixedLowPad()[axis]) +
         indexOf(pad.getMixedHighPad()[axis]);
}

SmallVector<Index> Kernel::sizesOf(Value tensor) {
  return llvm::map_to_vector(llvm::seq<unsigned>(cast<ShapedType>(tensor.getType()).getRank()),
                             [&](unsigned axis) { return sizeOf({tensor, axis}); });
}

Box Kernel::wholeOf(Value tensor) {
  return llvm::map_to_vector(sizesOf(tensor), [](const Index &size) { return Span{0, size}; });
}

Index Kernel::indexOf(OpFoldResult value) {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return *constant;
  return b.toIndex(captures.scalars.at(cast<Value>(value)));
}

Value Kernel::scalarOf(Value value) {
  if (auto fill = value.getDefiningOp<linalg::FillOp>())
    return scalarOf(fill.value());
  if (auto empty = value.getDefiningOp<tensor::EmptyOp>())
    return b.number(empty.getType().getElementType(), 0);
  if (auto constant = value.getDefiningOp<arith::ConstantOp>()) {
    auto splat = dyn_cast<SplatElementsAttr>(constant.getValue());
    return b.constant(splat ? splat.getSplatValue<TypedAttr>() : constant.getValue());
  }
  return captures.scalars.lookup(value);
}

Box Kernel::loopsOf(const Link &link, const Box &box) {
  Box loops = box;
  linalg::GenericOp reduction = link.reduction;
  for (unsigned loop = box.size(); reduction && loop < reduction.getNumLoops(); ++loop)
    loops.push_back({0, sizeOf(getSpanned(reduction, loop).front())});
  return loops;
}

static Nest makeLoops(const Box &loops, unsigned parallelLoops, const Captures &captures) {
  Nest nest{.parallelLoops = parallelLoops, .captures = &captures};
  for (const Span &loop : loops) {
    nest.origins.push_back(loop.origin);
    nest.sizes.push_back(loop.size);
  }
  return nest;
}

Source Kernel::makeSource(Nest &nest, Value value, AffineMap map) {
  if (Value scalar = scalarOf(value))
    return {.kind = Source::Scalar, .scalar = scalar};
  const auto &[view, origins] = windows.at(value);
  Access access{view.base, view.element, SmallVector<Index>(nest.sizes.size())};
  Index offset;
  for (auto [axis, expression] : llvm::enumerate(map.getResults())) {
    LinearForm form = LinearForm::of(expression, nest.sizes.size());
    Index first = form.constant;
    for (auto [loop, factor] : llvm::enumerate(form.factors)) {
      first = first + nest.origins[loop] * factor;
      access.strides[loop] = access.strides[loop] + view.strides[axis] * factor;
    }
    offset = offset + (first - origins[axis]) * view.strides[axis];
  }
  access.base = b.advance(view.base, offset);

  if (view.hasPaddedRows && map.isProjectedPermutation())
    access.paddedLoop = map.getDimPosition(map.getNumResults() - 1);
  return nest.addAccess(access);
}

static bool slidesAlongOpenSize(linalg::GenericOp op) {
  auto isWindow = [&](AffineExpr index) {
    return llvm::count_if(llvm::seq(op.getNumLoops()),
                          [&](unsigned loop) { return index.isFunctionOfDim(loop); }) > 1;
  };
  for (OpOperand *input : op.getDpsInputOperands())
    for (auto [size, index] :
         llvm::zip_equal(op.getShape(input), op.getMatchingIndexingMap(input).getResults()))
      if (ShapedType::isDynamic(size) && isWindow(index))
        return true;
  return false;
}

Source Kernel::makePackedSource(Nest &nest, linalg::GenericOp reduction, const Plan &plan,
                                const Packing &packing) {
  const Format &format = packing.format;
  OpOperand *operand = &reduction->getOpOperand(packing.operand);
  auto unpack = operand->get().getDefiningOp<UnpackOp>();
  SmallVector<int64_t> sizes = getStaticLoopSizes(reduction);
  Type element = unpack.getType().getElementType();
  Access access{{}, format.element, SmallVector<Index>(nest.sizes.size())};

  int64_t stride = format.blocks ? format.getBlockLayout().recordBytes()
                                 : format.panel * getElementBytes(access.element);
  int64_t columns = 1;
  for (unsigned loop = nest.sizes.size(); loop-- > nest.parallelLoops;
       stride *= nest.sizes[loop].constant())
    access.strides[loop] = stride;
  int64_t panelBytes =
      format.encoding == Encoding::Crossed ? format.getCrossedLayout().panelBytes() : stride;
  for (unsigned loop : packing.columns)
    columns *= sizes[loop];
  stride *= llvm::divideCeilSigned(columns, format.panel);
  Index offset = packing.columns.empty()
                     ? 0
                     : nest.origins[packing.columns.back()] / format.panel * panelBytes;
  for (unsigned loop = nest.parallelLoops; loop-- > 0;) {
    if (!Factor{operand}.uses(loop) || llvm::is_contained(packing.columns, loop))
      continue;
    access.strides[loop] = stride;
    offset = offset + nest.origins[loop] * stride;
    stride *= sizes[loop];
  }
  access.base = b.advance(packedWeights.at(unpack.getPacked()), offset);
  Source source = nest.addAccess(access);
  if (packing.columns.empty())
    return source;
  // A band of gates takes one panel of each.
  if (unsigned last = packing.columns.back();
      packing.columns.size() > 1 && nest.sizes[last].is(format.panel))
    panelBytes *= sizes[last] / format.panel;
  bool slides = plan.rows.spread == RowSpread::AnyMultiple && slidesAlongOpenSize(reduction);
  nest.panels = {.access = source.access,
                 .columns = packing.columns,
                 .strideBytes = panelBytes,
                 .format = format,
                 .loadedAs = element,
                 .tileRows = packing.tileRows,
                 .dot = plan.findDot(b.machine),
                 .mayHaveOneRow = plan.rows.mayBeOne() && !slides,
                 .hasCountlessRows = slides,
                 .activation =
                     plan.blocks ? std::optional(ActivationBlocks::of(plan)) : std::nullopt};
  return source;
}

// `map` reads the tensor that the packed activation stands for.
Source Kernel::makeBlockSource(Nest &nest, Value bytes, AffineMap map,
                               const ActivationBlocks &layout) {
  auto rows = llvm::filter_to_vector(map.getResults(), [&](AffineExpr loop) {
    return cast<AffineDimExpr>(loop).getPosition() < nest.parallelLoops;
  });
  rows.push_back(b.getAffineDimExpr(nest.parallelLoops) *
                 (layout.recordsPerBlock() * layout.recordBytes()));
  return makeSource(nest, bytes, AffineMap::get(nest.sizes.size(), 0, rows, b.getContext()));
}

int64_t measurePreparedRows(const Link &link, const Machine &machine) {
  if (!link.isCrossed())
    return 0;
  CrossedLayout layout = Packing::of(link.reduction).value_or(Packing()).format.getCrossedLayout();
  return maxCrossedBlock(machine, layout) * layout.rowBytes();
}

// Puts one loop of steps in the place of the reduction's loops.
void Kernel::cross(Nest &nest, linalg::GenericOp reduction, const Packing &packing) {
  CrossedLayout layout = packing.format.getCrossedLayout();
  unsigned weight = nest.reductionInputs[packing.operand].access,
           activation = nest.reductionInputs[1 - packing.operand].access;
  Value packed = reduction.getInputs()[packing.operand].getDefiningOp<UnpackOp>().getPacked();
  Crossing crossing{.layout = layout,
                    .activation = activation,
                    .factors = packedWeights.at(packed),
                    .rows = preparedRows,
                    .mostRows = maxCrossedBlock(b.machine, layout)};
  for (unsigned loop = nest.parallelLoops; loop < nest.sizes.size(); ++loop) {
    if (nest.sizes[loop].is(1))
      continue;
    Crossing::Loop inner{nest.sizes[loop].constant(), nest.accesses[activation].strides[loop]};
    if (!crossing.depth.empty() && crossing.depth.back().stride == inner.stride * inner.size)
      inner.size *= crossing.depth.pop_back_val().size;
    crossing.depth.push_back(inner);
  }
  nest.crossing = crossing;

  nest.sizes.resize(nest.parallelLoops + 1);
  nest.origins.resize(nest.parallelLoops + 1);
  nest.sizes.back() = layout.steps();
  for (Access &access : nest.accesses)
    access.strides.resize(nest.parallelLoops + 1);
  nest.accesses[activation].strides.back() = CrossedLayout::termsPerStep * floatBytes;
  Access &panels = nest.accesses[weight];
  panels.strides.back() = layout.stepBytes();
  panels.base =
      b.advance(panels.base, layout.factorBytes() + CrossedLayout::FirstTerm * layout.lineBytes());
}

Nest Kernel::makeNest(const Link &link, const Box &box) {
  std::optional<Plan> plan = Plan::of(link.reduction);
  Box loops = loopsOf(link, box);
  if (plan && plan->blocks) {
    Index depth = 1;
    while (loops.size() > box.size())
      depth = depth * loops.pop_back_val().size;
    loops.push_back({0, ceilDiv(depth, plan->blocks->terms)});
  }
  Nest nest = makeLoops(loops, box.size(), captures);
  nest.turn = turn;
  auto sourceOf = [&](linalg::GenericOp op, OpOperand &operand) {
    if (auto unpack = operand.get().getDefiningOp<UnpackOp>(); unpack && plan)
      return makeBlockSource(nest, unpack.getPacked(), op.getMatchingIndexingMap(&operand),
                             ActivationBlocks::of(*plan));
    return op.payloadUsesValueFromOperand(&operand)
               ? makeSource(nest, operand.get(), op.getMatchingIndexingMap(&operand))
               : Source();
  };
  linalg::GenericOp reduction = link.reduction, elementwise = link.elementwise;
  if (reduction) {
    nest.reduction = reduction.getBody();
    for (OpOperand *input : reduction.getDpsInputOperands())
      nest.reductionInputs.push_back(plan && plan->packing &&
                                             plan->packing->operand == input->getOperandNumber()
                                         ? makePackedSource(nest, reduction, *plan, *plan->packing)
                                         : sourceOf(reduction, *input));
    if (std::optional<Product> product = Product::match(reduction))
      for (const Factor &factor : product->factors)
        if (const Source &source = nest.reductionInputs[factor.operand->getOperandNumber()];
            source.kind == Source::Memory)
          nest.factors.push_back(source.access);
    for (auto [i, init] : llvm::enumerate(reduction.getDpsInitsMutable())) {
      nest.initials.push_back(
          makeSource(nest, init.get(), reduction.getMatchingIndexingMap(&init)));
      if (isSum(*nest.reduction, i))
        nest.sums.push_back(i);
      if (!elementwise)
        nest.epilogueInputs.push_back({Source::Accumulator, static_cast<unsigned>(i)});
    }
  }
  if (elementwise) {
    nest.epilogue = elementwise.getBody();
    for (OpOperand &operand : elementwise->getOpOperands())
      nest.epilogueInputs.push_back(reduction && operand.get().getDefiningOp() == reduction
                                        ? Source{Source::Accumulator}
                                        : sourceOf(elementwise, operand));
  }
  linalg::GenericOp last = link.generics().back();
  for (OpResult result : last->getResults())
    nest.outputs.push_back(
        makeSource(nest, result, last.getIndexingMapMatchingResult(result)).access);
  if (plan && plan->packing && link.isCrossed())
    cross(nest, reduction, *plan->packing);
  return nest;
}

Nest Kernel::makeCopy(Value source, Value result, const Box &box, ArrayRef<Index> shift) {
  Nest nest = makeLoops(box, box.size(), captures);
  AffineMap identity = b.getMultiDimIdentityMap(box.size());
  nest.outputs = {makeSource(nest, result, identity).access};
  for (auto [origin, distance] : llvm::zip(nest.origins, shift))
    origin = origin - distance;
  nest.epilogueInputs = {makeSource(nest, source, identity)};
  return nest;
}

} // namespace mlc
