// RUN: --through=simplify
// Attention as exporters spell it: heads split by reshapes and transposes, batch and heads merged
// for batch_matmul, key heads repeated for each group, and the scale on the keys.

// CHECK-LABEL: func.func @main
// CHECK-NOT: tensor.collapse_shape
// CHECK: %[[SCORES:.+]] = linalg.generic {{.*}}"reduction"]} ins(%{{.+}}, %arg1 : tensor<?x?x2x3x8xf32>, tensor<?x2x?x8xf32>)
// CHECK-NOT: _shape
// CHECK: %[[SCALED:.+]] = linalg.generic {{.*}} ins(%[[SCORES]] : tensor<?x2x3x?x?xf32>)
// CHECK: arith.mulf
// CHECK-NOT: _shape
// CHECK: %[[MAX:.+]] = linalg.generic {{.*}} ins(%[[SCALED]] :
// CHECK: %[[EXP:.+]] = linalg.generic {{.*}} ins(%[[SCALED]], %[[MAX]] :
// CHECK: %[[SUM:.+]] = linalg.generic {{.*}} ins(%[[EXP]] :
// CHECK: %[[INVERSE:.+]] = linalg.generic {{.*}} ins(%[[SUM]] : tensor<?x2x3x?xf32>)
// CHECK: arith.divf
// CHECK: %[[WEIGHTS:.+]] = linalg.generic {{.*}} ins(%[[EXP]], %[[INVERSE]] :
// CHECK-NOT: {{_shape|divf}}
// CHECK: linalg.generic {{.*}} ins(%[[WEIGHTS]], %arg1 :

#same = affine_map<(b, h, k, d) -> (b, h, k, d)>
func.func @main(%q: tensor<?x?x48xf32> {mlc.dim_names = ["batch", "new", ""]},
                %kv: tensor<?x2x?x8xf32> {mlc.dim_names = ["batch", "", "total", ""]}) -> tensor<?x?x8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c6 = arith.constant 6 : index
  %zero = arith.constant 0.0 : f32
  %scale = arith.constant 0.35 : f32
  %b = tensor.dim %q, %c0 : tensor<?x?x48xf32>
  %n = tensor.dim %q, %c1 : tensor<?x?x48xf32>
  %t = tensor.dim %kv, %c2 : tensor<?x2x?x8xf32>
  %bh = arith.muli %c6, %b : index

  %split = tensor.expand_shape %q [[0], [1], [2, 3]] output_shape [%b, %n, 6, 8] : tensor<?x?x48xf32> into tensor<?x?x6x8xf32>
  %e0 = tensor.empty(%b, %n) : tensor<?x6x?x8xf32>
  %heads = linalg.transpose ins(%split : tensor<?x?x6x8xf32>) outs(%e0 : tensor<?x6x?x8xf32>) permutation = [0, 2, 1, 3]
  %queries = tensor.collapse_shape %heads [[0, 1], [2], [3]] : tensor<?x6x?x8xf32> into tensor<?x?x8xf32>

  %e1 = tensor.empty(%b, %t) : tensor<?x2x3x?x8xf32>
  %groups = linalg.broadcast ins(%kv : tensor<?x2x?x8xf32>) outs(%e1 : tensor<?x2x3x?x8xf32>) dimensions = [2]
  %repeated = tensor.collapse_shape %groups [[0], [1, 2], [3], [4]] : tensor<?x2x3x?x8xf32> into tensor<?x6x?x8xf32>
  %values = tensor.collapse_shape %repeated [[0, 1], [2], [3]] : tensor<?x6x?x8xf32> into tensor<?x?x8xf32>
  %e2 = tensor.empty(%b, %t) : tensor<?x6x8x?xf32>
  %scaled = linalg.generic {indexing_maps = [#same, affine_map<(b, h, k, d) -> (b, h, d, k)>],
                            iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%repeated : tensor<?x6x?x8xf32>) outs(%e2 : tensor<?x6x8x?xf32>) {
  ^bb0(%x: f32, %out: f32):
    %y = arith.mulf %x, %scale : f32
    linalg.yield %y : f32
  } -> tensor<?x6x8x?xf32>
  %keys = tensor.collapse_shape %scaled [[0, 1], [2], [3]] : tensor<?x6x8x?xf32> into tensor<?x8x?xf32>

  %e3 = tensor.empty(%bh, %n, %t) : tensor<?x?x?xf32>
  %z3 = linalg.fill ins(%zero : f32) outs(%e3 : tensor<?x?x?xf32>) -> tensor<?x?x?xf32>
  %scores = linalg.batch_matmul ins(%queries, %keys : tensor<?x?x8xf32>, tensor<?x8x?xf32>) outs(%z3 : tensor<?x?x?xf32>) -> tensor<?x?x?xf32>
  %weights = linalg.softmax dimension(2) ins(%scores : tensor<?x?x?xf32>) outs(%e3 : tensor<?x?x?xf32>) -> tensor<?x?x?xf32>
  %e4 = tensor.empty(%bh, %n) : tensor<?x?x8xf32>
  %z4 = linalg.fill ins(%zero : f32) outs(%e4 : tensor<?x?x8xf32>) -> tensor<?x?x8xf32>
  %result = linalg.batch_matmul ins(%weights, %values : tensor<?x?x?xf32>, tensor<?x?x8xf32>) outs(%z4 : tensor<?x?x8xf32>) -> tensor<?x?x8xf32>
  return %result : tensor<?x?x8xf32>
}
