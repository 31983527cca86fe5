#include "compiler/kernels/generate/dot.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlc {

Value emitDot(KernelBuilder &b, Value accumulator, Value left, Value right) {
  auto call = [&](Type type, StringRef name, ValueRange operands) {
    return LLVM::CallIntrinsicOp::create(b, type, b.getStringAttr("llvm.x86." + name), operands)
        .getResult(0);
  };
  int lanes = b.machine.lanes;
  Type element = getElementTypeOrSelf(left), sums = accumulator.getType();
  if (element.isBF16())
    return call(sums, "avx512bf16.dpbf16ps.512", {accumulator, left, right});
  if (element.isInteger(8) && b.machine.hasByteDot)
    return call(sums, lanes == 16 ? "avx512.vpdpbusd.512" : "avx512.vpdpbusd.256",
                {accumulator, left, right});

  auto halves = VectorType::get(int64_t{2} * lanes, b.getI16Type());
  if (element.isInteger(8)) {
    left = call(halves, lanes == 16 ? "avx512.pmaddubs.w.512" : "avx2.pmadd.ub.sw", {left, right});
    right = b.number(halves, 1);
  } else {
    right = b.shared<arith::ExtSIOp>(halves, right);
  }
  StringRef name = lanes == 16  ? "avx512.pmaddw.d.512"
                   : lanes == 8 ? "avx2.pmadd.wd"
                                : "sse2.pmadd.wd";
  return arith::AddIOp::create(b, accumulator, call(sums, name, {left, right}));
}

} // namespace mlc
