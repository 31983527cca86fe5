// RUN: --emit=simplify

// CHECK-LABEL: func @main
// CHECK:         arith.constant dense<[5.000000e-01, 2.500000e-01]>
// CHECK-NOT:     math.rsqrt
func.func @main(%x: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %variance = arith.constant dense<[4.0, 16.0]> : tensor<2xf32>
  %scale = math.rsqrt %variance : tensor<2xf32>
  %wide = linalg.broadcast ins(%scale : tensor<2xf32>) outs(%x : tensor<3x2xf32>) dimensions = [0]
  %r = arith.mulf %x, %wide : tensor<3x2xf32>
  return %r : tensor<3x2xf32>
}
