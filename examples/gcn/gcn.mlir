// One graph convolution with mean aggregation: each node averages its own features with its
// neighbours', and a dense layer with a ReLU follows.
#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed), posWidth = 32, crdWidth = 32}>
#both = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
!graph = tensor<?x?xf32, #csr>
!features = tensor<?x2xf32>

func.func @main(%edges: !graph, %x: !features) -> !features {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %weights = arith.constant dense<[[1.0, -1.0], [-1.0, 1.0]]> : tensor<2x2xf32>
  %nodes = tensor.dim %edges, %c0 : !graph
  %vector = tensor.empty(%nodes) : tensor<?xf32>
  %matrix = tensor.empty(%nodes) : !features
  %ones = linalg.fill ins(%one : f32) outs(%vector : tensor<?xf32>) -> tensor<?xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%matrix : !features) -> !features

  // Starting each sum from the node's own term stands for an edge to itself.
  %degrees = linalg.matvec ins(%edges, %ones : !graph, tensor<?xf32>) outs(%ones : tensor<?xf32>) -> tensor<?xf32>
  %sums = linalg.matmul ins(%edges, %x : !graph, !features) outs(%x : !features) -> !features
  %means = linalg.generic {indexing_maps = [#both, #row, #both], iterator_types = ["parallel", "parallel"]}
      ins(%sums, %degrees : !features, tensor<?xf32>) outs(%matrix : !features) {
  ^bb0(%sum: f32, %degree: f32, %out: f32):
    %mean = arith.divf %sum, %degree : f32
    linalg.yield %mean : f32
  } -> !features

  %mixed = linalg.matmul ins(%means, %weights : !features, tensor<2x2xf32>) outs(%zeros : !features) -> !features
  %result = linalg.max ins(%mixed, %zeros : !features, !features) outs(%matrix : !features) -> !features
  return %result : !features
}
