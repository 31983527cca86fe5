// CASE: equal computations of different sizes, a scalar, booleans and a reshape
// CALL: 2xf32=1 2x2xf32=1 -> 2xf32=0.5,0.25 2x2xf32=1,1.2,1.1,1 f32=1.2
func.func @main(%x: tensor<2xf32>, %y: tensor<2x2xf32>) -> (tensor<2xf32>, tensor<2x2xf32>, f32) {
  %c1 = arith.constant 1 : index
  %a = arith.constant dense<[4.0, 16.0]> : tensor<2xf32>
  %b = arith.constant dense<[1.0, 25.0, 100.0, 4.0]> : tensor<4xf32>
  %limit = arith.constant dense<0.3> : tensor<4xf32>
  %zeros = arith.constant dense<0.0> : tensor<4xf32>
  %ra = math.rsqrt %a : tensor<2xf32>
  %rb = math.rsqrt %b : tensor<4xf32>
  %small = arith.cmpf olt, %rb, %limit : tensor<4xf32>
  %kept = arith.select %small, %rb, %zeros : tensor<4xi1>, tensor<4xf32>
  %square = tensor.expand_shape %kept [[0, 1]] output_shape [2, 2] : tensor<4xf32> into tensor<2x2xf32>
  %p = arith.mulf %x, %ra : tensor<2xf32>
  %q = arith.addf %y, %square : tensor<2x2xf32>
  %s = tensor.extract %rb[%c1] : tensor<4xf32>
  %t = tensor.extract %x[%c1] : tensor<2xf32>
  %u = arith.addf %s, %t : f32
  return %p, %q, %u : tensor<2xf32>, tensor<2x2xf32>, f32
}

// CASE: a table that is computed from nothing, and read by index
// CALL: i64=1999 -> i64=3996001
func.func @main(%i: index) -> index {
  %c0 = arith.constant 0 : index
  %squares = tensor.generate {
  ^bb0(%j: index):
    %v = arith.muli %j, %j : index
    tensor.yield %v : index
  } : tensor<2000xindex>
  %padded = tensor.pad %squares low[0] high[5] {
  ^bb0(%j: index):
    tensor.yield %c0 : index
  } : tensor<2000xindex> to tensor<2005xindex>
  %r = tensor.extract %padded[%i] : tensor<2005xindex>
  return %r : index
}

// CASE: a constant index that is out of range fails in the call, not in the compiler
// FAILS: -> index out of range
func.func @main() -> tensor<2x1xf32> {
  %x = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %i = arith.constant dense<[[0], [4000000000]]> : tensor<2x1xindex>
  %r = tensor.gather %x[%i] gather_dims([0]) : (tensor<2xf32>, tensor<2x1xindex>) -> tensor<2x1xf32>
  return %r : tensor<2x1xf32>
}
