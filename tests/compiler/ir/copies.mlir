// RUN: --emit=generate

// A copy that must remain is a vectorised kernel like any other.
// CHECK-LABEL: func @main
// CHECK-NOT:     linalg.copy
// CHECK:         mlc.dispatch @kernels::@copy
// CHECK:       module @kernels
// CHECK:         llvm.store {{.*}} vector<
func.func @main(%x: tensor<1000x1000xf32>) -> tensor<1000x1000xf32> {
  return %x : tensor<1000x1000xf32>
}
