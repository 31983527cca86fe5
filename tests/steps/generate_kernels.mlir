// RUN: --through=generate-kernels --print-after=form-kernels --target-cpu=x86-64-v3
// A launch becomes a dispatch of vector code.

// CHECK: // After form-kernels
// CHECK: mlc.launch
// CHECK: mlc.dispatch @kernels::@matmul_0({{.*}} {detail = "product 6x16"}
// CHECK: math.fma {{.*}} : vector<8xf32>
func.func @main(%x: tensor<24x32xf32>) -> tensor<24x32xf32> {
  %w = tensor.generate {
  ^bb0(%k: index, %n: index):
    %sum = arith.addi %k, %n : index
    %whole = arith.index_cast %sum : index to i32
    %real = arith.sitofp %whole : i32 to f32
    %v = math.sin %real : f32
    tensor.yield %v : f32
  } : tensor<32x32xf32>
  %zero = arith.constant 0.0 : f32
  %e = tensor.empty() : tensor<24x32xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%e : tensor<24x32xf32>) -> tensor<24x32xf32>
  %y = linalg.matmul ins(%x, %w : tensor<24x32xf32>, tensor<32x32xf32>) outs(%zeros : tensor<24x32xf32>) -> tensor<24x32xf32>
  return %y : tensor<24x32xf32>
}
