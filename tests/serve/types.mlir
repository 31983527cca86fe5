// Gives its inputs back, with the number of calls that its state has seen.
ml_program.global private mutable @calls(dense<0> : tensor<i32>) : tensor<i32>

func.func @main(%real: tensor<?x2xf32>, %half: tensor<?xf16>, %whole: tensor<?xi64>, %flags: tensor<?xi1>)
    -> (tensor<?x2xf32>, tensor<?xf16>, tensor<?xi64>, tensor<?xi1>, tensor<i32>) {
  %one = arith.constant dense<1> : tensor<i32>
  %before = ml_program.global_load @calls : tensor<i32>
  %calls = arith.addi %before, %one : tensor<i32>
  ml_program.global_store @calls = %calls : tensor<i32>
  return %real, %half, %whole, %flags, %calls
      : tensor<?x2xf32>, tensor<?xf16>, tensor<?xi64>, tensor<?xi1>, tensor<i32>
}
