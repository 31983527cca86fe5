#include "tests/support/model.h"

#include <catch2/catch_test_macros.hpp>

namespace mlc::test {
namespace {

TEST_CASE("a packed buffer reaches its kernel through a return and a call") {
  Model model(R"(
    !packed = !mlc.packed_buffer<"pair">
    func.func private @get() -> !packed attributes {no_inline} {
      %w = mlc.weight dense<[3, 4]> : tensor<2xi32> as !packed
      return %w : !packed
    }
    func.func private @use(%w: !packed, %x: i32) -> i32 attributes {no_inline} {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %out = memref.alloc() : memref<i32>
      mlc.dispatch @kernels::@scale(%w, %x, %out : !packed, i32, memref<i32>)
          pieces(%c1) scratch(%c0) flops(%c1) bytes(%c0)
      %r = memref.load %out[] : memref<i32>
      return %r : i32
    }
    func.func @main(%x: i32) -> i32 {
      %w = func.call @get() : () -> !packed
      %r = func.call @use(%w, %x) : (!packed, i32) -> i32
      return %r : i32
    }
    module @kernels {
      func.func @scale(%w: !llvm.ptr, %x: i32, %out: !llvm.ptr,
                       %piece: index, %pieces: index, %scratch: !llvm.ptr) {
        %second = llvm.getelementptr %w[1] : (!llvm.ptr) -> !llvm.ptr, i32
        %factor = llvm.load %second : !llvm.ptr -> i32
        %r = arith.muli %x, %factor : i32
        llvm.store %r, %out : i32, !llvm.ptr
        return
      }
    })",
              plain);
  requireClose(model.call(tensors({"i32=10"})), tensors({"i32=40"}));
}

TEST_CASE("a weight that is packed in a callee multiplies as it did unpacked") {
  requireSameAsPlain(R"(
    func.func private @layer(%x: tensor<5x32xf32>) -> tensor<5x32xf32> attributes {no_inline} {
      %w = arith.constant )" +
                     seededConstant(32 * 32, 1) + R"( : tensor<32x32xf32>
      %r = linalg.matmul ins(%x, %w : tensor<5x32xf32>, tensor<32x32xf32>)
                         outs(%x : tensor<5x32xf32>) -> tensor<5x32xf32>
      return %r : tensor<5x32xf32>
    }
    func.func @main(%x: tensor<5x32xf32>) -> tensor<5x32xf32> {
      %y = func.call @layer(%x) : (tensor<5x32xf32>) -> tensor<5x32xf32>
      %z = func.call @layer(%y) : (tensor<5x32xf32>) -> tensor<5x32xf32>
      return %z : tensor<5x32xf32>
    })");
}

} // namespace
} // namespace mlc::test
