// RUN: --step=normalize-generics --step=choose-layouts
// A convolution writes its channels last, whatever the model's order.

// CHECK: linalg.generic {{.*}}"reduction"{{.*}} outs(%{{.+}} : tensor<2x6x6x16xf32>)
// CHECK: return %{{.+}} : tensor<2x16x6x6xf32>
func.func @main(%x: tensor<2x4x8x8xf32>) -> tensor<2x16x6x6xf32> {
  %w = arith.constant dense_resource<filter> : tensor<16x4x3x3xf32>
  %zeros = arith.constant dense<0.0> : tensor<2x16x6x6xf32>
  %y = linalg.conv_2d_nchw_fchw ins(%x, %w : tensor<2x4x8x8xf32>, tensor<16x4x3x3xf32>) outs(%zeros : tensor<2x16x6x6xf32>) -> tensor<2x16x6x6xf32>
  return %y : tensor<2x16x6x6xf32>
}
