// RUN: --emit=simplify
// A division becomes a multiplication only where the reciprocal can neither overflow nor underflow,
// and no rounding follows.

#matrix = affine_map<(i, j) -> (i, j)>
#rows = affine_map<(i, j) -> (i)>
#by_rows = {indexing_maps = [#matrix, #rows, #matrix], iterator_types = ["parallel", "parallel"]}

// CHECK-LABEL: func.func @by_a_root
// CHECK: linalg.generic {{.*}} ins(%arg1 : tensor<5xf32>)
// CHECK: math.sqrt
// CHECK-NEXT: arith.divf
// CHECK: linalg.generic
// CHECK-NOT: {{divf|powf}}
// CHECK: return
func.func @by_a_root(%x: tensor<5x9xf32>, %y: tensor<5xf32>) -> tensor<5x9xf32> {
  %two = arith.constant 2.0 : f32
  %three = arith.constant 3.0 : f32
  %empty = tensor.empty() : tensor<5x9xf32>
  %result = linalg.generic #by_rows ins(%x, %y : tensor<5x9xf32>, tensor<5xf32>) outs(%empty : tensor<5x9xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %square = math.powf %b, %two : f32
    %root = math.sqrt %square : f32
    %cube = math.powf %a, %three : f32
    %third = arith.divf %cube, %three : f32
    %quotient = arith.divf %third, %root : f32
    linalg.yield %quotient : f32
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
    %whole = math.floor %seventh : f32
    %unknown = arith.divf %whole, %b : f32
    %huge = arith.divf %unknown, %tiny : f32
    linalg.yield %huge : f32
  } -> tensor<5x9xf32>
  return %result : tensor<5x9xf32>
}
