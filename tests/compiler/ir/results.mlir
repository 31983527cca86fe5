// RUN: --emit=bufferize -O0

// The first result is computed in the caller's buffer. The same value again must be copied.
// CHECK-LABEL: func @twice
// CHECK-NOT:     memref.alloc
// CHECK:         %[[FIRST:.+]] = mlc.result 0(%{{.+}}) : memref<?xf32>
// CHECK:         linalg.generic {{.*}} outs(%[[FIRST]]
// CHECK-NOT:     linalg.copy
// CHECK:         %[[SECOND:.+]] = mlc.result 1
// CHECK:         linalg.copy ins(%[[FIRST]] {{.*}} outs(%[[SECOND]]
// CHECK-NEXT:    return{{$}}
func.func @twice(%x: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %y = math.exp %x : tensor<?xf32>
  return %y, %y : tensor<?xf32>, tensor<?xf32>
}
