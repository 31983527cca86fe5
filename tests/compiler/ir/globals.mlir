// RUN: --emit=bufferize -O0

ml_program.global private mutable @table : tensor<65536x1024xf32>
ml_program.global private mutable @log : tensor<2x?xf32>

// One row is copied, and the session is marked only once the check has passed.
// CHECK-LABEL: func @write_row
// CHECK-SAME:    %[[TABLE:[^:]+]]: memref<65536x1024xf32> {mlc.global = 0
// CHECK-NOT:     memref.alloc
// CHECK:         cf.assert
// CHECK:         %[[ROW:.+]] = memref.subview %[[TABLE]]
// CHECK:         "mlcRtBeginStateWrite"
// CHECK:         linalg.copy ins(%{{.+}} : memref<1024xf32>) outs(%[[ROW]]
// CHECK-NEXT:    return
func.func @write_row(%i: index, %row: tensor<1024xf32>) {
  %old = ml_program.global_load @table : tensor<65536x1024xf32>
  %new = tensor.insert_slice %row into %old[%i, 0] [1, 1024] [1, 1] : tensor<1024xf32> into tensor<65536x1024xf32>
  ml_program.global_store @table = %new : tensor<65536x1024xf32>
  return
}

// The old value is dead, so the new one is computed where it lay.
// CHECK-LABEL: func @overwrite
// CHECK-SAME:    %[[TABLE:[^:]+]]: memref<65536x1024xf32> {mlc.global = 0
// CHECK-NOT:     memref.alloc
// CHECK:         linalg.fill {{.*}} outs(%[[TABLE]]
// CHECK-NEXT:    return
func.func @overwrite(%x: f32) {
  %new = tensor.splat %x : tensor<65536x1024xf32>
  ml_program.global_store @table = %new : tensor<65536x1024xf32>
  return
}

// Only the new columns are copied, into storage whose rows have room for them.
// CHECK-LABEL: func @append
// CHECK-NOT:     memref.alloc
// CHECK:         %[[GROWN:.+]] = mlc.resize_global 1({{.*}}) : memref<2x?xf32, strided<[?, 1]>>
// CHECK:         %[[END:.+]] = memref.subview %[[GROWN]]
// CHECK:         linalg.copy {{.*}} outs(%[[END]]
// CHECK-NEXT:    return
func.func @append(%x: tensor<2x?xf32>) {
  %old = ml_program.global_load @log : tensor<2x?xf32>
  %new = tensor.concat dim(1) %old, %x : (tensor<2x?xf32>, tensor<2x?xf32>) -> tensor<2x?xf32>
  ml_program.global_store @log = %new : tensor<2x?xf32>
  return
}
