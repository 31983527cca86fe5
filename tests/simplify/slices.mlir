// RUN: --through=simplify

// Only the last row is computed.
// CHECK-LABEL: func.func @last_row
// CHECK: %[[ROW:.+]] = tensor.extract_slice %arg0{{.*}} to tensor<8xf32>
// CHECK: linalg.generic {{.*}} ins(%[[ROW]] : tensor<8xf32>)
// CHECK: linalg.generic {{.*}} : tensor<8xf32>, tensor<8x20xf32>)
func.func @last_row(%x: tensor<?x8xf32>, %weights: tensor<8x20xf32>) -> tensor<1x20xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %n = tensor.dim %x, %c0 : tensor<?x8xf32>
  %hidden = math.tanh %x : tensor<?x8xf32>
  %empty = tensor.empty(%n) : tensor<?x20xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x20xf32>) -> tensor<?x20xf32>
  %logits = linalg.matmul ins(%hidden, %weights : tensor<?x8xf32>, tensor<8x20xf32>) outs(%zeros : tensor<?x20xf32>) -> tensor<?x20xf32>
  %last = arith.subi %n, %c1 : index
  %row = tensor.extract_slice %logits[%last, 0] [1, 20] [1, 1] : tensor<?x20xf32> to tensor<1x20xf32>
  return %row : tensor<1x20xf32>
}

// Two parts of one product stay views of it.
// CHECK-LABEL: func.func @gates
// CHECK: %[[BOTH:.+]] = linalg.generic {{.*}} outs(%{{.+}} : tensor<4x20xf32>)
// CHECK-COUNT-2: tensor.extract_slice %[[BOTH]]
func.func @gates(%x: tensor<4x8xf32>, %weights: tensor<8x20xf32>) -> tensor<4x10xf32> {
  %zeros = arith.constant dense<0.0> : tensor<4x20xf32>
  %both = linalg.matmul ins(%x, %weights : tensor<4x8xf32>, tensor<8x20xf32>) outs(%zeros : tensor<4x20xf32>) -> tensor<4x20xf32>
  %left = tensor.extract_slice %both[0, 0] [4, 10] [1, 1] : tensor<4x20xf32> to tensor<4x10xf32>
  %right = tensor.extract_slice %both[0, 10] [4, 10] [1, 1] : tensor<4x20xf32> to tensor<4x10xf32>
  %gated = arith.mulf %left, %right : tensor<4x10xf32>
  return %gated : tensor<4x10xf32>
}
