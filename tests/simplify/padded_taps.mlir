// RUN: --through=simplify
// With one output, the first tap sees only padding. It goes, unless its weight would make NaN of it.

// CHECK-LABEL: func.func @finite
// CHECK-NOT: tensor.pad
// CHECK: linalg.generic {{.*}} : tensor<2xf32>, tensor<2x2xf32>)
func.func @finite(%x: tensor<1x1x2xf32>) -> tensor<1x2x1xf32> {
  %zero = arith.constant 0.0 : f32
  %filter = arith.constant dense<[[[1.0, 2.0, 3.0]], [[4.0, 5.0, 6.0]]]> : tensor<2x1x3xf32>
  %padded = tensor.pad %x low[0, 0, 1] high[0, 0, 1] {
  ^bb0(%n: index, %c: index, %w: index):
    tensor.yield %zero : f32
  } : tensor<1x1x2xf32> to tensor<1x1x4xf32>
  %zeros = arith.constant dense<0.0> : tensor<1x2x1xf32>
  %y = linalg.conv_1d_ncw_fcw {strides = dense<2> : vector<1xi64>} ins(%padded, %filter : tensor<1x1x4xf32>, tensor<2x1x3xf32>) outs(%zeros : tensor<1x2x1xf32>) -> tensor<1x2x1xf32>
  return %y : tensor<1x2x1xf32>
}

// CHECK-LABEL: func.func @infinite
// CHECK: tensor.pad {{.*}} low[1] high[0]
func.func @infinite(%x: tensor<1x1x2xf32>) -> tensor<1x2x1xf32> {
  %zero = arith.constant 0.0 : f32
  %filter = arith.constant dense<[[[0x7F800000, 2.0, 3.0]], [[4.0, 5.0, 6.0]]]> : tensor<2x1x3xf32>
  %padded = tensor.pad %x low[0, 0, 1] high[0, 0, 1] {
  ^bb0(%n: index, %c: index, %w: index):
    tensor.yield %zero : f32
  } : tensor<1x1x2xf32> to tensor<1x1x4xf32>
  %zeros = arith.constant dense<0.0> : tensor<1x2x1xf32>
  %y = linalg.conv_1d_ncw_fcw {strides = dense<2> : vector<1xi64>} ins(%padded, %filter : tensor<1x1x4xf32>, tensor<2x1x3xf32>) outs(%zeros : tensor<1x2x1xf32>) -> tensor<1x2x1xf32>
  return %y : tensor<1x2x1xf32>
}
