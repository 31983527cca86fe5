// Packs constant operands, once for each distinct constant and layout.
#ifndef MLC_COMPILER_KERNELS_FORM_WEIGHTS_H
#define MLC_COMPILER_KERNELS_FORM_WEIGHTS_H

#include "compiler/kernels/plan/stage.h"

#include <map>

namespace mlc {

class WeightPacker {
public:
  // An !mlc.packed, made at the start of the function around `reduction`.
  mlir::Value pack(mlir::linalg::GenericOp reduction, const Packing &packing);

private:
  std::map<std::tuple<mlir::Operation *, const char *, std::string>, mlir::Value> packed;
};

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_FORM_WEIGHTS_H
