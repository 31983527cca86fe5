// RUN: --through=simplify --step=choose-methods --target-cpu=znver4 --precision=int8
// The plan names the numbers and the instruction, and nothing else changes yet.

// CHECK:      ins(%arg0, %{{.+}} : tensor<?x32xf32>, tensor<32x32xf32>)
// CHECK-SAME: #mlc.plan<algorithm = direct, numbers = int8, dot = "vpdpbusd", rows = 1, spread = any_multiple>
func.func @main(%x: tensor<?x32xf32>) -> tensor<?x32xf32> {
  %w = tensor.generate {
  ^bb0(%k: index, %n: index):
    %sum = arith.addi %k, %n : index
    %whole = arith.index_cast %sum : index to i32
    %real = arith.sitofp %whole : i32 to f32
    %v = math.sin %real : f32
    tensor.yield %v : f32
  } : tensor<32x32xf32>
  %zero = arith.constant 0.0 : f32
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : tensor<?x32xf32>
  %e = tensor.empty(%rows) : tensor<?x32xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%e : tensor<?x32xf32>) -> tensor<?x32xf32>
  %y = linalg.matmul ins(%x, %w : tensor<?x32xf32>, tensor<32x32xf32>) outs(%zeros : tensor<?x32xf32>) -> tensor<?x32xf32>
  return %y : tensor<?x32xf32>
}
