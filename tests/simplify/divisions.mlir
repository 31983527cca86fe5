// RUN: --through=simplify
// A division becomes a multiplication only where no later operation can tell.

#matrix = affine_map<(i, j) -> (i, j)>
#rows = affine_map<(i, j) -> (i)>
#by_rows = {indexing_maps = [#matrix, #rows, #matrix], iterator_types = ["parallel", "parallel"]}

// CHECK-LABEL: func.func @multiplied
// CHECK-NOT: {{divf|powf}}
// CHECK: return
func.func @multiplied(%x: tensor<5x9xf32>, %y: tensor<5xf32>) -> tensor<5x9xf32> {
  %three = arith.constant 3.0 : f32
  %eight = arith.constant 8.0 : f32
  %empty = tensor.empty() : tensor<5x9xf32>
  %result = linalg.generic #by_rows ins(%x, %y : tensor<5x9xf32>, tensor<5xf32>) outs(%empty : tensor<5x9xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %cube = math.powf %a, %three : f32
    %third = arith.divf %cube, %three : f32
    %approximate = math.erf %third : f32
    %eighth = arith.divf %approximate, %eight : f32
    linalg.yield %eighth : f32
  } -> tensor<5x9xf32>
  return %result : tensor<5x9xf32>
}

// CHECK-LABEL: func.func @kept
// CHECK-NOT: arith.mulf
// CHECK-COUNT-3: arith.divf
func.func @kept(%x: tensor<5x9xf32>, %y: tensor<5xf32>) -> tensor<5x9xf32> {
  %tiny = arith.constant 1.0e-40 : f32
  %seven = arith.constant 7.0 : f32
  %empty = tensor.empty() : tensor<5x9xf32>
  %result = linalg.generic #by_rows ins(%x, %y : tensor<5x9xf32>, tensor<5xf32>) outs(%empty : tensor<5x9xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %seventh = arith.divf %a, %seven : f32
    %unknown = arith.divf %seventh, %b : f32
    %huge = arith.divf %unknown, %tiny : f32
    %approximate = math.tanh %huge : f32
    linalg.yield %approximate : f32
  } -> tensor<5x9xf32>
  return %result : tensor<5x9xf32>
}
