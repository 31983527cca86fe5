// Narrows f32 weights, each once however many layers share it, and on all threads.
#ifndef MLC_COMPILER_QUANTIZE_WEIGHTS_H
#define MLC_COMPILER_QUANTIZE_WEIGHTS_H

#include "compiler/quantize/rounding.h"

#include "mlir/IR/MLIRContext.h"

#include <functional>
#include <map>

namespace mlc {

// The bytes that it returns are for constants, and are written by `finish`.
class WeightNarrower {
public:
  struct Quantized {
    // An i8 for each weight; and for each channel, an f32 and the i32 sum of its codes.
    llvm::ArrayRef<char> codes, scales, sums;
  };

  explicit WeightNarrower(mlir::MLIRContext *context) : context(context) {}

  llvm::ArrayRef<char> toBf16(llvm::ArrayRef<char> source);
  Quantized toInt8(llvm::ArrayRef<char> source, const std::vector<WeightDim> &dims);
  void finish();

private:
  mlir::MLIRContext *context;
  std::vector<std::function<void()>> tasks;
  std::map<std::pair<const char *, size_t>, llvm::ArrayRef<char>> rounded;
  std::map<std::pair<const char *, std::vector<WeightDim>>, Quantized> quantized;
};

} // namespace mlc

#endif // MLC_COMPILER_QUANTIZE_WEIGHTS_H
