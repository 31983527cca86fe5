// RUN: --emit=bufferize -O0

// Each temporary of an iteration is released right after its last use.
// CHECK-LABEL: func @in_loop
// CHECK:         scf.for
// CHECK:           %[[TABLE:.+]] = memref.alloc(%{{.+}})
// CHECK:           memref.load %[[TABLE]]
// CHECK-NEXT:      memref.dealloc %[[TABLE]]
// CHECK:           %[[PAIR:.+]] = memref.alloc() {{.*}} memref<2xindex>
// CHECK:           memref.load %[[PAIR]]
// CHECK-NEXT:      memref.dealloc %[[PAIR]]
// CHECK:           scf.yield
func.func @in_loop(%t: tensor<*xf32>, %trips: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rank = tensor.rank %t : tensor<*xf32>
  %r = scf.for %i = %c0 to %trips step %c1 iter_args(%last = %c0) -> index {
    %shape = tensor.generate %rank {
    ^bb0(%d: index):
      %size = tensor.dim %t, %d : tensor<*xf32>
      tensor.yield %size : index
    } : tensor<?xindex>
    %size = tensor.extract %shape[%i] : tensor<?xindex>
    %pair = tensor.from_elements %size, %last : tensor<2xindex>
    %picked = tensor.extract %pair[%i] : tensor<2xindex>
    scf.yield %picked : index
  }
  return %r : index
}

// What leaves a branch is released only if that branch made it, and before the work that follows.
// CHECK-LABEL: func @from_branch
// CHECK-SAME:    %[[MADE:[^:]+]]: i1
// CHECK:         scf.if %[[MADE]] -> (memref<4xf32>)
// CHECK:         memref.load
// CHECK:         scf.if %[[MADE]] {
// CHECK-NEXT:      memref.dealloc
// CHECK:         linalg.fill
func.func @from_branch(%c: i1, %x: tensor<4xf32>) -> tensor<9xf32> {
  %c0 = arith.constant 0 : index
  %y = scf.if %c -> tensor<4xf32> {
    %e = math.exp %x : tensor<4xf32>
    scf.yield %e : tensor<4xf32>
  } else {
    scf.yield %x : tensor<4xf32>
  }
  %v = tensor.extract %y[%c0] : tensor<4xf32>
  %r = tensor.splat %v : tensor<9xf32>
  return %r : tensor<9xf32>
}
