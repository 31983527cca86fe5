// RUN: --step=hoist-invariants
// Costly work that depends on fewer loops gets an operation of its own.

#id = affine_map<(i, j) -> (i, j)>

// CHECK:      linalg.generic {{.*}} ins(%arg1 : tensor<64xf32>)
// CHECK-NEXT: ^bb0
// CHECK-NEXT: math.exp
// CHECK:      linalg.generic
// CHECK-NOT:  math.exp
func.func @main(%x: tensor<64x64xf32>, %rows: tensor<64xf32>) -> tensor<64x64xf32> {
  %e = tensor.empty() : tensor<64x64xf32>
  %y = linalg.generic {indexing_maps = [#id, affine_map<(i, j) -> (i)>, #id], iterator_types = ["parallel", "parallel"]}
      ins(%x, %rows : tensor<64x64xf32>, tensor<64xf32>) outs(%e : tensor<64x64xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %power = math.exp %b : f32
    %v = arith.mulf %a, %power : f32
    linalg.yield %v : f32
  } -> tensor<64x64xf32>
  return %y : tensor<64x64xf32>
}
