// RUN: --emit=prepare

// Nothing here can fail, so nothing is checked.
// CHECK-LABEL: func @safe
// CHECK-NOT:     cf.assert
func.func @safe(%x: tensor<8xf32>) -> tensor<16xf32> {
  %c2 = arith.constant 2 : index
  %r = tensor.generate {
  ^bb0(%i: index):
    %half = arith.divui %i, %c2 : index
    %v = tensor.extract %x[%half] : tensor<8xf32>
    tensor.yield %v : f32
  } : tensor<16xf32>
  return %r : tensor<16xf32>
}

// CHECK-LABEL: func @one_too_far
// CHECK:         cf.assert {{.*}} "index out of range in dimension 0"
func.func @one_too_far(%x: tensor<8xf32>) -> tensor<17xf32> {
  %c2 = arith.constant 2 : index
  %r = tensor.generate {
  ^bb0(%i: index):
    %half = arith.divui %i, %c2 : index
    %v = tensor.extract %x[%half] : tensor<8xf32>
    tensor.yield %v : f32
  } : tensor<17xf32>
  return %r : tensor<17xf32>
}
