#include "compiler/kernels/generate/dot.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlc {

Value emitDot(KernelBuilder &b, Value accumulator, Value left, Value right) {
  auto call = [&](StringRef name, ValueRange operands) {
    return LLVM::CallIntrinsicOp::create(b, accumulator.getType(),
                                         b.getStringAttr("llvm.x86." + name), operands)
        .getResult(0);
  };
  int lanes = b.machine.lanes;
  Type element = getElementTypeOrSelf(left);
  if (element.isBF16())
    return call("avx512bf16.dpbf16ps.512", {accumulator, left, right});
  if (element.isInteger(8))
    return call(lanes == 16 ? "avx512.vpdpbusd.512" : "avx512.vpdpbusd.256",
                {accumulator, left, right});
  Value wide = b.shared<arith::ExtSIOp>(left.getType(), right);
  StringRef name = lanes == 16  ? "avx512.pmaddw.d.512"
                   : lanes == 8 ? "avx2.pmadd.wd"
                                : "sse2.pmadd.wd";
  return arith::AddIOp::create(b, accumulator, call(name, {left, wide}));
}

} // namespace mlc
