// RUN: --step=resolve-sizes
// A computed tensor's size comes from the argument, at the start.

#id = affine_map<(i, j) -> (i, j)>
#map2 = {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}

// CHECK:     %[[ROWS:.+]] = tensor.dim %arg0
// CHECK-NOT: tensor.dim
// CHECK:     return %{{.+}}, %[[ROWS]]
func.func @main(%x: tensor<?x8xf32>) -> (tensor<?x8xf32>, index) {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : tensor<?x8xf32>
  %e = tensor.empty(%rows) : tensor<?x8xf32>
  %y = linalg.generic #map2 ins(%x : tensor<?x8xf32>) outs(%e : tensor<?x8xf32>) {
  ^bb0(%a: f32, %out: f32):
    %v = math.exp %a : f32
    linalg.yield %v : f32
  } -> tensor<?x8xf32>
  %again = tensor.dim %y, %c0 : tensor<?x8xf32>
  return %y, %again : tensor<?x8xf32>, index
}
