// RUN: not --step=check-normal-form
// The check names the rule that is broken.

#id = affine_map<(i, j) -> (i, j)>
#map2 = {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}

// CHECK: error: not in the normal form, where transposes are part of their consumers' indexing maps
// CHECK: the step 'check-normal-form' failed
func.func @main(%x: tensor<8x4xf32>) -> tensor<4x8xf32> {
  %e = tensor.empty() : tensor<4x8xf32>
  %t = linalg.generic {indexing_maps = [affine_map<(i, j) -> (j, i)>, #id], iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<8x4xf32>) outs(%e : tensor<4x8xf32>) {
  ^bb0(%a: f32, %out: f32):
    linalg.yield %a : f32
  } -> tensor<4x8xf32>
  %y = linalg.generic #map2 ins(%t : tensor<4x8xf32>) outs(%e : tensor<4x8xf32>) {
  ^bb0(%a: f32, %out: f32):
    %v = math.exp %a : f32
    linalg.yield %v : f32
  } -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}
