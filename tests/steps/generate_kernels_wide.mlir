// RUN: --step=generate-kernels --target-cores=64
// A kernel runs beside the next only if neither can notice the other.

!buffer = memref<4096xf32>

// CHECK-LABEL: func.func @independent
// CHECK: mlc.dispatch {{.*}}beside_next
// CHECK: mlc.dispatch {{.*}}beside_next
// CHECK-NOT: beside_next
func.func @independent(%x: !buffer) -> (!buffer, !buffer, !buffer) {
  %a = memref.alloc() : !buffer
  linalg.copy ins(%x : !buffer) outs(%a : !buffer)
  %b = memref.alloc() : !buffer
  linalg.copy ins(%x : !buffer) outs(%b : !buffer)
  %c = memref.alloc() : !buffer
  linalg.copy ins(%x : !buffer) outs(%c : !buffer)
  return %a, %b, %c : !buffer, !buffer, !buffer
}

// CHECK-LABEL: func.func @third_reads_first
// CHECK: mlc.dispatch {{.*}}beside_next
// CHECK-NOT: beside_next
func.func @third_reads_first(%x: !buffer) -> (!buffer, !buffer) {
  %a = memref.alloc() : !buffer
  linalg.copy ins(%x : !buffer) outs(%a : !buffer)
  %b = memref.alloc() : !buffer
  linalg.copy ins(%x : !buffer) outs(%b : !buffer)
  %c = memref.alloc() : !buffer
  linalg.copy ins(%a : !buffer) outs(%c : !buffer)
  return %b, %c : !buffer, !buffer
}

// CHECK-LABEL: func.func @reads_a_view
// CHECK-COUNT-2: mlc.dispatch {{.*}} {detail
func.func @reads_a_view(%x: !buffer) -> memref<64x64xf32> {
  %a = memref.alloc() : !buffer
  %view = memref.expand_shape %a [[0, 1]] output_shape [64, 64] : !buffer into memref<64x64xf32>
  linalg.copy ins(%x : !buffer) outs(%a : !buffer)
  %b = memref.alloc() : memref<64x64xf32>
  linalg.copy ins(%view : memref<64x64xf32>) outs(%b : memref<64x64xf32>)
  return %b : memref<64x64xf32>
}

// CHECK-LABEL: func.func @overwrites_an_input
// CHECK-COUNT-3: mlc.dispatch {{.*}} {detail
func.func @overwrites_an_input(%x: !buffer) -> (!buffer, !buffer) {
  %a = memref.alloc() : !buffer
  linalg.copy ins(%x : !buffer) outs(%a : !buffer)
  %b = memref.alloc() : !buffer
  linalg.copy ins(%a : !buffer) outs(%b : !buffer)
  linalg.copy ins(%x : !buffer) outs(%a : !buffer)
  return %a, %b : !buffer, !buffer
}

// CHECK-LABEL: func.func @effects_between
// CHECK-COUNT-3: mlc.dispatch {{.*}} {detail
func.func @effects_between(%x: !buffer, %y: !buffer, %holds: i1) -> (!buffer, !buffer, !buffer) {
  %a = memref.alloc() : !buffer
  linalg.copy ins(%x : !buffer) outs(%a : !buffer)
  memref.dealloc %x : !buffer
  %b = memref.alloc() : !buffer
  linalg.copy ins(%y : !buffer) outs(%b : !buffer)
  cf.assert %holds, "it does not hold"
  %c = memref.alloc() : !buffer
  linalg.copy ins(%y : !buffer) outs(%c : !buffer)
  return %a, %b, %c : !buffer, !buffer, !buffer
}

// CHECK-LABEL: func.func @other_block
// CHECK-COUNT-2: mlc.dispatch {{.*}} {detail
func.func @other_block(%x: !buffer, %taken: i1) -> (!buffer, !buffer) {
  %a = memref.alloc() : !buffer
  %b = memref.alloc() : !buffer
  linalg.copy ins(%x : !buffer) outs(%a : !buffer)
  scf.if %taken {
    linalg.copy ins(%x : !buffer) outs(%b : !buffer)
  }
  return %a, %b : !buffer, !buffer
}
