// Self-attention over any number of rows.
func.func @main(%x: tensor<?x16xf32>) -> tensor<?x16xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %n = tensor.dim %x, %c0 : tensor<?x16xf32>
  %turned = tensor.empty(%n) : tensor<16x?xf32>
  %keys = linalg.transpose ins(%x : tensor<?x16xf32>) outs(%turned : tensor<16x?xf32>) permutation = [1, 0]
  %square = tensor.empty(%n, %n) : tensor<?x?xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%square : tensor<?x?xf32>) -> tensor<?x?xf32>
  %scores = linalg.matmul ins(%x, %keys : tensor<?x16xf32>, tensor<16x?xf32>)
                          outs(%zeros : tensor<?x?xf32>) -> tensor<?x?xf32>
  %weights = linalg.softmax dimension(1) ins(%scores : tensor<?x?xf32>)
                            outs(%square : tensor<?x?xf32>) -> tensor<?x?xf32>
  %y = linalg.matmul ins(%weights, %x : tensor<?x?xf32>, tensor<?x16xf32>)
                     outs(%x : tensor<?x16xf32>) -> tensor<?x16xf32>
  return %y : tensor<?x16xf32>
}
