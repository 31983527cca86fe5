// RUN: --through=simplify
// A rotary embedding's slices, negation and concatenation are one loop nest.

// CHECK: affine_map<(d0, d1, d2) -> (d0, -d1 + 1, d2)>
// CHECK-LABEL: func.func @main
// CHECK-NOT: {{extract_slice|concat}}
// CHECK: linalg.generic {{.*}} outs(%{{.+}} : tensor<5x2x8xf32>)
// CHECK-NOT: {{linalg.generic|concat}}
func.func @main(%x: tensor<5x16xf32>, %cos: tensor<5x16xf32>, %sin: tensor<5x16xf32>) -> tensor<5x16xf32> {
  %low = tensor.extract_slice %x[0, 0] [5, 8] [1, 1] : tensor<5x16xf32> to tensor<5x8xf32>
  %high = tensor.extract_slice %x[0, 8] [5, 8] [1, 1] : tensor<5x16xf32> to tensor<5x8xf32>
  %negated = arith.negf %high : tensor<5x8xf32>
  %turned = tensor.concat dim(1) %negated, %low : (tensor<5x8xf32>, tensor<5x8xf32>) -> tensor<5x16xf32>
  %along = arith.mulf %x, %cos : tensor<5x16xf32>
  %across = arith.mulf %turned, %sin : tensor<5x16xf32>
  %result = arith.addf %along, %across : tensor<5x16xf32>
  return %result : tensor<5x16xf32>
}
