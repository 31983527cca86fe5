// CASE: the last operation writes into the result, through a reshape
// CALL: 2x3xf32=1,2,3,4,5,6 -> 6xf32=2,4,6,8,10,12
// CALL: 0x3xf32= -> 0xf32=
// COPIED: 0
func.func @main(%x: tensor<?x3xf32>) -> tensor<?xf32> {
  %y = arith.addf %x, %x : tensor<?x3xf32>
  %r = tensor.collapse_shape %y [[0, 1]] : tensor<?x3xf32> into tensor<?xf32>
  return %r : tensor<?xf32>
}

// CASE: a value, a slice of it, an input and a constant are all returned
// CALL: 3xf32=1,2,3 -> 3xf32=2,4,6 3xf32=2,4,6 2xf32=2,6 3xf32=1,2,3 2xi1=1,0
func.func @main(%x: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>, tensor<2xf32>, tensor<3xf32>, tensor<2xi1>) {
  %y = arith.addf %x, %x : tensor<3xf32>
  %s = tensor.extract_slice %y[0] [2] [2] : tensor<3xf32> to tensor<2xf32>
  %c = arith.constant dense<[true, false]> : tensor<2xi1>
  return %y, %y, %s, %x, %c : tensor<3xf32>, tensor<3xf32>, tensor<2xf32>, tensor<3xf32>, tensor<2xi1>
}

// CASE: inputs and weights that are accumulated into stay as they were
// CALL: 1x1xf32=3 1x1xf32=10 -> 1x1xf32=19 1x1xf32=109 1x1xf32=10
// CALL: 1x1xf32=3 1x1xf32=10 -> 1x1xf32=19 1x1xf32=109 1x1xf32=10
func.func @main(%a: tensor<1x1xf32>, %c: tensor<1x1xf32> {bufferization.writable = true})
    -> (tensor<1x1xf32>, tensor<1x1xf32>, tensor<1x1xf32>) {
  %w = arith.constant dense<100.0> : tensor<1x1xf32>
  %r = linalg.matmul ins(%a, %a : tensor<1x1xf32>, tensor<1x1xf32>) outs(%c : tensor<1x1xf32>) -> tensor<1x1xf32>
  %s = linalg.matmul ins(%a, %a : tensor<1x1xf32>, tensor<1x1xf32>) outs(%w : tensor<1x1xf32>) -> tensor<1x1xf32>
  return %r, %s, %c : tensor<1x1xf32>, tensor<1x1xf32>, tensor<1x1xf32>
}

// CASE: a result's size depends on the data, and a loop carries a tensor that grows
// CALL: 5xi32=3,0,4,0,5 -> 3xi32=3,4,5
// CALL: 2xi32=0,0 -> 0xi32=
func.func @main(%x: tensor<?xi32>) -> tensor<?xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %n = tensor.dim %x, %c0 : tensor<?xi32>
  %none = tensor.empty(%c0) : tensor<?xi32>
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%kept = %none) -> tensor<?xi32> {
    %v = tensor.extract %x[%i] : tensor<?xi32>
    %keep = arith.cmpi ne, %v, %zero : i32
    %next = scf.if %keep -> tensor<?xi32> {
      %one = tensor.from_elements %v : tensor<1xi32>
      %longer = tensor.concat dim(0) %kept, %one : (tensor<?xi32>, tensor<1xi32>) -> tensor<?xi32>
      scf.yield %longer : tensor<?xi32>
    } else {
      scf.yield %kept : tensor<?xi32>
    }
    scf.yield %next : tensor<?xi32>
  }
  return %r : tensor<?xi32>
}

// CASE: a while loop swaps its tensors
// CALL: 2xi64=1,2 i64=0 -> 2xi64=1,2
// CALL: 2xi64=1,2 i64=10 -> 2xi64=89,178
func.func @main(%x: tensor<2xi64>, %n: i64) -> tensor<2xi64> {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %r:3 = scf.while (%a = %x, %b = %x, %i = %zero) : (tensor<2xi64>, tensor<2xi64>, i64) -> (tensor<2xi64>, tensor<2xi64>, i64) {
    %more = arith.cmpi slt, %i, %n : i64
    scf.condition(%more) %a, %b, %i : tensor<2xi64>, tensor<2xi64>, i64
  } do {
  ^bb0(%a: tensor<2xi64>, %b: tensor<2xi64>, %i: i64):
    %sum = arith.addi %a, %b : tensor<2xi64>
    %next = arith.addi %i, %one : i64
    scf.yield %b, %sum, %next : tensor<2xi64>, tensor<2xi64>, i64
  }
  return %r#0 : tensor<2xi64>
}

// CASE: a while loop hands on a tensor that it only sometimes replaces
// CALL: i64=1000 -> i64=999
// COPIED: 20000
func.func @main(%n: index) -> i64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %first = tensor.empty(%c1) : tensor<?xi64>
  %r:2 = scf.while (%list = %first, %i = %c0) : (tensor<?xi64>, index) -> (tensor<?xi64>, index) {
    %more = arith.cmpi slt, %i, %n : index
    scf.condition(%more) %list, %i : tensor<?xi64>, index
  } do {
  ^bb0(%list: tensor<?xi64>, %i: index):
    %room = tensor.dim %list, %c0 : tensor<?xi64>
    %full = arith.cmpi eq, %i, %room : index
    %roomy = scf.if %full -> tensor<?xi64> {
      %twice = tensor.concat dim(0) %list, %list : (tensor<?xi64>, tensor<?xi64>) -> tensor<?xi64>
      scf.yield %twice : tensor<?xi64>
    } else {
      scf.yield %list : tensor<?xi64>
    }
    %value = arith.index_cast %i : index to i64
    %longer = tensor.insert %value into %roomy[%i] : tensor<?xi64>
    %next = arith.addi %i, %c1 : index
    scf.yield %longer, %next : tensor<?xi64>, index
  }
  %end = arith.subi %n, %c1 : index
  %last = tensor.extract %r#0[%end] : tensor<?xi64>
  return %last : i64
}

// CASE: a while loop hands on a constant, an input, and one new tensor twice, and writes to each
// CALL: 2xi64=5,5 i64=3 -> 2xi64=7,7 2xi64=5,5 2xi64=39,39 2xi64=39,39 i64=81
// CALL: 2xi64=5,5 i64=3 -> 2xi64=7,7 2xi64=5,5 2xi64=39,39 2xi64=39,39 i64=81
!pair = tensor<2xi64>
func.func @main(%x: !pair, %n: i64) -> (!pair, !pair, !pair, !pair, i64) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %r:6 = scf.while (%a = %x, %b = %x, %c = %x, %d = %x, %i = %zero, %seen = %zero)
      : (!pair, !pair, !pair, !pair, i64, i64) -> (!pair, !pair, !pair, !pair, i64, i64) {
    %more = arith.cmpi slt, %i, %n : i64
    scf.condition(%more) %a, %b, %c, %d, %i, %seen : !pair, !pair, !pair, !pair, i64, i64
  } do {
  ^bb0(%a: !pair, %b: !pair, %c: !pair, %d: !pair, %i: i64, %seen: i64):
    %odd = arith.andi %i, %one : i64
    %place = arith.index_cast %odd : i64 to index
    %a2 = tensor.insert %zero into %a[%place] : !pair
    %b2 = tensor.insert %zero into %b[%place] : !pair
    %c2 = tensor.insert %zero into %c[%place] : !pair
    %ab = arith.addi %a2, %b2 : !pair
    %cd = arith.subi %d, %c2 : !pair
    %all = arith.addi %ab, %cd : !pair
    %left = tensor.extract %all[%c0] : !pair
    %right = tensor.extract %all[%c1] : !pair
    %both = arith.addi %left, %right : i64
    %fresh = tensor.splat %both : !pair
    %sevens = arith.constant dense<7> : !pair
    %next = arith.addi %i, %one : i64
    %total = arith.addi %seen, %both : i64
    scf.yield %sevens, %x, %fresh, %fresh, %next, %total : !pair, !pair, !pair, !pair, i64, i64
  }
  return %r#0, %r#1, %r#2, %r#3, %r#5 : !pair, !pair, !pair, !pair, i64
}

// CASE: a branch yields a new tensor, an older one or an input
// CALL: i64=0 2xf32=1,2 -> 2xf32=6,20
// CALL: i64=1 2xf32=1,2 -> 2xf32=4,8
// CALL: i64=7 2xf32=1,2 -> 2xf32=3,6
func.func @main(%which: index, %x: tensor<?xf32>) -> tensor<?xf32> {
  %y = arith.addf %x, %x : tensor<?xf32>
  %z = scf.index_switch %which -> tensor<?xf32>
  case 0 {
    %square = arith.mulf %y, %y : tensor<?xf32>
    scf.yield %square : tensor<?xf32>
  }
  case 1 { scf.yield %y : tensor<?xf32> }
  default { scf.yield %x : tensor<?xf32> }
  %r = arith.addf %z, %y : tensor<?xf32>
  return %r : tensor<?xf32>
}

// CASE: calls that are not inlined allocate, update and return their arguments
// CALL: 2xi32=1,2 i64=3 -> 2xi32=8,16 2xi32=0,2
// CALL: 2xi32=1,2 i64=0 -> 2xi32=1,2 2xi32=0,2
func.func private @double(%x: tensor<?xi32>, %n: index) -> tensor<?xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %done = arith.cmpi eq, %n, %c0 : index
  %r = scf.if %done -> tensor<?xi32> {
    scf.yield %x : tensor<?xi32>
  } else {
    %y = arith.addi %x, %x : tensor<?xi32>
    %m = arith.subi %n, %c1 : index
    %z = func.call @double(%y, %m) : (tensor<?xi32>, index) -> tensor<?xi32>
    scf.yield %z : tensor<?xi32>
  }
  return %r : tensor<?xi32>
}
func.func private @clear(%x: tensor<?xi32>) -> tensor<?xi32> attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %r = tensor.insert %zero into %x[%c0] : tensor<?xi32>
  return %r : tensor<?xi32>
}
func.func @main(%x: tensor<?xi32>, %n: index) -> (tensor<?xi32>, tensor<?xi32>) {
  %b = func.call @clear(%x) : (tensor<?xi32>) -> tensor<?xi32>
  %a = func.call @double(%x, %n) : (tensor<?xi32>, index) -> tensor<?xi32>
  return %a, %b : tensor<?xi32>, tensor<?xi32>
}

// CASE: an unranked argument is measured, and returned
// CALL: 2x1x3xi8=1,2,3,4,5,6 -> 3xi64=2,1,3 2x1x3xi8=1,2,3,4,5,6
// CALL: i8=7 -> 0xi64= i8=7
func.func @main(%t: tensor<*xi8>) -> (tensor<?xindex>, tensor<*xi8>) {
  %rank = tensor.rank %t : tensor<*xi8>
  %shape = tensor.generate %rank {
  ^bb0(%d: index):
    %size = tensor.dim %t, %d : tensor<*xi8>
    tensor.yield %size : index
  } : tensor<?xindex>
  return %shape, %t : tensor<?xindex>, tensor<*xi8>
}

// CASE: a result's rank depends on the data
// CALL: 4xf32=1,2,3,4 3xi64=2,1,2 -> 2x1x2xf32=2,4,6,8
// CALL: 4xf32=1,2,3,4 1xi64=4 -> 4xf32=2,4,6,8
// FAILS: 4xf32=1,2,3,4 2xi64=4,400 -> number of elements
func.func @main(%x: tensor<4xf32>, %shape: tensor<?xindex>) -> tensor<*xf32> {
  %y = arith.addf %x, %x : tensor<4xf32>
  %r = tensor.reshape %y(%shape) : (tensor<4xf32>, tensor<?xindex>) -> tensor<*xf32>
  return %r : tensor<*xf32>
}

// CASE: a memref argument that is written becomes a result
// CALL: 2xf32=1,2 2xf32=10,20 -> f32=1 2xf32=11,22
func.func @main(%x: memref<?xf32, strided<[?], offset: ?>>, %sum: memref<?xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  linalg.add ins(%x, %sum : memref<?xf32, strided<[?], offset: ?>>, memref<?xf32>) outs(%sum : memref<?xf32>)
  %first = memref.load %x[%c0] : memref<?xf32, strided<[?], offset: ?>>
  return %first : f32
}

// CASE: a program manages its own memrefs
// CALL: i64=100000 -> 2xi64=99999,7
func.func @main(%n: index) -> memref<2xindex, strided<[2]>> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c7 = arith.constant 7 : index
  %small = memref.alloc() : memref<1xindex>
  scf.for %i = %c0 to %n step %c1 {
    %stack = memref.alloca() : memref<1000xindex>
    memref.store %i, %stack[%c7] : memref<1000xindex>
    %v = memref.load %stack[%c7] : memref<1000xindex>
    memref.store %v, %small[%c0] : memref<1xindex>
  }
  %large = memref.realloc %small : memref<1xindex> to memref<4xindex>
  memref.store %c7, %large[%c2] : memref<4xindex>
  %copy = memref.alloc() : memref<4xindex>
  memref.copy %large, %copy : memref<4xindex> to memref<4xindex>
  memref.dealloc %large : memref<4xindex>
  %even = memref.subview %copy[0] [2] [2] : memref<4xindex> to memref<2xindex, strided<[2]>>
  return %even : memref<2xindex, strided<[2]>>
}

// CASE: overlapping slices of one tensor
// CALL: 4xi32=1,2,3,4 -> 4xi32=2,2,4,6
func.func @main(%x: tensor<4xi32>) -> tensor<4xi32> {
  %y = arith.addi %x, %x : tensor<4xi32>
  %s = tensor.extract_slice %y[0] [3] [1] : tensor<4xi32> to tensor<3xi32>
  %r = tensor.insert_slice %s into %y[1] [3] [1] : tensor<3xi32> into tensor<4xi32>
  return %r : tensor<4xi32>
}

// CASE: a slice whose rows are apart is returned, passed to a call and carried by a loop
// CALL: 2x3xi32=1,2,3,4,5,6 i64=2 -> 2x2xi32=1,2,4,5 2x2xi32=2,4,8,10 2x2xi32=4,8,16,20
func.func private @twice(%x: tensor<2x?xi32>) -> tensor<2x?xi32> attributes {no_inline} {
  %r = arith.addi %x, %x : tensor<2x?xi32>
  return %r : tensor<2x?xi32>
}
func.func @main(%x: tensor<2x?xi32>, %n: index) -> (tensor<2x?xi32>, tensor<2x?xi32>, tensor<2x?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %s = tensor.extract_slice %x[0, 0] [2, %n] [1, 1] : tensor<2x?xi32> to tensor<2x?xi32>
  %t = func.call @twice(%s) : (tensor<2x?xi32>) -> tensor<2x?xi32>
  %u = scf.for %i = %c0 to %n step %c1 iter_args(%v = %s) -> tensor<2x?xi32> {
    %w = func.call @twice(%v) : (tensor<2x?xi32>) -> tensor<2x?xi32>
    scf.yield %w : tensor<2x?xi32>
  }
  return %s, %t, %u : tensor<2x?xi32>, tensor<2x?xi32>, tensor<2x?xi32>
}

// CASE: views with several dynamic sizes, and a dropped unit dimension that has a step
// CALL: 12xi32=0,1,2,3,4,5,6,7,8,9,10,11 i64=2 i64=3 -> 2x1x2xi32=4,6,16,18
func.func @main(%x: tensor<?xi32>, %m: index, %n: index) -> tensor<?x1x2xi32> {
  %e = tensor.expand_shape %x [[0, 1, 2, 3]] output_shape [%m, %n, 1, 2] : tensor<?xi32> into tensor<?x?x1x2xi32>
  %s = tensor.extract_slice %e[0, 1, 0, 0] [%m, 1, 1, 2] [1, 1, 2, 1] : tensor<?x?x1x2xi32> to tensor<?x1x2xi32>
  %r = arith.addi %s, %s : tensor<?x1x2xi32>
  return %r : tensor<?x1x2xi32>
}

// CASE: no elements are collapsed with a dynamic size
// CALL: 0x3x2xf32= -> 0x2xf32=
func.func @main(%x: tensor<0x?x2xf32>) -> tensor<?x2xf32> {
  %r = tensor.collapse_shape %x [[0, 1], [2]] : tensor<0x?x2xf32> into tensor<?x2xf32>
  return %r : tensor<?x2xf32>
}

// CASE: a slice drops one of several unit dimensions, of which one has a step
// CALL: 1x2x1x3xi32=1,2,3,4,5,6 -> 1x1x3xi32=2,4,6
func.func @main(%x: tensor<1x2x1x3xi32>) -> tensor<1x1x3xi32> {
  %s = tensor.extract_slice %x[0, 0, 0, 0] [1, 1, 1, 3] [1, 2, 1, 1] : tensor<1x2x1x3xi32> to tensor<1x1x3xi32>
  %r = arith.addi %s, %s : tensor<1x1x3xi32>
  return %r : tensor<1x1x3xi32>
}

// CASE: a result is reshaped to other sizes of the same type
// CALL: 2x3xf32=1,2,3,4,5,6 -> 3x2xf32=-1,-2,-3,-4,-5,-6
func.func @main(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = tensor.dim %x, %c0 : tensor<?x?xf32>
  %n = tensor.dim %x, %c1 : tensor<?x?xf32>
  %y = arith.negf %x : tensor<?x?xf32>
  %flat = tensor.collapse_shape %y [[0, 1]] : tensor<?x?xf32> into tensor<?xf32>
  %z = tensor.expand_shape %flat [[0, 1]] output_shape [%n, %m] : tensor<?xf32> into tensor<?x?xf32>
  return %z : tensor<?x?xf32>
}

// CASE: a loop carries two concatenations of which one starts with the other, and writes to that
// CALL: 1xf32=1 1xf32=2 2xi64=0,2 -> 2xf32=9,2 3xf32=1,2,1
func.func @main(%a: tensor<1xf32>, %b: tensor<1xf32>, %range: tensor<2xindex>) -> (tensor<2xf32>, tensor<3xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %nine = arith.constant 9.0 : f32
  %two = arith.constant dense<0.0> : tensor<2xf32>
  %three = arith.constant dense<0.0> : tensor<3xf32>
  %n = tensor.extract %range[%c1] : tensor<2xindex>
  %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%x = %two, %y = %three) -> (tensor<2xf32>, tensor<3xf32>) {
    %last = tensor.extract %x[%c1] : tensor<2xf32>
    %own = tensor.from_elements %last : tensor<1xf32>
    %greater = arith.maximumf %own, %b : tensor<1xf32>
    %short = tensor.concat dim(0) %a, %greater : (tensor<1xf32>, tensor<1xf32>) -> tensor<2xf32>
    %long = tensor.concat dim(0) %short, %a : (tensor<2xf32>, tensor<1xf32>) -> tensor<3xf32>
    scf.yield %short, %long : tensor<2xf32>, tensor<3xf32>
  }
  %changed = tensor.insert %nine into %r#0[%c0] : tensor<2xf32>
  return %changed, %r#1 : tensor<2xf32>, tensor<3xf32>
}
