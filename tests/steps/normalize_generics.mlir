// RUN: --step=normalize-generics
// A named product becomes a generic that starts from zero, and its start is added afterwards.

// CHECK:      %[[ZEROS:.+]] = linalg.fill
// CHECK:      %[[SUMS:.+]] = linalg.generic {{.*}} outs(%[[ZEROS]] :
// CHECK:      linalg.generic {{.*}} ins(%[[SUMS]], %arg2 :
// CHECK-NEXT: ^bb0
// CHECK-NEXT: arith.addf
func.func @main(%a: tensor<4x8xf32>, %b: tensor<8x2xf32>, %start: tensor<4x2xf32>) -> tensor<4x2xf32> {
  %y = linalg.matmul ins(%a, %b : tensor<4x8xf32>, tensor<8x2xf32>) outs(%start : tensor<4x2xf32>) -> tensor<4x2xf32>
  return %y : tensor<4x2xf32>
}
