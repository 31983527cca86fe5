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

// Once sizes are found to agree, their check goes with the numbers that it would have named.
// CHECK-LABEL: func @agree
// CHECK-NOT:     {{cf.assert|mlc.numbers}}
func.func @agree(%x: tensor<4xf32>) -> tensor<4xf32> {
  %open = tensor.cast %x : tensor<4xf32> to tensor<?xf32>
  %y = linalg.exp ins(%open : tensor<?xf32>) outs(%open : tensor<?xf32>) -> tensor<?xf32>
  %r = linalg.exp ins(%y : tensor<?xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// CHECK-LABEL: func @one_too_far
// CHECK:         cf.assert {{.*}} "index out of range in dimension 0, whose size is 8"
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
