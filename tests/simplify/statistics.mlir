// RUN: --through=simplify

#matrix = affine_map<(i, j) -> (i, j)>
#rows = affine_map<(i, j) -> (i)>

// CHECK-LABEL: func.func @variance
// CHECK-NOT: f64
// CHECK: return
func.func @variance(%x: tensor<5x12xf32>) -> tensor<5xf32> {
  %zeros = arith.constant dense<0.0> : tensor<5xf64>
  %count = arith.constant dense<12.0> : tensor<5xf64>
  %wide = arith.extf %x : tensor<5x12xf32> to tensor<5x12xf64>
  %sum = linalg.reduce { arith.addf } ins(%wide : tensor<5x12xf64>) outs(%zeros : tensor<5xf64>) dimensions = [1]
  %mean = arith.divf %sum, %count : tensor<5xf64>
  %empty = tensor.empty() : tensor<5x12xf64>
  %means = linalg.broadcast ins(%mean : tensor<5xf64>) outs(%empty : tensor<5x12xf64>) dimensions = [1]
  %deviation = arith.subf %wide, %means : tensor<5x12xf64>
  %square = arith.mulf %deviation, %deviation : tensor<5x12xf64>
  %squares = linalg.reduce { arith.addf } ins(%square : tensor<5x12xf64>) outs(%zeros : tensor<5xf64>) dimensions = [1]
  %variance = arith.divf %squares, %count : tensor<5xf64>
  %result = arith.truncf %variance : tensor<5xf64> to tensor<5xf32>
  return %result : tensor<5xf32>
}

// Any other sum in f64 was asked for.
// CHECK-LABEL: func.func @exact_sum
// CHECK: arith.addf {{.*}} : f64
func.func @exact_sum(%x: tensor<5x12xf32>) -> tensor<5xf32> {
  %zeros = arith.constant dense<0.0> : tensor<5xf64>
  %wide = arith.extf %x : tensor<5x12xf32> to tensor<5x12xf64>
  %sum = linalg.reduce { arith.addf } ins(%wide : tensor<5x12xf64>) outs(%zeros : tensor<5xf64>) dimensions = [1]
  %result = arith.truncf %sum : tensor<5xf64> to tensor<5xf32>
  return %result : tensor<5xf32>
}

// The unused position of the maximum goes, and the test for a masked row reads the maximum.
// CHECK-LABEL: func.func @masked_rows
// CHECK: %[[MAX:.+]] = linalg.generic {{.*}} outs(%{{.+}} : tensor<5xf32>)
// CHECK-NOT: linalg.index
// CHECK: linalg.generic {{.*}} ins(%[[MAX]] : tensor<5xf32>) outs(%{{.+}} : tensor<5xi1>)
func.func @masked_rows(%x: tensor<5x12xf32>) -> (tensor<5xf32>, tensor<5xi1>) {
  %lows = arith.constant dense<0xFF800000> : tensor<5xf32>
  %firsts = arith.constant dense<0> : tensor<5xindex>
  %max:2 = linalg.generic {indexing_maps = [#matrix, #rows, #rows], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<5x12xf32>) outs(%lows, %firsts : tensor<5xf32>, tensor<5xindex>) {
  ^bb0(%value: f32, %best: f32, %where: index):
    %here = linalg.index 1 : index
    %larger = arith.maximumf %value, %best : f32
    %wins = arith.cmpf ogt, %value, %best : f32
    %position = arith.select %wins, %here, %where : index
    linalg.yield %larger, %position : f32, index
  } -> (tensor<5xf32>, tensor<5xindex>)
  %masked = arith.constant dense<0xFF800000> : tensor<5x12xf32>
  %isMasked = arith.cmpf oeq, %x, %masked : tensor<5x12xf32>
  %trues = arith.constant dense<true> : tensor<5xi1>
  %all = linalg.reduce { arith.andi } ins(%isMasked : tensor<5x12xi1>) outs(%trues : tensor<5xi1>) dimensions = [1]
  return %max#0, %all : tensor<5xf32>, tensor<5xi1>
}
