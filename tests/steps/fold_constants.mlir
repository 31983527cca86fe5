// RUN: --step=fold-constants
// What depends only on constants becomes one.

#id = affine_map<(i, j) -> (i, j)>
#map2 = {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}

// CHECK:     arith.constant dense<{{\[\[}}-1.000000e+00, -2.000000e+00]]>
// CHECK-NOT: linalg.generic
func.func @main() -> tensor<1x2xf32> {
  %x = arith.constant dense<[[1.0, 2.0]]> : tensor<1x2xf32>
  %e = tensor.empty() : tensor<1x2xf32>
  %y = linalg.generic #map2 ins(%x : tensor<1x2xf32>) outs(%e : tensor<1x2xf32>) {
  ^bb0(%a: f32, %out: f32):
    %v = arith.negf %a : f32
    linalg.yield %v : f32
  } -> tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}
