#include "compiler/kernels/generate/dense.h"

#include "compiler/constants/constants.h"
#include "compiler/kernels/generate/chain.h"
#include "compiler/kernels/generate/stacking.h"
#include "compiler/kernels/generate/traversal.h"
#include "compiler/kernels/generate/winograd.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlc {

namespace {

std::optional<Packing> getWinograd(const Kernel &kernel) {
  const Link &root = kernel.links.back();
  return root.isWinograd() ? Packing::of(root.reduction) : std::nullopt;
}

bool hasBands(const Kernel &kernel) { return kernel.links.size() > 1 || kernel.links[0].pad; }

// They come first in the scratch memory.
int64_t measurePreparedRows(const Kernel &kernel) {
  int64_t bytes = 0;
  for (const Link &link : kernel.links)
    bytes = std::max(bytes, measurePreparedRows(link, kernel.b.machine));
  return bytes;
}

Index countFlops(Kernel &kernel) {
  Index flops;
  for (const Link &link : kernel.links) {
    Box box = kernel.wholeOf(link.result());
    for (linalg::GenericOp op : link.generics()) {
      Box loops = op == link.reduction ? kernel.loopsOf(link, box) : box;
      Index points =
          product(llvm::map_to_vector(loops, [](const Span &loop) { return loop.size; }));
      // Casts come with a product's loads or its dot instruction.
      int64_t cost = estimateCost(*op.getBody());
      flops = flops + points * (Packing::of(op) ? std::min<int64_t>(cost, 2) : cost);
    }
  }
  return flops;
}

Index countBytes(Kernel &kernel, func::FuncOp function) {
  Index bytes;
  auto count = [&](Value tensor, Type element) {
    bytes = bytes + product(kernel.sizesOf(tensor)) * getElementBytes(element);
  };
  // A table that a body only looks up is not read whole.
  for (BlockArgument argument : function.getArguments())
    if (isa<RankedTensorType>(argument.getType()) &&
        !llvm::all_of(argument.getUsers(), llvm::IsaPred<tensor::ExtractOp>))
      count(argument, getElementTypeOrSelf(argument));
  for (UnpackOp factor : function.getOps<UnpackOp>()) {
    auto packed = dyn_cast<PackedType>(factor.getPacked().getType());
    if (!packed)
      continue;
    Format format = Format::of(cast<FormatAttr>(packed.getFormat()));
    if (format.blocks)
      bytes = bytes + factor.getType().getNumElements() * format.getBlockLayout().recordBytes() /
                          (format.blocks->terms * format.panel);
    else
      count(factor, format.element);
  }
  for (Value result : kernel.links.back().last()->getResults())
    count(result, getElementTypeOrSelf(result));
  return bytes;
}

std::string emitLink(Kernel &kernel, const Piece &piece) {
  const Link &link = kernel.links.back();
  Nest nest = kernel.makeNest(link, kernel.wholeOf(link.result()));
  nest.isWhole = true;
  return emitNest(kernel.b, nest, piece.number, piece.count);
}

class DenseGenerator : public KernelGenerator {
  bool takes(func::FuncOp) const override { return true; }
  bool countsPiecesByWork() const override { return true; }

  Work measure(KernelBuilder &b, const Call &call, LaunchOp) const override {
    Kernel kernel(b, call);
    Work work{.flops = countFlops(kernel), .bytes = countBytes(kernel, call.function)};
    work.pieces = countPieces(work, b.machine);
    if (std::optional<Packing> packing = getWinograd(kernel))
      work.scratchBytes = measureWinogradScratch(kernel, *packing);
    else if (hasBands(kernel))
      work.scratchBytes = max(measureChainScratch(kernel), 0);
    work.scratchBytes = work.scratchBytes + measurePreparedRows(kernel);
    return work;
  }

  ArrayAttr findStacking(func::FuncOp function, TypeRange types) const override {
    return mlc::findStacking(function, types);
  }

  std::string emit(KernelBuilder &b, const Call &call, const Piece &given) const override {
    Kernel kernel(b, call);
    kernel.preparedRows = given.scratch;
    Piece piece{given.number, given.count, b.advance(given.scratch, measurePreparedRows(kernel))};
    const Link &root = kernel.links.back();
    std::string description;
    b.when(b.less(0, product(kernel.sizesOf(root.result()))), [&] {
      if (std::optional<Packing> packing = getWinograd(kernel))
        description = emitWinograd(kernel, *packing, piece);
      else if (hasBands(kernel))
        description = emitChain(kernel, piece);
      else
        description = emitLink(kernel, piece);
    });
    return description;
  }
};

} // namespace

const KernelGenerator &getDenseGenerator() {
  static const DenseGenerator generator;
  return generator;
}

} // namespace mlc
