// 64 MB of state, which takes a while to save.
ml_program.global private mutable @table(dense<0> : tensor<16777216xi32>) : tensor<16777216xi32>

func.func @main(%value: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %table = ml_program.global_load @table : tensor<16777216xi32>
  %old = tensor.extract %table[%c0] : tensor<16777216xi32>
  %new = tensor.insert %value into %table[%c0] : tensor<16777216xi32>
  ml_program.global_store @table = %new : tensor<16777216xi32>
  return %old : i32
}
