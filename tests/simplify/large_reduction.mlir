// RUN: --through=simplify
// A reduction to one number first gives one for each row.

// CHECK-LABEL: func.func @main
// CHECK: %[[ROWS:.+]] = linalg.generic {{.*}} outs(%{{.+}} : tensor<?xf32>)
// CHECK: linalg.generic {{.*}} ins(%[[ROWS]] : tensor<?xf32>) outs(%{{.+}} : tensor<f32>)
func.func @main(%x: tensor<?x300xf32>) -> tensor<f32> {
  %start = arith.constant dense<0.5> : tensor<f32>
  %max = linalg.reduce { arith.maximumf } ins(%x : tensor<?x300xf32>) outs(%start : tensor<f32>) dimensions = [0, 1]
  return %max : tensor<f32>
}
