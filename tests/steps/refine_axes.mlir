// RUN: --step=refine-axes
// A reshape between two operations goes, and the loops of the first are split instead.

#flat = affine_map<(i) -> (i)>
#map1 = {indexing_maps = [#flat, #flat], iterator_types = ["parallel"]}
#id = affine_map<(i, j) -> (i, j)>
#map2 = {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}

// CHECK:     tensor.expand_shape %arg0
// CHECK:     math.exp
// CHECK-NOT: tensor.expand_shape
// CHECK:     arith.negf
func.func @main(%x: tensor<32xf32>) -> tensor<4x8xf32> {
  %f = tensor.empty() : tensor<32xf32>
  %y = linalg.generic #map1 ins(%x : tensor<32xf32>) outs(%f : tensor<32xf32>) {
  ^bb0(%a: f32, %out: f32):
    %v = math.exp %a : f32
    linalg.yield %v : f32
  } -> tensor<32xf32>
  %m = tensor.expand_shape %y [[0, 1]] output_shape [4, 8] : tensor<32xf32> into tensor<4x8xf32>
  %e = tensor.empty() : tensor<4x8xf32>
  %z = linalg.generic #map2 ins(%m : tensor<4x8xf32>) outs(%e : tensor<4x8xf32>) {
  ^bb0(%a: f32, %out: f32):
    %v = arith.negf %a : f32
    linalg.yield %v : f32
  } -> tensor<4x8xf32>
  return %z : tensor<4x8xf32>
}
