#include "compiler/kernels/generate/chain.h"

#include "compiler/constants/constants.h"
#include "compiler/kernels/band.h"
#include "compiler/kernels/generate/traversal.h"
#include "compiler/kernels/linear_form.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlc {
namespace {

using Boxes = DenseMap<Value, Box>;

class ChainEmitter {
public:
  explicit ChainEmitter(Kernel &kernel)
      : kernel(kernel), b(kernel.b), root(kernel.links.back().result()),
        band(Band::of(kernel.links.back().last())), sizes(kernel.sizesOf(root)) {
    layOutScratch();
    if (band.axis)
      findReuse();
  }

  std::string emit(const Piece &piece) {
    auto outerSizes = llvm::map_to_vector(band.outer, [&](unsigned axis) { return sizes[axis]; });
    int64_t unit = band.isAligned ? band.limit : 1;
    Index length = band.axis ? sizes[*band.axis] : 1, units = ceilDiv(length, unit);
    b.forEachRun(
        share(product(outerSizes) * units, piece.number, piece.count), units,
        [&](Index outer, Range own) {
          Box box = kernel.wholeOf(root);
          for (auto [axis, position] : llvm::zip(band.outer, delinearize(outer, outerSizes)))
            box[axis] = {position, 1};
          Index bands = band.isAligned ? own.size() : ceilDiv(own.size(), band.limit);
          Index height =
              band.isAligned || band.limit == 1 ? Index(band.limit) : ceilDiv(own.size(), bands);
          // Even bands fill the register tiles, which have even heights.
          if (!band.isAligned && band.limit % 2 == 0) {
            height = roundUp(height, 2);
            bands = ceilDiv(own.size(), height);
          }
          b.loop({0, bands}, [&](const Index &i) {
            Index place = band.isAligned ? alternate(b, kernel.turn, {0, bands}, i) : i;
            Index origin = own.begin * unit + place * height;
            bool isExact = band.limit == 1 || (band.isAligned && (length % unit).is(0));
            if (band.axis)
              box[*band.axis] = {
                  origin,
                  isExact ? height : min(height, (band.isAligned ? length : own.end) - origin)};
            emitBand(box, i, height, piece.scratch);
          });
        });
    return llvm::join(plans, ", ");
  }

  Index scratchBytes;

private:
  struct Buffer {
    Index offset;
    View view;
  };
  // A buffer whose first `kept` rows along `axis` are the last of the band before, which started
  // `scale` rows earlier for each row of the result.
  struct Overlap {
    unsigned axis;
    int64_t kept;
    int64_t scale;
  };

  bool isIntermediate(Value value) const {
    return value != root &&
           llvm::any_of(kernel.links, [&](const Link &link) { return link.result() == value; });
  }

  // What of a pad's `box` its source covers.
  Box interiorOf(tensor::PadOp pad, Box box) {
    SmallVector<Index> sourceSizes = kernel.sizesOf(pad.getSource());
    for (llvm::SmallBitVector padded = pad.getPaddedDims(); unsigned axis : padded.set_bits()) {
      Index low = kernel.indexOf(pad.getMixedLowPad()[axis]);
      Index end = box[axis].origin + box[axis].size, first = clamp(low, box[axis].origin, end);
      box[axis] = {first, clamp(low + sourceSizes[axis], first, end) - first};
    }
    return box;
  }

  SmallVector<Index> lowPadOf(tensor::PadOp pad) {
    return llvm::map_to_vector(pad.getMixedLowPad(), [&](auto low) { return kernel.indexOf(low); });
  }

  // The part of each link's result that `box` of the root needs. `trim` may take from a part what
  // is there already. Sizes alone are wanted if `isBound`, and none may come out too small.
  Boxes inferBoxes(const Box &box, bool isBound, function_ref<void(Value, Box &)> trim = nullptr) {
    Boxes boxes = {{root, box}};
    for (const Link &link : llvm::reverse(kernel.links)) {
      if (trim)
        trim(link.result(), boxes[link.result()]);
      Box own = boxes.at(link.result());
      if (tensor::PadOp pad = link.pad) {
        Box source = isBound ? own : interiorOf(pad, own);
        for (auto [span, low] : llvm::zip_equal(source, lowPadOf(pad)))
          span.origin = span.origin - low;
        boxes[pad.getSource()] = source;
        continue;
      }
      Box loops = kernel.loopsOf(link, own);
      for (linalg::GenericOp op : link.generics())
        for (OpOperand &operand : op->getOpOperands())
          if (isIntermediate(operand.get()))
            boxes[operand.get()] = imageOf(operand, loops);
    }
    return boxes;
  }

  Box imageOf(OpOperand &operand, const Box &loops) {
    AffineMap map = cast<linalg::GenericOp>(operand.getOwner()).getMatchingIndexingMap(&operand);
    Box image = llvm::map_to_vector(map.getResults(), [&](AffineExpr expression) {
      LinearForm form = LinearForm::of(expression, map.getNumDims());
      Span span{form.constant, 1};
      for (auto [factor, loop] : llvm::zip(form.factors, loops))
        span = {span.origin + loop.origin * factor, span.size + (loop.size - 1) * factor};
      // A band that lies wholly in a border has no windows, and its origin is outside the tensor.
      for (auto [factor, loop] : llvm::zip(form.factors, loops))
        if (factor && !isa<AffineDimExpr>(expression))
          span.size = b.select(b.less(0, loop.size), span.size, 0);
      return span;
    });
    if (std::optional<unsigned> gates = findGateAxis(operand.get()))
      image[*gates] = kernel.wholeOf(operand.get())[*gates];
    return image;
  }

  Box bandOf(const Index &size) {
    Box box = kernel.wholeOf(root);
    for (unsigned axis : band.outer)
      box[axis].size = 1;
    if (band.axis)
      box[*band.axis].size = size;
    return box;
  }

  // A link whose only user is a pad writes straight into the pad's buffer.
  static tensor::PadOp getHostPad(Value value) {
    return value.hasOneUse() ? dyn_cast<tensor::PadOp>(*value.user_begin()) : nullptr;
  }

  void layOutScratch() {
    Index most = band.axis && sizes[*band.axis].isConstant() && !band.isAligned
                     ? min(sizes[*band.axis], band.limit)
                     : Index(band.limit);
    Boxes bounds = inferBoxes(bandOf(most), /*isBound=*/true);
    for (const Link &link : kernel.links) {
      Value value = link.result();
      if (value == root || getHostPad(value))
        continue;
      auto extents = llvm::map_to_vector(bounds.at(value), [](const Span &s) { return s.size; });
      View view{.element = getElementTypeOrSelf(value)};
      // Short rows stay dense, so that several can fill a vector.
      view.hasPaddedRows = !link.pad && !extents.empty() &&
                           extents.back().estimate() > 4 * static_cast<int64_t>(b.machine.lanes);
      if (view.hasPaddedRows)
        extents.back() = roundUp(extents.back(), b.machine.lanes);
      view.strides = rowMajorStrides(extents, getElementBytes(view.element));
      buffers[value] = {scratchBytes, view};
      // An odd number of lines between buffers keeps their rows out of each other's cache sets.
      scratchBytes =
          scratchBytes + roundUp(product(extents) * getElementBytes(view.element), 128) + 64;
    }
  }

  // Compares what bands of one and of two rows need.
  void findReuse() {
    Boxes one = inferBoxes(bandOf(1), true), two = inferBoxes(bandOf(2), true);
    for (const auto &[value, box] : one)
      if (llvm::equal(box, two.at(value), [](Span x, Span y) { return x.size == y.size; }))
        sharedByBands.insert(value);
    if (!band.isAligned)
      findOverlaps(one, two);
  }

  void findOverlaps(const Boxes &one, const Boxes &two) {
    // From the root backwards, as far as the first window or border: behind either, one band's rows
    // no longer follow the last one's at a fixed distance.
    for (const Link &link : llvm::drop_begin(llvm::reverse(kernel.links))) {
      Value value = link.result();
      tensor::PadOp pad = link.pad;
      bool isComputed = !pad || isIntermediate(pad.getSource()), isOutermost = true;
      for (auto [axis, span] : llvm::enumerate(one.at(value))) {
        Index scale = two.at(value)[axis].size - span.size, kept = span.size - scale;
        if (!scale.is(0) && !(kept.isConstant() && kept.constant() <= 0)) {
          if (isComputed && isOutermost && kept.isConstant() && scale.isConstant())
            overlaps[value] = {static_cast<unsigned>(axis), kept.constant(), scale.constant()};
          return;
        }
        isOutermost &= span.size.is(1);
      }
      if (pad && isComputed)
        return;
    }
  }

  void emitBand(const Box &box, const Index &number, const Index &height, Address scratch) {
    Boxes boxes = inferBoxes(box, /*isBound=*/false, [&](Value value, Box &needed) {
      if (value == root)
        return;
      if (tensor::PadOp pad = getHostPad(value)) {
        Window window = kernel.windows.at(pad);
        for (auto [origin, low] : llvm::zip_equal(window.origins, lowPadOf(pad)))
          origin = origin - low;
        kernel.windows[value] = window;
        return;
      }
      auto [offset, view] = buffers.at(value);
      view.base = b.advance(scratch, offset);
      kernel.windows[value] = {view, llvm::map_to_vector(needed, [](Span s) { return s.origin; })};
      if (auto found = overlaps.find(value); found != overlaps.end())
        slide(view, found->second, needed, number, height);
    });
    if (!band.outer.empty() && !band.isAligned)
      b.when(b.less(number, 1), [&] { touchRightOperands(boxes); });
    plans.clear();
    for (const Link &link : kernel.links) {
      const Box &own = boxes.at(link.result());
      auto emitLink = [&] {
        Nest nest = kernel.makeNest(link, own);
        if (nest.crossing && keepsPreparedRows())
          nest.crossing->repeats = number;
        plans.push_back(emitNest(b, nest));
      };
      if (link.pad)
        emitPad(link.pad, own);
      else if (isFactorCopy(link) && sharedByBands.contains(link.result()))
        b.when(b.less(number, 1), emitLink);
      else
        emitLink();
    }
  }

  // Whether the bands are panels of the first link's columns, and no other link prepares rows.
  bool keepsPreparedRows() const {
    return band.isAligned &&
           llvm::none_of(llvm::drop_begin(kernel.links), std::mem_fn(&Link::isCrossed));
  }

  // A right factor that is not packed, such as attention's keys, is read across its rows, which
  // hides their order from the CPU's prefetchers.
  void touchRightOperands(const Boxes &boxes) {
    for (const Link &link : kernel.links) {
      linalg::GenericOp op = isFactorCopy(link) ? link.elementwise : link.reduction;
      OpOperand *right = isFactorCopy(link) ? op.getDpsInputOperand(0) : nullptr;
      if (std::optional<MatrixProduct> product = link.product())
        right = product->right.operand;
      if (!right || isIntermediate(right->get()) || !kernel.windows.contains(right->get()) ||
          !op.getMatchingIndexingMap(right).isProjectedPermutation())
        continue;
      View view = kernel.windows.at(right->get()).view;
      Box box = imageOf(*right, kernel.loopsOf(link, boxes.at(link.result())));
      for (auto [span, stride] : llvm::zip_equal(box, view.strides))
        view.base = b.advance(view.base, span.origin * stride);
      touch(b, view, llvm::map_to_vector(box, [](const Span &span) { return span.size; }));
    }
  }

  // Moves the rows that the band before computed to the front, and takes them out of `needed`.
  void slide(const View &view, const Overlap &overlap, Box &needed, const Index &number,
             const Index &height) {
    Index kept = b.select(b.less(number, 1), 0, overlap.kept),
          rowBytes = view.strides[overlap.axis];
    Value to = b.pointer(view.base);
    Value from = b.pointer(b.advance(view.base, height * overlap.scale * rowBytes));
    LLVM::MemmoveOp::create(b, to, from, b.i64(kept * rowBytes), /*isVolatile=*/false);
    needed[overlap.axis] = {needed[overlap.axis].origin + kept, needed[overlap.axis].size - kept};
  }

  void emitPad(tensor::PadOp pad, const Box &box) {
    Box interior = interiorOf(pad, box), border = box;
    if (!isIntermediate(pad.getSource()))
      emitNest(b, kernel.makeCopy(pad.getSource(), pad, interior, lowPadOf(pad)));
    for (llvm::SmallBitVector padded = pad.getPaddedDims(); unsigned axis : padded.set_bits()) {
      Index end = interior[axis].origin + interior[axis].size;
      for (const Span &side : {Span{box[axis].origin, interior[axis].origin - box[axis].origin},
                               Span{end, box[axis].origin + box[axis].size - end}}) {
        border[axis] = side;
        emitNest(b, kernel.makeCopy(pad.getConstantPaddingValue(), pad, border));
      }
      border[axis] = interior[axis];
    }
    plans.emplace_back("pad");
  }

  Kernel &kernel;
  KernelBuilder &b;
  Value root;
  Band band;
  SmallVector<Index> sizes;
  DenseMap<Value, Buffer> buffers;
  DenseMap<Value, Overlap> overlaps;
  DenseSet<Value> sharedByBands;
  SmallVector<std::string> plans;
};

} // namespace

Index measureChainScratch(Kernel &kernel) { return ChainEmitter(kernel).scratchBytes; }

std::string emitChain(Kernel &kernel, const Piece &piece) {
  return ChainEmitter(kernel).emit(piece);
}

} // namespace mlc
