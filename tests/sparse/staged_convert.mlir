// RUN: --emit=bufferize -O0
// A conversion is staged through a COO buffer, which packing releases. The sparse temporary is an
// ordinary allocation, released after its last use.

// CHECK-LABEL: func @main
// CHECK:       %[[COO:.*]] = mlc.call_runtime "mlcRtCooCreate"
// CHECK:       mlc.call_runtime "mlcRtCooAppend"(%[[COO]])
// CHECK:       %[[BYTES:.*]] = mlc.call_runtime "mlcRtCooFinish"(%[[COO]])
// CHECK:       %[[TENSOR:.*]] = memref.alloc(%[[BYTES]])
// CHECK:       mlc.call_runtime "mlcRtCooPack"(%[[COO]], %[[TENSOR]])
// CHECK:       memref.dealloc %[[TENSOR]]
// CHECK-NOT:   sparse_tensor
#permuted = #sparse_tensor.encoding<{map = (i, j, k) -> (k : compressed, i : compressed, j : compressed)}>
func.func @main(%dense: tensor<?x?x?xf64>) -> index {
  %sparse = sparse_tensor.convert %dense : tensor<?x?x?xf64> to tensor<?x?x?xf64, #permuted>
  %count = sparse_tensor.number_of_entries %sparse : tensor<?x?x?xf64, #permuted>
  return %count : index
}
