// How a weight is stored for its kernel.
#ifndef MLC_COMPILER_WEIGHTS_FORMAT_H
#define MLC_COMPILER_WEIGHTS_FORMAT_H

#include "compiler/dialect/dialect.h"
#include "compiler/emit/builder.h"
#include "compiler/weights/block_layout.h"
#include "compiler/weights/crossed_layout.h"
#include "compiler/weights/weight.h"

namespace mlc {

// The numbers of a weight that is `(code - zero) * scale`, with a zero and a scale for each block
// of a column's terms.
struct Blocks {
  static std::optional<Blocks> of(BlocksAttr attribute);
  BlocksAttr toAttr() const;

  BlockLayout layOut(int64_t panel) const;
  // A block's zero point is this times the number that is stored, or just this if there is none.
  double zeroUnit() const;
  // See balance.h. Only a balanced weight's scales are close enough to fit a byte.
  bool isBalanced() const { return scale.isInteger(); }

  // Of a code: 4 or 8.
  int64_t bits = 8;
  int64_t terms = 0;
  // A floating-point type, or ui8 for a ShortScale.
  mlir::Type scale;
  // ui8, f32, or null if all blocks have `fixedZero`.
  mlir::Type zero;
  int64_t fixedZero = 0;
  // The model's code that is stored as 0.
  int64_t leastCode = 0;
  // Each block of the weight and of its activation goes through Hadamard's transform before it is
  // rounded. That keeps their dot product, and spreads an outlier evenly over its block.
  bool isRotated = false;
};

// The columns are cut into panels, which follow each other in memory, so that a kernel reads a
// weight from one end to the other. Each encoding's file has its layout.
struct Format {
  static Format of(FormatAttr attribute);
  FormatAttr toAttr() const;

  // Of a format in blocks.
  BlockLayout getBlockLayout() const;
  // Of a crossed one.
  CrossedLayout getCrossedLayout() const { return {crossedDepth, panel}; }

  Encoding encoding = Encoding::Panels;
  // What a stored number is.
  mlir::Type element;
  // The columns in a panel.
  int64_t panel = 1;
  // The neighbouring terms of a column that lie together, for a dot instruction.
  int64_t terms = 1;
  // The columns in a vector, where the layout depends on that.
  int64_t lanes = 0;
  // Winograd's m.
  int64_t winogradTile = 0;
  // For a pruned weight: the activation's rows in a tile, and the terms in a block of the depth.
  int64_t prunedRows = 0, prunedDepth = 0;
  // For a crossed weight: the terms in a sum.
  int64_t crossedDepth = 0;
  // For blocks, whose `element` is a word of codes.
  std::optional<Blocks> blocks;
};

// What can be done with the weights of one encoding.
class Codec {
public:
  static const Codec &of(Encoding encoding);
  virtual ~Codec() = default;

  // The bytes that `pack` needs. They are zero when it gets them.
  virtual int64_t measure(const Weight &weight, const Format &format) const = 0;
  virtual void pack(const Weight &weight, const Format &format, char *out) const = 0;

  // Emits the load of the `format.terms` terms of one vector of columns, as numbers of the type
  // `as`. `address` is where they would be in plain panels, and `vector` counts from the first
  // column.
  virtual mlir::Value load(KernelBuilder &b, const Format &format, Address address,
                           const Index &vector, mlir::Type as) const;

  // A packed weight that has no batch, as the tensor that `lookUp` reads.
  virtual mlir::RankedTensorType getTableType(const Format &format, int64_t columns,
                                              int64_t depth) const;
  // Emits the read of one element, as a number of the type `as`.
  virtual mlir::Value lookUp(mlir::ImplicitLocOpBuilder &b, const Format &format, mlir::Value table,
                             mlir::Value column, mlir::Value term, mlir::Type as) const;
};

} // namespace mlc

#endif // MLC_COMPILER_WEIGHTS_FORMAT_H
