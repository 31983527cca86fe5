// Packs constants, once for each distinct constant and layout.
#ifndef MLC_COMPILER_WEIGHTS_PACKER_H
#define MLC_COMPILER_WEIGHTS_PACKER_H

#include "compiler/product/product.h"
#include "compiler/weights/format.h"

#include <map>

namespace mlc {

// A factor that is a stored or a quantised constant, with the loops that it does not use left out.
Weight viewWeight(const Factor &factor, llvm::ArrayRef<unsigned> batch,
                  llvm::ArrayRef<unsigned> depth, llvm::ArrayRef<unsigned> columns);

class WeightPacker {
public:
  // An !mlc.packed, made at the start of the function that reads `factor`.
  mlir::Value pack(const Factor &factor, const Weight &weight, const Format &format);

private:
  using Key = std::tuple<mlir::Operation *, const void *, const void *, Weight::Axes, Weight::Axes,
                         Weight::Axes>;
  std::map<Key, mlir::Value> packed;
};

} // namespace mlc

#endif // MLC_COMPILER_WEIGHTS_PACKER_H
