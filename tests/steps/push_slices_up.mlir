// RUN: --step=push-slices-up
// Only the row that is used is computed.

#id = affine_map<(i, j) -> (i, j)>
#map2 = {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}

// CHECK: %[[ROWS:.+]] = tensor.extract_slice %arg0[2, 0] [2, 8]
// CHECK: linalg.generic {{.*}} ins(%[[ROWS]] : tensor<2x8xf32>)
func.func @main(%x: tensor<4x8xf32>) -> tensor<2x8xf32> {
  %e = tensor.empty() : tensor<4x8xf32>
  %y = linalg.generic #map2 ins(%x : tensor<4x8xf32>) outs(%e : tensor<4x8xf32>) {
  ^bb0(%a: f32, %out: f32):
    %v = math.exp %a : f32
    linalg.yield %v : f32
  } -> tensor<4x8xf32>
  %rows = tensor.extract_slice %y[2, 0] [2, 8] [1, 1] : tensor<4x8xf32> to tensor<2x8xf32>
  return %rows : tensor<2x8xf32>
}
