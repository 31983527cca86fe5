// RUN: --through=simplify
// Statistics over groups of channels split neither the convolution's channels nor its epilogue's.

// CHECK-LABEL: func.func @main
// CHECK: %[[CONV:.+]] = linalg.generic {{.*}} outs(%{{.+}} : tensor<6x6x8xf32>)
// CHECK: %[[ACTIVE:.+]] = linalg.generic {{.*}} ins(%[[CONV]] : tensor<6x6x8xf32>)
// CHECK: %[[GROUPS:.+]] = tensor.expand_shape %[[ACTIVE]] {{.*}} into tensor<6x6x2x4xf32>
// CHECK: linalg.generic {{.*}} ins(%[[GROUPS]] : {{.*}} outs(%{{.+}} : tensor<2xf32>)
func.func @main(%image: tensor<1x3x8x8xf32>, %filter: tensor<8x3x3x3xf32>) -> tensor<2xf32> {
  %zeros = arith.constant dense<0.0> : tensor<1x8x6x6xf32>
  %conv = linalg.conv_2d_nchw_fchw ins(%image, %filter : tensor<1x3x8x8xf32>, tensor<8x3x3x3xf32>) outs(%zeros : tensor<1x8x6x6xf32>) -> tensor<1x8x6x6xf32>
  %active = math.absf %conv : tensor<1x8x6x6xf32>
  %flat = tensor.collapse_shape %active [[0, 1, 2, 3]] : tensor<1x8x6x6xf32> into tensor<288xf32>
  %groups = tensor.expand_shape %flat [[0, 1]] output_shape [2, 144] : tensor<288xf32> into tensor<2x144xf32>
  %start = arith.constant dense<0.0> : tensor<2xf32>
  %sums = linalg.reduce { arith.addf } ins(%groups : tensor<2x144xf32>) outs(%start : tensor<2xf32>) dimensions = [1]
  return %sums : tensor<2xf32>
}
