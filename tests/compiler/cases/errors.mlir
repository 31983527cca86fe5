// CASE: an assertion in a callee's linalg body names its place, and the session lives on
// FAILS: 3xi32=1,-1,2 -> test.mlir:9:5: must not be negative
// CALL: 3xi32=1,0,2 -> 3xi32=2,0,4
func.func private @twice(%x: tensor<?xi32>) -> tensor<?xi32> attributes {no_inline} {
  %zero = arith.constant 0 : i32
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<?xi32>) outs(%x : tensor<?xi32>) {
  ^bb0(%v: i32, %unused: i32):
    %fine = arith.cmpi sge, %v, %zero : i32
    cf.assert %fine, "must not be negative"
    %w = arith.addi %v, %v : i32
    linalg.yield %w : i32
  } -> tensor<?xi32>
  return %r : tensor<?xi32>
}
func.func @main(%x: tensor<?xi32>) -> tensor<?xi32> {
  %r = func.call @twice(%x) : (tensor<?xi32>) -> tensor<?xi32>
  return %r : tensor<?xi32>
}

// CASE: integer division
// FAILS: 3xi32=1 3xi32=1,1,0 -> test.mlir:5:8: integer division by zero
// FAILS: 3xi32=-2147483648 3xi32=-1 -> integer division overflows
// CALL: 3xi32=7 3xi32=1,-2,3 -> 3xi32=7,-3,2
func.func @main(%a: tensor<3xi32>, %b: tensor<3xi32>) -> tensor<3xi32> {
  %r = linalg.div ins(%a, %b : tensor<3xi32>, tensor<3xi32>) outs(%a : tensor<3xi32>) -> tensor<3xi32>
  return %r : tensor<3xi32>
}

// CASE: a constant division by zero fails only if it is reached
// CALL: i1=0 -> 2xi32=1,0
// FAILS: i1=1 -> integer division by zero
func.func @main(%c: i1) -> tensor<2xi32> {
  %k = arith.constant dense<[1, 0]> : tensor<2xi32>
  %n = arith.constant dense<[4, 4]> : tensor<2xi32>
  %r = scf.if %c -> tensor<2xi32> {
    %q = arith.remui %n, %k : tensor<2xi32>
    scf.yield %q : tensor<2xi32>
  } else {
    scf.yield %k : tensor<2xi32>
  }
  return %r : tensor<2xi32>
}

// CASE: indices
// FAILS: 3xf32=1,2,3 2xi64=0,3 -> test.mlir:8:10: index out of range
// FAILS: 3xf32=1,2,3 2xi64=-1,0 -> index out of range
// CALL: 3xf32=1,2,3 2xi64=2,0 -> 2xf32=3,1
func.func @main(%x: tensor<?xf32>, %at: tensor<2xindex>) -> tensor<2xf32> {
  %r = tensor.generate {
  ^bb0(%i: index):
    %j = tensor.extract %at[%i] : tensor<2xindex>
    %v = tensor.extract %x[%j] : tensor<?xf32>
    tensor.yield %v : f32
  } : tensor<2xf32>
  return %r : tensor<2xf32>
}

// CASE: slices
// FAILS: 4xf32=1 i64=3 i64=2 i64=1 -> slice out of range in dimension 0, whose size is 4: offset 3, size 2, stride 1
// FAILS: 4xf32=1 i64=0 i64=-1 i64=1 -> slice out of range
// FAILS: 4xf32=1 i64=0 i64=5 i64=4611686018427387904 -> slice out of range
// CALL: 4xf32=1,2,3,4 i64=3 i64=2 i64=-2 -> 2xf32=4,2
// CALL: 4xf32=1 i64=4 i64=0 i64=1 -> 0xf32=
func.func @main(%x: tensor<4xf32>, %first: index, %count: index, %step: index) -> tensor<?xf32> {
  %r = tensor.extract_slice %x[%first] [%count] [%step] : tensor<4xf32> to tensor<?xf32>
  return %r : tensor<?xf32>
}

// CASE: sizes that disagree
// FAILS: @0 2x3xf32=1 4x2xf32=1 2x2xf32=0 -> linalg.matmul differ in size: 3 and 4
// CALL: @0 2x0xf32= 0x1xf32= 2x1xf32=5 -> 2x1xf32=5
// FAILS: @1 4xf32=1 3xf32=1 3xf32=0 -> linalg.conv_1d is too small: its size is 4, and index 4 is read
// CALL: @1 5xf32=1 3xf32=1 3xf32=0 -> 3xf32=3
// FAILS: @2 3xf32=1 -> dimension 0 must be 2, but is 3
// FAILS: @2 2x1xf32=1 -> another rank: 2, not 1
// CALL: @2 2xf32=1 -> 2xf32=1
// FAILS: @3 2xf32=1 3xf32=1 -> 'n': 2 and 3
func.func @product(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>, %c: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x?xf32>) outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %r : tensor<?x?xf32>
}
func.func @window(%x: tensor<?xf32>, %w: tensor<3xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %r = linalg.conv_1d ins(%x, %w : tensor<?xf32>, tensor<3xf32>) outs(%y : tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}
func.func @cast(%x: tensor<*xf32>) -> tensor<2xf32> {
  %r = tensor.cast %x : tensor<*xf32> to tensor<2xf32>
  return %r : tensor<2xf32>
}
func.func @named(%a: tensor<?xf32> {mlc.dim_names = ["n"]}, %b: tensor<?xf32> {mlc.dim_names = ["n"]}) -> tensor<?xf32> {
  %r = arith.addf %a, %b : tensor<?xf32>
  return %r : tensor<?xf32>
}

// CASE: checks name their numbers in loops, in callees, and once they are constants
// FAILS: @0 3xf32=1 i64=7 -> index out of range in dimension 0, whose size is 3: 3
// CALL: @0 3xf32=1 i64=3 -> f32=3
// FAILS: @1 2x3xf32=1 2x4xf32=1 -> tensor.concat differ in size: 3 and 4
// FAILS: @2 7xf32=1 i64=2 -> another number of elements: 7 and 4
// FAILS: @3 2xf32=1,2 -> index out of range in dimension 0, whose size is 2: 9
func.func private @read(%x: tensor<?xf32>, %i: index) -> f32 attributes {no_inline} {
  %v = tensor.extract %x[%i] : tensor<?xf32>
  return %v : f32
}
func.func @loop(%x: tensor<?xf32>, %n: index) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %zero) -> f32 {
    %v = func.call @read(%x, %i) : (tensor<?xf32>, index) -> f32
    %next = arith.addf %sum, %v : f32
    scf.yield %next : f32
  }
  return %r : f32
}
func.func @join(%a: tensor<2x?xf32>, %b: tensor<2x?xf32>) -> tensor<4x?xf32> {
  %r = tensor.concat dim(0) %a, %b : (tensor<2x?xf32>, tensor<2x?xf32>) -> tensor<4x?xf32>
  return %r : tensor<4x?xf32>
}
func.func @fold(%x: tensor<?xf32>, %n: index) -> tensor<?x2xf32> {
  %r = tensor.expand_shape %x [[0, 1]] output_shape [%n, 2] : tensor<?xf32> into tensor<?x2xf32>
  return %r : tensor<?x2xf32>
}
func.func @computed(%x: tensor<2xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %roots = arith.constant dense<[3, 1]> : tensor<2xindex>
  %squares = linalg.map {arith.muli} ins(%roots, %roots : tensor<2xindex>, tensor<2xindex>) outs(%roots : tensor<2xindex>)
  %i = tensor.extract %squares[%c0] : tensor<2xindex>
  %v = tensor.extract %x[%i] : tensor<2xf32>
  return %v : f32
}

// CASE: impossible allocations
// FAILS: i64=-1 i64=1 -> a size is negative: -1
// FAILS: i64=100000000 i64=100000000 -> test.mlir:9:8: cannot allocate
// FAILS: i64=4294967296 i64=4294967296 -> cannot allocate
// CALL: i64=2 i64=3 -> f32=1
func.func @main(%m: index, %n: index) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  %e = tensor.empty(%m, %n) : tensor<?x?xf32>
  %last = arith.subi %m, %c1 : index
  %t = tensor.insert %one into %e[%c1, %c0] : tensor<?x?xf32>
  %r = tensor.extract %t[%last, %c0] : tensor<?x?xf32>
  return %r : f32
}

// CASE: a call leads nowhere
// REFUSED: test.mlir:4:3: @outside has no body
func.func private @outside()
func.func @main() {
  func.call @outside() : () -> ()
  return
}

// CASE: a signature has a type that no caller can give
// REFUSED: 'arg0' has the type
func.func @main(%x: tensor<2xi4>) { return }

// CASE: a rank is above the limit
// REFUSED: above the limit of 16
func.func @main(%x: tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>) { return }

// CASE: an operation has no lowering
// REFUSED: cannot generate code for
func.func @main(%x: f32) -> f32 {
  %y = builtin.unrealized_conversion_cast %x : f32 to i64
  %z = arith.sitofp %y : i64 to f32
  return %z : f32
}

// CASE: divisions that are not spelled as one
// FAILS: i64=7 i64=0 i64=1 -> integer division by zero
// FAILS: i64=0 i64=1 i64=-1 -> zero to a negative power
// CALL: i64=7 i64=2 i64=2 -> i64=9
func.func @main(%a: index, %b: index, %e: i64) -> i64 {
  %q = affine.apply affine_map<(d)[s] -> (d floordiv s)>(%a)[%b]
  %base = arith.index_cast %q : index to i64
  %r = math.ipowi %base, %e : i64
  return %r : i64
}

// CASE: a slice is checked before its producer is cut down to it
// CALL: @0 4xi32=1,2,3,4 i64=1000000000000 -> 1xi32=0
// CALL: @0 4xi32=1,2,3,4 i64=2 -> 1xi32=9
// FAILS: @1 4xi32=1,2,3,4 i64=1000000000000 i1=1 -> slice out of range
// CALL: @1 4xi32=1,2,3,4 i64=3 i1=1 -> 1xi32=16
func.func @guarded(%x: tensor<4xi32>, %at: index) -> tensor<1xi32> {
  %c4 = arith.constant 4 : index
  %zero = arith.constant dense<0> : tensor<1xi32>
  %squares = arith.muli %x, %x : tensor<4xi32>
  %inside = arith.cmpi ult, %at, %c4 : index
  %r = scf.if %inside -> tensor<1xi32> {
    %one = tensor.extract_slice %squares[%at] [1] [1] : tensor<4xi32> to tensor<1xi32>
    scf.yield %one : tensor<1xi32>
  } else {
    scf.yield %zero : tensor<1xi32>
  }
  return %r : tensor<1xi32>
}
func.func @nested(%x: tensor<4xi32>, %at: index, %wanted: i1) -> tensor<1xi32> {
  %zero = arith.constant dense<0> : tensor<1xi32>
  %r = scf.if %wanted -> tensor<1xi32> {
    %squares = arith.muli %x, %x : tensor<4xi32>
    %one = tensor.extract_slice %squares[%at] [1] [1] : tensor<4xi32> to tensor<1xi32>
    scf.yield %one : tensor<1xi32>
  } else {
    scf.yield %zero : tensor<1xi32>
  }
  return %r : tensor<1xi32>
}

// CASE: no kind of division moves ahead of its check
// FAILS: @0 i64=7 i64=0 i1=1 -> integer division by zero
// CALL: @0 i64=7 i64=0 i1=0 -> i64=7
// FAILS: @1 2xi64=1,2 i64=0 i64=-1 -> zero to a negative power
// CALL: @1 2xi64=1,2 i64=2 i64=3 -> 2xi64=9,10
// FAILS: @2 4xi64=1,2,3,4 i64=0 -> integer division by zero
// CALL: @2 4xi64=1,2,3,4 i64=4 -> 2x2xi64=1,4,9,16
func.func @affine(%a: index, %b: index, %wanted: i1) -> index {
  %r = scf.if %wanted -> index {
    %q = affine.apply affine_map<(d)[s] -> (d floordiv s)>(%a)[%b]
    %sum = arith.addi %q, %a : index
    scf.yield %sum : index
  } else {
    scf.yield %a : index
  }
  return %r : index
}
func.func @power(%x: tensor<2xi64>, %base: i64, %exponent: i64) -> tensor<2xi64> {
  %r = linalg.map ins(%x : tensor<2xi64>) outs(%x : tensor<2xi64>) (%v: i64, %unused: i64) {
    %p = math.ipowi %base, %exponent : i64
    %s = arith.addi %v, %p : i64
    linalg.yield %s : i64
  }
  return %r : tensor<2xi64>
}
func.func @size(%x: tensor<?xi64>, %b: index) -> tensor<?x?xi64> {
  %c6 = arith.constant 6 : index
  %squares = arith.muli %x, %x : tensor<?xi64>
  %n = arith.remui %c6, %b : index
  %r = tensor.expand_shape %squares [[0, 1]] output_shape [%n, %n] : tensor<?xi64> into tensor<?x?xi64>
  return %r : tensor<?x?xi64>
}

// CASE: a size is checked before the earlier operations that come to assume it
// FAILS: 1xf32=0 i1=1 -> differ in size
// FAILS: 1000000xf32=0 i1=1 -> differ in size: 1000000 and 65536
// CALL: 1xf32=0 i1=0 -> f32=0
// CALL: 65536xf32=0 i1=1 -> f32=65536
func.func @main(%x: tensor<?xf32>, %wanted: i1) -> tensor<f32> {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %ones = arith.constant dense<1.0> : tensor<65536xf32>
  %r = scf.if %wanted -> tensor<f32> {
    %c0 = arith.constant 0 : index
    %n = tensor.dim %x, %c0 : tensor<?xf32>
    %e = tensor.empty(%n) : tensor<?xf32>
    %y = linalg.exp ins(%x : tensor<?xf32>) outs(%e : tensor<?xf32>) -> tensor<?xf32>
    %sum = linalg.dot ins(%y, %ones : tensor<?xf32>, tensor<65536xf32>) outs(%zero : tensor<f32>) -> tensor<f32>
    scf.yield %sum : tensor<f32>
  } else {
    scf.yield %zero : tensor<f32>
  }
  return %r : tensor<f32>
}
