// RUN: --emit=bufferize -O0

!packed = !mlc.packed<"panels">

// CHECK-LABEL: func private @get() -> !mlc.packed_buffer<"panels">
// CHECK:         %[[W:.+]] = mlc.weight {{.*}} as !mlc.packed_buffer<"panels">
// CHECK-NEXT:    return %[[W]]
func.func private @get() -> !packed attributes {no_inline} {
  %w = mlc.weight dense<1> : tensor<64xi8> as !packed
  return %w : !packed
}

// CHECK-LABEL: func private @layer
// CHECK-SAME:    %[[W:[^:]+]]: !mlc.packed_buffer<"panels">
// CHECK:         mlc.launch @kernels::@product ins(%[[W]] : !mlc.packed_buffer<"panels">) outs({{.*}} : memref<4xf32>)
func.func private @layer(%w: !packed) -> tensor<4xf32> attributes {no_inline} {
  %e = tensor.empty() : tensor<4xf32>
  %r = mlc.launch @kernels::@product ins(%w : !packed) outs(%e : tensor<4xf32>) {reads_outs = array<i1: false>} -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// CHECK-LABEL: func @main
// CHECK:         %[[W:.+]] = call @get()
// CHECK-NEXT:    call @layer(%[[W]])
// CHECK-NOT:     bufferization.
func.func @main() -> tensor<4xf32> {
  %w = func.call @get() : () -> !packed
  %r = func.call @layer(%w) : (!packed) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

module @kernels {
  func.func @product() { return }
}
