// RUN: --through=simplify
// Sizes are read from the arguments once, and checked once, before any work. Reshapes that cannot
// agree stay.

// CHECK-LABEL: func.func @main
// CHECK: tensor.dim %arg0
// CHECK: tensor.dim %arg1
// CHECK: cf.assert
// CHECK-NOT: {{cf.assert|tensor.dim}}
// CHECK: linalg.generic {{.*}} outs(%{{.+}} : tensor<?x3x2xf32>)
// CHECK-NOT: {{cf.assert|tensor.dim}}
// CHECK: tensor.collapse_shape
// CHECK: tensor.expand_shape {{.*}} into tensor<?x2x3xf32>
// CHECK-NOT: {{cf.assert|tensor.dim}}
func.func @main(%x: tensor<?x3x2xf32>, %y: tensor<?x3x2xf32>) -> tensor<?x2x3xf32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %sum = arith.addf %x, %y : tensor<?x3x2xf32>
  %product = arith.mulf %sum, %y : tensor<?x3x2xf32>
  %n = tensor.dim %product, %c0 : tensor<?x3x2xf32>
  %shape = tensor.from_elements %n, %c2, %c3 : tensor<3xindex>
  %other = tensor.reshape %product(%shape) : (tensor<?x3x2xf32>, tensor<3xindex>) -> tensor<?x2x3xf32>
  %result = math.exp %other : tensor<?x2x3xf32>
  return %result : tensor<?x2x3xf32>
}
