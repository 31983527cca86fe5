// RUN: --through=simplify
// Channels stay last from the first convolution to the return, through a concatenation, a pad and a
// pooling. The bias leaves `outs`, and the transpose back is part of the last elementwise operation.

// CHECK-LABEL: func.func @main
// CHECK: %[[CONV:.+]] = linalg.generic {{.*}} ins(%{{.+}}, %arg1 : tensor<3x9x9xf32>, tensor<4x3x3x3xf32>) outs(%{{.+}} : tensor<7x7x4xf32>)
// CHECK: %[[BIASED:.+]] = linalg.generic {{.*}} ins(%[[CONV]], %arg2 : tensor<7x7x4xf32>, tensor<4xf32>)
// CHECK: %[[BOTH:.+]] = tensor.concat dim(2) %[[BIASED]], %[[BIASED]]
// CHECK: %[[PADDED:.+]] = tensor.pad %[[BOTH]] low[1, 1, 0] high[1, 1, 0]
// CHECK: %[[POOLED:.+]] = linalg.generic {{.*}} ins(%[[PADDED]], {{.*}} outs(%{{.+}} : tensor<4x4x8xf32>)
// CHECK: linalg.generic {{.*}} ins(%[[POOLED]] : tensor<4x4x8xf32>) outs(%{{.+}} : tensor<8x4x4xf32>)
// CHECK: math.tanh
// CHECK-NOT: linalg.generic

func.func @main(%image: tensor<1x3x9x9xf32>, %filter: tensor<4x3x3x3xf32>, %bias: tensor<4xf32>) -> tensor<1x8x4x4xf32> {
  %lowest = arith.constant 0xFF800000 : f32
  %e0 = tensor.empty() : tensor<1x4x7x7xf32>
  %start = linalg.broadcast ins(%bias : tensor<4xf32>) outs(%e0 : tensor<1x4x7x7xf32>) dimensions = [0, 2, 3]
  %conv = linalg.conv_2d_nchw_fchw ins(%image, %filter : tensor<1x3x9x9xf32>, tensor<4x3x3x3xf32>) outs(%start : tensor<1x4x7x7xf32>) -> tensor<1x4x7x7xf32>
  %both = tensor.concat dim(1) %conv, %conv : (tensor<1x4x7x7xf32>, tensor<1x4x7x7xf32>) -> tensor<1x8x7x7xf32>
  %padded = tensor.pad %both low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%n: index, %c: index, %h: index, %w: index):
    tensor.yield %lowest : f32
  } : tensor<1x8x7x7xf32> to tensor<1x8x9x9xf32>
  %window = tensor.empty() : tensor<3x3xf32>
  %e1 = tensor.empty() : tensor<1x8x4x4xf32>
  %low = linalg.fill ins(%lowest : f32) outs(%e1 : tensor<1x8x4x4xf32>) -> tensor<1x8x4x4xf32>
  %pooled = linalg.pooling_nchw_max {strides = dense<2> : vector<2xi64>} ins(%padded, %window : tensor<1x8x9x9xf32>, tensor<3x3xf32>) outs(%low : tensor<1x8x4x4xf32>) -> tensor<1x8x4x4xf32>
  %result = math.tanh %pooled : tensor<1x8x4x4xf32>
  return %result : tensor<1x8x4x4xf32>
}
