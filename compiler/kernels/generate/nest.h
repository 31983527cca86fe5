// A loop nest over memory, apart from the linalg operations that it came from.
#ifndef MLC_COMPILER_KERNELS_GENERATE_NEST_H
#define MLC_COMPILER_KERNELS_GENERATE_NEST_H

#include "compiler/emit/body.h"
#include "compiler/kernels/activation_blocks.h"

namespace mlc {

// Loops that are walked as one, in row-major order.
using Axis = llvm::SmallVector<unsigned, 4>;

struct Access {
  // The element at the nest's first point.
  Address base;
  mlir::Type element;
  // The bytes from one index of each loop to the next.
  llvm::SmallVector<Index> strides;
  // The loop along which whole vectors may be read and written past the end.
  std::optional<unsigned> paddedLoop;
};

// Where a body's argument comes from.
struct Source {
  enum Kind : uint8_t { Unused, Scalar, Memory, Accumulator };
  Kind kind = Unused;
  unsigned access = 0;
  mlir::Value scalar;
};

// An access to a packed weight, and what its product's Plan says. Its strides are 0 along the
// columns.
struct Panels {
  unsigned access;
  Axis columns;
  // From one panel to the next.
  int64_t strideBytes;
  Format format;
  // What the body takes an element as.
  mlir::Type loadedAs;
  int tileRows = 0;
  // If there is one, it runs in place of the body.
  const DotInstruction *dot = nullptr;
  bool mayHaveOneRow = false;
  // Its rows are the places of a window along an open size, and so are too many for those of the
  // last tile to be worth more code.
  bool hasCountlessRows = false;
  // If the weight is in blocks. The nest's one reduction loop then counts those.
  std::optional<ActivationBlocks> activation;
};

// What a crossed product has beside its Panels. The nest's one reduction loop counts its steps, and
// its tiles read prepared rows in place of the activation.
struct Crossing {
  // One of the activation's own reduction loops.
  struct Loop {
    int64_t size;
    Index stride;
  };

  CrossedLayout layout;
  unsigned activation;
  llvm::SmallVector<Loop> depth;
  // The weight's, for each term.
  Address factors;
  // Scratch memory for so many prepared rows.
  Address rows;
  int64_t mostRows;
  // How often the nest has just run on the same rows, for other columns.
  Index repeats;
};

struct Nest {
  Source addAccess(Access access) {
    accesses.push_back(std::move(access));
    return {Source::Memory, static_cast<unsigned>(accesses.size() - 1)};
  }

  bool isPacked(unsigned access) const { return panels && panels->access == access; }
  bool hasBlocks() const { return panels && panels->activation; }
  // Whether an index of the depth stands for several terms, whose bytes are an access's stride.
  bool hasRecords() const { return hasBlocks() || crossing; }
  bool hasSquareDot() const;
  // The terms of a sum that one instruction adds.
  int64_t termsAtOnce() const { return panels ? panels->format.terms : 1; }
  Index size(const Axis &axis) const;
  llvm::SmallVector<Index> coordinates(const Axis &axis, const Index &position) const;
  // Whether the access moves by one stride all along the axis.
  bool isLinear(unsigned access, const Axis &axis) const;
  // The bytes from the start of the axis to a position on it.
  Index offset(unsigned access, const Axis &axis, const Index &position) const;
  llvm::SmallVector<unsigned> reductionAccesses() const;
  bool bodyReadsIndex(unsigned loop) const;
  // The operation that folds a new value into the one accumulator, if order does not matter to it.
  mlir::Operation *getCombiner() const;

  // The parallel loops come first. linalg.index counts from `origins`.
  llvm::SmallVector<Index> sizes;
  llvm::SmallVector<Index> origins;
  unsigned parallelLoops = 0;

  llvm::SmallVector<Access> accesses;
  std::optional<Panels> panels;
  std::optional<Crossing> crossing;

  // Takes the inputs and then the accumulators, which start as `initials`. May be null.
  mlir::Block *reduction = nullptr;
  llvm::SmallVector<Source> reductionInputs;
  // If the reduction is a product, the accesses of its factors.
  llvm::SmallVector<unsigned, 2> factors;
  llvm::SmallVector<Source> initials;
  // The accumulators that are floating-point sums.
  llvm::SmallVector<unsigned> sums;

  // Makes the outputs. Where it is null they are its inputs; a reduction's are its accumulators.
  mlir::Block *epilogue = nullptr;
  llvm::SmallVector<Source> epilogueInputs;
  llvm::SmallVector<unsigned> outputs;

  const Captures *captures = nullptr;
  // Whether it is all of a kernel's work, which threads share, and not a part of one piece.
  bool isWhole = false;
  // How often the nest has just run on the same weights, if it is in a loop.
  Index turn;
};

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_GENERATE_NEST_H
