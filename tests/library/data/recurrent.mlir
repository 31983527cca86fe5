// Each call of @main folds its input into the state: h = exp(-(x + h W)).
ml_program.global private mutable @h(dense<0.5> : tensor<4xf32>) : tensor<4xf32>

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %w = arith.constant dense<[[0.5, 0.25, 0.0, 0.0], [0.0, 0.5, 0.25, 0.0],
                             [0.0, 0.0, 0.5, 0.25], [0.25, 0.0, 0.0, 1.5]]> : tensor<4x4xf32>
  %h = ml_program.global_load @h : tensor<4xf32>
  %sum = linalg.vecmat ins(%h, %w : tensor<4xf32>, tensor<4x4xf32>)
                       outs(%x : tensor<4xf32>) -> tensor<4xf32>
  %negated = arith.negf %sum : tensor<4xf32>
  %next = math.exp %negated : tensor<4xf32>
  ml_program.global_store @h = %next : tensor<4xf32>
  return %next : tensor<4xf32>
}

func.func @peek() -> tensor<4xf32> {
  %h = ml_program.global_load @h : tensor<4xf32>
  return %h : tensor<4xf32>
}
