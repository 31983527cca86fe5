// CASE: linalg.map reads its output
// CALL: 2xi32=1,2 -> 2xi32=11,22
func.func @main(%x: tensor<2xi32>) -> tensor<2xi32> {
  %base = arith.constant dense<[10, 20]> : tensor<2xi32>
  %r = linalg.map ins(%x : tensor<2xi32>) outs(%base : tensor<2xi32>) (%in: i32, %out: i32) {
    %sum = arith.addi %in, %out : i32
    linalg.yield %sum : i32
  }
  return %r : tensor<2xi32>
}

// CASE: linalg.softmax, elementwise and contract
// CALL: 1x2xf32=1000,1000 -> 1x2xf32=0.5,0.5 1x1xf32=1001
func.func @main(%x: tensor<?x2xf32>) -> (tensor<?x2xf32>, tensor<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %s = linalg.softmax dimension(1) ins(%x : tensor<?x2xf32>) outs(%x : tensor<?x2xf32>) -> tensor<?x2xf32>
  %a = linalg.elementwise kind=#linalg.elementwise_kind<abs> ins(%s : tensor<?x2xf32>) outs(%x : tensor<?x2xf32>) -> tensor<?x2xf32>
  %n = tensor.dim %x, %c0 : tensor<?x2xf32>
  %ones = tensor.splat %one[%n, %n] : tensor<?x?xf32>
  %c = linalg.contract indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>]
      ins(%a, %x : tensor<?x2xf32>, tensor<?x2xf32>) outs(%ones : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %s, %c : tensor<?x2xf32>, tensor<?x?xf32>
}

// CASE: linalg.pack and unpack, static
// CALL: 2x3xi32=1,2,3,4,5,6 -> 2x2x2xi32=1,2,4,5,3,9,6,9 2x3xi32=1,2,3,4,5,6
func.func @main(%x: tensor<2x3xi32>) -> (tensor<2x2x2xi32>, tensor<2x3xi32>) {
  %nine = arith.constant 9 : i32
  %e = tensor.empty() : tensor<2x2x2xi32>
  %p = linalg.pack %x padding_value(%nine : i32) outer_dims_perm = [1, 0] inner_dims_pos = [1] inner_tiles = [2] into %e : tensor<2x3xi32> -> tensor<2x2x2xi32>
  %u = linalg.unpack %p outer_dims_perm = [1, 0] inner_dims_pos = [1] inner_tiles = [2] into %x : tensor<2x2x2xi32> -> tensor<2x3xi32>
  return %p, %u : tensor<2x2x2xi32>, tensor<2x3xi32>
}

// CASE: linalg.pack and unpack, with tiles chosen at run time
// CALL: 2x3xi32=1,2,3,4,5,6 i64=2 -> 2x2x2xi32=1,2,4,5,3,9,6,9 2x3xi32=1,2,3,4,5,6
func.func @main(%x: tensor<2x?xi32>, %tile: index) -> (tensor<?x2x?xi32>, tensor<2x?xi32>) {
  %c1 = arith.constant 1 : index
  %nine = arith.constant 9 : i32
  %n = tensor.dim %x, %c1 : tensor<2x?xi32>
  %tiles = arith.ceildivui %n, %tile : index
  %e = tensor.empty(%tiles, %tile) : tensor<?x2x?xi32>
  %p = linalg.pack %x padding_value(%nine : i32) outer_dims_perm = [1, 0] inner_dims_pos = [1] inner_tiles = [%tile] into %e : tensor<2x?xi32> -> tensor<?x2x?xi32>
  %u = linalg.unpack %p outer_dims_perm = [1, 0] inner_dims_pos = [1] inner_tiles = [%tile] into %x : tensor<?x2x?xi32> -> tensor<2x?xi32>
  return %p, %u : tensor<?x2x?xi32>, tensor<2x?xi32>
}

// CASE: linalg's Winograd transforms
// CALL: 1x3x3x1xf32=1 1x4x4x1xf32=2 -> 1x2x2x1xf32=18
func.func @main(%w: tensor<1x3x3x1xf32>, %x: tensor<1x4x4x1xf32>) -> tensor<1x2x2x1xf32> {
  %ew = tensor.empty() : tensor<4x4x1x1xf32>
  %tw = linalg.winograd_filter_transform fmr(F_2_3) ins(%w : tensor<1x3x3x1xf32>) outs(%ew : tensor<4x4x1x1xf32>) -> tensor<4x4x1x1xf32>
  %ex = tensor.empty() : tensor<4x4x1x1x1x1xf32>
  %tx = linalg.winograd_input_transform fmr(F_2_3) ins(%x : tensor<1x4x4x1xf32>) outs(%ex : tensor<4x4x1x1x1x1xf32>) -> tensor<4x4x1x1x1x1xf32>
  %wide = tensor.expand_shape %tw [[0], [1], [2], [3, 4, 5]] output_shape [4, 4, 1, 1, 1, 1] : tensor<4x4x1x1xf32> into tensor<4x4x1x1x1x1xf32>
  %m = arith.mulf %wide, %tx : tensor<4x4x1x1x1x1xf32>
  %zeros = arith.constant dense<0.0> : tensor<1x2x2x1xf32>
  %r = linalg.winograd_output_transform fmr(F_2_3) ins(%m : tensor<4x4x1x1x1x1xf32>) outs(%zeros : tensor<1x2x2x1xf32>) -> tensor<1x2x2x1xf32>
  return %r : tensor<1x2x2x1xf32>
}

// CASE: tensor.gather and scatter
// CALL: 3x2xi32=1,2,3,4,5,6 2x1xi32=2,0 -> 2x2xi32=5,6,1,2 2x1x2xi32=5,6,1,2 3x2xi32=2,4,3,4,10,12
// FAILS: 3x2xi32=1 2x1xi32=3,0 -> index out of range
func.func @main(%x: tensor<3x2xi32>, %i: tensor<2x1xi32>) -> (tensor<2x2xi32>, tensor<2x1x2xi32>, tensor<3x2xi32>) {
  %a = tensor.gather %x[%i] gather_dims([0]) : (tensor<3x2xi32>, tensor<2x1xi32>) -> tensor<2x2xi32>
  %b = tensor.gather %x[%i] gather_dims([0]) : (tensor<3x2xi32>, tensor<2x1xi32>) -> tensor<2x1x2xi32>
  %twice = arith.addi %a, %a : tensor<2x2xi32>
  %c = tensor.scatter %twice into %x[%i] scatter_dims([0]) unique : (tensor<2x2xi32>, tensor<3x2xi32>, tensor<2x1xi32>) -> tensor<3x2xi32>
  return %a, %b, %c : tensor<2x2xi32>, tensor<2x1x2xi32>, tensor<3x2xi32>
}

// CASE: tensor.pad, bitcast and reshape
// CALL: 2xf32=1,-2 i64=1 2xi64=2,2 -> 4xf32=0,1,-2,3 2x2xf32=0,1,-2,3 2xui32=1065353216,3221225472
func.func @main(%x: tensor<?xf32>, %low: index, %shape: tensor<2xindex>) -> (tensor<?xf32>, tensor<?x?xf32>, tensor<?xui32>) {
  %p = tensor.pad %x low[%low] high[1] {
  ^bb0(%i: index):
    %n = arith.index_cast %i : index to i32
    %v = arith.sitofp %n : i32 to f32
    tensor.yield %v : f32
  } : tensor<?xf32> to tensor<?xf32>
  %r = tensor.reshape %p(%shape) : (tensor<?xf32>, tensor<2xindex>) -> tensor<?x?xf32>
  %b = tensor.bitcast %x : tensor<?xf32> to tensor<?xui32>
  return %p, %r, %b : tensor<?xf32>, tensor<?x?xf32>, tensor<?xui32>
}

// CASE: arith on tensors
// CALL: 2xi32=-7,7 2xi32=2,-2 i1=1 -> 2xi32=-3,-3 2xi32=-4,-4 2xi32=1,0 2xi1=0,1 2xi32=-7,7
func.func @main(%a: tensor<2xi32>, %b: tensor<2xi32>, %c: i1) -> (tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi1>, tensor<2xi32>) {
  %ceil = arith.ceildivsi %a, %b : tensor<2xi32>
  %floor = arith.floordivsi %a, %b : tensor<2xi32>
  %low, %high = arith.mului_extended %a, %b : tensor<2xi32>
  %one = arith.constant dense<1> : tensor<2xi32>
  %odd = arith.andi %high, %one : tensor<2xi32>
  %sum, %carry = arith.addui_extended %a, %b : tensor<2xi32>, tensor<2xi1>
  %s = arith.select %c, %a, %b : tensor<2xi32>
  return %ceil, %floor, %odd, %carry, %s : tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi1>, tensor<2xi32>
}

// CASE: math that LLVM has no instruction for
// CALL: 1xf32=0.5 -> 12xf32=0.5204999,0.4795001,0.7937005,0.4812118,0.5493061,0.6487213,0.4054651,0.5463025,0.7853982,1.4142136,0.125,0.4794255
func.func @main(%x: tensor<1xf32>) -> tensor<12xf32> {
  %three = arith.constant dense<3> : tensor<1xi64>
  %0 = math.erf %x : tensor<1xf32>
  %1 = math.erfc %x : tensor<1xf32>
  %2 = math.cbrt %x : tensor<1xf32>
  %3 = math.asinh %x : tensor<1xf32>
  %4 = math.atanh %x : tensor<1xf32>
  %5 = math.expm1 %x : tensor<1xf32>
  %6 = math.log1p %x : tensor<1xf32>
  %7 = math.tan %x : tensor<1xf32>
  %8 = math.atan2 %x, %x : tensor<1xf32>
  %9 = math.rsqrt %x : tensor<1xf32>
  %10 = math.fpowi %x, %three : tensor<1xf32>, tensor<1xi64>
  %sin, %cos = math.sincos %x : tensor<1xf32>
  %11 = math.clampf %sin to [%10, %cos] : tensor<1xf32>
  %r = tensor.concat dim(0) %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11 : (tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<12xf32>
  return %r : tensor<12xf32>
}

// CASE: math on integers, and its predicates
// CALL: 2xi32=3,-2 2xf64=nan,inf -> 2xi32=27,0 2xi32=30,0 2xi32=2,31 2xi1=1,0 2xi1=0,1
func.func @main(%x: tensor<2xi32>, %f: tensor<2xf64>) -> (tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi1>, tensor<2xi1>) {
  %p = math.ipowi %x, %x : tensor<2xi32>
  %z = math.ctlz %x : tensor<2xi32>
  %n = math.ctpop %x : tensor<2xi32>
  %nan = math.isnan %f : tensor<2xf64>
  %inf = math.isinf %f : tensor<2xf64>
  return %p, %z, %n, %nan, %inf : tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi1>, tensor<2xi1>
}

// CASE: complex numbers
// CALL: 1xf32=3 1xf32=4 -> 1xf32=25 1xf32=-7 1xf32=2
func.func @main(%re: tensor<1xf32>, %im: tensor<1xf32>) -> (tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) {
  %e = tensor.empty() : tensor<1xcomplex<f32>>
  %z = linalg.map { complex.create } ins(%re, %im : tensor<1xf32>, tensor<1xf32>) outs(%e : tensor<1xcomplex<f32>>)
  %square = linalg.mul ins(%z, %z : tensor<1xcomplex<f32>>, tensor<1xcomplex<f32>>) outs(%e : tensor<1xcomplex<f32>>) -> tensor<1xcomplex<f32>>
  %one = arith.constant dense<(1.0, 0.0)> : tensor<1xcomplex<f32>>
  %same = linalg.div ins(%z, %one : tensor<1xcomplex<f32>>, tensor<1xcomplex<f32>>) outs(%e : tensor<1xcomplex<f32>>) -> tensor<1xcomplex<f32>>
  %root = linalg.map { complex.sqrt } ins(%same : tensor<1xcomplex<f32>>) outs(%e : tensor<1xcomplex<f32>>)
  %a = linalg.map { complex.abs } ins(%square : tensor<1xcomplex<f32>>) outs(%re : tensor<1xf32>)
  %b = linalg.map { complex.re } ins(%square : tensor<1xcomplex<f32>>) outs(%re : tensor<1xf32>)
  %c = linalg.map { complex.re } ins(%root : tensor<1xcomplex<f32>>) outs(%re : tensor<1xf32>)
  return %a, %b, %c : tensor<1xf32>, tensor<1xf32>, tensor<1xf32>
}

// CASE: index and affine
// CALL: 6xi64=1,2,3,4,5,6 i64=4 -> i64=9 i64=1 i64=1 i64=2
func.func @main(%x: tensor<6xindex>, %n: index) -> (index, index, index, index) {
  %zero = index.constant 0
  %three = index.constant 3
  %sum = affine.for %i = 0 to 6 iter_args(%s = %zero) -> index {
    %next = affine.if affine_set<(d) : (d mod 2 == 0)>(%i) -> index {
      %v = tensor.extract %x[%i] : tensor<6xindex>
      %t = index.add %s, %v
      affine.yield %t : index
    } else {
      affine.yield %s : index
    }
    affine.yield %next : index
  }
  %row, %column = affine.delinearize_index %n into (2, 3) : index, index
  %up = index.ceildivs %n, %three
  return %sum, %row, %column, %up : index, index, index, index
}

// CASE: affine loops on memrefs
// CALL: 3xf32=1,2,3 -> f32=6
func.func @main(%x: memref<3xf32>) -> f32 {
  %sum = affine.parallel (%i) = (0) to (3) reduce ("addf") -> f32 {
    %v = affine.load %x[2 - %i] : memref<3xf32>
    affine.yield %v : f32
  }
  return %sum : f32
}

// CASE: scf.forall, parallel and execute_region
// CALL: 2x2xf32=1,2,3,4 -> 2x2xf32=1,4,9,16 f32=5
func.func @main(%x: tensor<2x2xf32>) -> (tensor<2x2xf32>, f32) {
  %r = scf.forall (%i) in (2) shared_outs(%o = %x) -> tensor<2x2xf32> {
    %row = tensor.extract_slice %x[%i, 0] [1, 2] [1, 1] : tensor<2x2xf32> to tensor<2xf32>
    %square = scf.execute_region -> tensor<2xf32> {
      %s = arith.mulf %row, %row : tensor<2xf32>
      scf.yield %s : tensor<2xf32>
    }
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %square into %o[%i, 0] [1, 2] [1, 1] : tensor<2xf32> into tensor<2x2xf32>
    }
  }
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0.0 : f32
  %trace = scf.parallel (%i) = (%c0) to (%c2) step (%c1) init (%zero) -> f32 {
    %v = tensor.extract %x[%i, %i] : tensor<2x2xf32>
    scf.reduce(%v : f32) {
    ^bb0(%a: f32, %b: f32):
      %s = arith.addf %a, %b : f32
      scf.reduce.return %s : f32
    }
  }
  return %r, %trace : tensor<2x2xf32>, f32
}

// CASE: branches loop over a tensor, and return from two places
// CALL: 2xi32=1,2 i32=3 -> 2xi32=8,16
// CALL: 2xi32=1,2 i32=-1 -> 2xi32=1,4
func.func @main(%x: tensor<?xi32>, %n: i32) -> tensor<?xi32> {
  %one = arith.constant 1 : i32
  cf.br ^test(%x, %n : tensor<?xi32>, i32)
^test(%t: tensor<?xi32>, %left: i32):
  cf.switch %left : i32, [default: ^body, 0: ^done, -1: ^square]
^body:
  %twice = arith.addi %t, %t : tensor<?xi32>
  %less = arith.subi %left, %one : i32
  cf.br ^test(%twice, %less : tensor<?xi32>, i32)
^square:
  %s = arith.muli %t, %t : tensor<?xi32>
  return %s : tensor<?xi32>
^done:
  return %t : tensor<?xi32>
}

// CASE: vectors
// CALL: 2x3xf32=1,2,3,4,5,6 -> 2x3xf32=14,32,3,32,77,6 f32=155
func.func @main(%x: tensor<2x?xf32>) -> (tensor<2x?xf32>, f32) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %zeros = arith.constant dense<0.0> : vector<2x2xf32>
  %v = vector.transfer_read %x[%c0, %c0], %zero : tensor<2x?xf32>, vector<2x4xf32>
  %t = vector.transpose %v, [1, 0] : vector<2x4xf32> to vector<4x2xf32>
  %p = vector.contract {indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
                        iterator_types = ["parallel", "parallel", "reduction"]} %v, %t, %zeros : vector<2x4xf32>, vector<4x2xf32> into vector<2x2xf32>
  %sum = vector.multi_reduction <add>, %p, %zero [0, 1] : vector<2x2xf32> to f32
  %r = vector.transfer_write %p, %x[%c0, %c0] : vector<2x2xf32>, tensor<2x?xf32>
  return %r, %sum : tensor<2x?xf32>, f32
}

// CASE: TOSA
// CALL: 1x2x2x1xf32=1,-2,3,-4 -> 1x2x2x1xf32=3,0,6,0 1x1x1x1xf32=6
func.func @main(%x: tensor<1x2x2x1xf32>) -> (tensor<1x2x2x1xf32>, tensor<1x1x1x1xf32>) {
  %w = "tosa.const"() {values = dense<2.0> : tensor<1x1x1x1xf32>} : () -> tensor<1x1x1x1xf32>
  %b = "tosa.const"() {values = dense<1.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %zp = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %c = tosa.conv2d %x, %w, %b, %zp, %zp {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>}
      : (tensor<1x2x2x1xf32>, tensor<1x1x1x1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x2x2x1xf32>
  %r = tosa.clamp %c {min_val = 0.0 : f32, max_val = 6.0 : f32} : (tensor<1x2x2x1xf32>) -> tensor<1x2x2x1xf32>
  %shape = tosa.const_shape {values = dense<[1, 4, 1, 1]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %line = tosa.reshape %r, %shape : (tensor<1x2x2x1xf32>, !tosa.shape<4>) -> tensor<1x4x1x1xf32>
  %m = tosa.reduce_max %line {axis = 1 : i32} : (tensor<1x4x1x1xf32>) -> tensor<1x1x1x1xf32>
  return %r, %m : tensor<1x2x2x1xf32>, tensor<1x1x1x1xf32>
}

// CASE: TOSA's control flow and variables
// CALL: i1=1 2xi32=1,2 -> 2xi32=11,12
// CALL: i1=0 2xi32=1,2 -> 2xi32=10,10
tosa.variable @total = dense<10> : tensor<2xi32>
func.func @main(%add: tensor<i1>, %x: tensor<2xi32>) -> tensor<2xi32> {
  %old = tosa.variable_read @total : tensor<2xi32>
  %new = tosa.cond_if %add : tensor<i1> -> tensor<2xi32> {
    %r = tosa.add %old, %x : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
    tosa.yield %r : tensor<2xi32>
  } else {
    %r = tosa.sub %old, %x : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
    tosa.yield %r : tensor<2xi32>
  }
  tosa.variable_write @total, %new : tensor<2xi32>
  return %new : tensor<2xi32>
}

// CASE: sparse and narrow constants
// CALL: i64=1 -> 2x2xf32=0,5,7,0 i32=-2
func.func @main(%i: index) -> (tensor<2x2xf32>, i32) {
  %s = arith.constant sparse<[[0, 1], [1, 0]], [5.0, 7.0]> : tensor<2x2xf32>
  %n = arith.constant dense<[1, -2, 3]> : tensor<3xi4>
  %v = tensor.extract %n[%i] : tensor<3xi4>
  %w = arith.extsi %v : i4 to i32
  return %s, %w : tensor<2x2xf32>, i32
}

// CASE: functions may have the names of libc's and the runtime's
// CALL: @1 f32=0 -> f32=1
func.func @mlcRtResult() { return }
func.func @expf(%x: f32) -> f32 {
  %r = math.exp %x : f32
  return %r : f32
}

// CASE: slices that the compiler makes of tensors without elements
// CALL: @0 3x0xf32= 0x2xf32= -> 1x2xf32=0
// CALL: @1 0x3x3x2xf32= 1x1x2x2xf32=1 -> 0x2x2x2xf32=
// CALL: @2 2x0xf32= -> 4x0xf32= 4x0xf32=
// CALL: @3 0x1x1x1xf32= -> 0x1x1x1xf32=
// CALL: @4 0x3x2xf32= -> 0x3x4xf32=
func.func @product(%a: tensor<3x0xf32>, %b: tensor<0x2xf32>) -> tensor<1x2xf32> {
  %zeros = arith.constant dense<0.0> : tensor<3x2xf32>
  %all = linalg.matmul ins(%a, %b : tensor<3x0xf32>, tensor<0x2xf32>) outs(%zeros : tensor<3x2xf32>) -> tensor<3x2xf32>
  %r = tensor.extract_slice %all[1, 0] [1, 2] [1, 1] : tensor<3x2xf32> to tensor<1x2xf32>
  return %r : tensor<1x2xf32>
}
func.func @window(%x: tensor<0x3x3x2xf32>, %w: tensor<1x1x2x2xf32>) -> tensor<0x2x2x2xf32> {
  %e = tensor.empty() : tensor<0x2x2x2xf32>
  %r = linalg.conv_2d_nhwc_hwcf ins(%x, %w : tensor<0x3x3x2xf32>, tensor<1x1x2x2xf32>) outs(%e : tensor<0x2x2x2xf32>) -> tensor<0x2x2x2xf32>
  return %r : tensor<0x2x2x2xf32>
}
func.func @boxes(%x: tensor<2x0xf32>) -> (tensor<4x0xf32>, tensor<4x0xf32>) {
  %one = arith.constant 1.0 : f32
  %padded = tensor.pad %x low[1, 0] high[1, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %one : f32
  } : tensor<2x0xf32> to tensor<4x0xf32>
  %joined = tensor.concat dim(0) %x, %x : (tensor<2x0xf32>, tensor<2x0xf32>) -> tensor<4x0xf32>
  return %padded, %joined : tensor<4x0xf32>, tensor<4x0xf32>
}
func.func @taps(%x: tensor<0x1x1x1xf32>) -> tensor<0x1x1x1xf32> {
  %zero = arith.constant 0.0 : f32
  %w = arith.constant dense<[[[[1.0]], [[2.0]], [[3.0]]]]> : tensor<1x3x1x1xf32>
  %padded = tensor.pad %x low[0, 0, 1, 0] high[0, 0, 1, 0] {
  ^bb0(%n: index, %i: index, %j: index, %c: index):
    tensor.yield %zero : f32
  } : tensor<0x1x1x1xf32> to tensor<0x1x3x1xf32>
  %r = linalg.conv_2d_nhwc_hwcf ins(%padded, %w : tensor<0x1x3x1xf32>, tensor<1x3x1x1xf32>) outs(%x : tensor<0x1x1x1xf32>) -> tensor<0x1x1x1xf32>
  return %r : tensor<0x1x1x1xf32>
}
func.func @joined(%x: tensor<0x?x2xf32>) -> tensor<0x?x4xf32> {
  %y = math.exp %x : tensor<0x?x2xf32>
  %r = tensor.concat dim(2) %x, %y : (tensor<0x?x2xf32>, tensor<0x?x2xf32>) -> tensor<0x?x4xf32>
  return %r : tensor<0x?x4xf32>
}

// CASE: an operation that branches on its index, and reads across a unit axis in one branch
// CALL: 2x1xi32=1,2 2x2xi32=3,4,5,6 -> 2x5xi32=1,3,4,3,4,2,5,6,3,4 2x2xi32=1,9,9,2
func.func @main(%a: tensor<2x1xi32>, %b: tensor<2x2xi32>) -> (tensor<2x5xi32>, tensor<2x2xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %nine = arith.constant 9 : i32
  %wide = tensor.empty() : tensor<2x5xi32>
  %joined = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      outs(%wide : tensor<2x5xi32>) {
  ^bb0(%out: i32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %first = tensor.dim %a, %c1 : tensor<2x1xi32>
    %inFirst = arith.cmpi ult, %j, %first : index
    %r = scf.if %inFirst -> i32 {
      %x = tensor.extract %a[%i, %j] : tensor<2x1xi32>
      scf.yield %x : i32
    } else {
      %second = tensor.dim %b, %c1 : tensor<2x2xi32>
      %end = arith.addi %first, %second : index
      %inSecond = arith.cmpi ult, %j, %end : index
      %y = scf.if %inSecond -> i32 {
        %k = arith.subi %j, %first : index
        %x = tensor.extract %b[%i, %k] : tensor<2x2xi32>
        scf.yield %x : i32
      } else {
        %x = arith.index_cast %j : index to i32
        scf.yield %x : i32
      }
      scf.yield %y : i32
    }
    linalg.yield %r : i32
  } -> tensor<2x5xi32>
  %square = tensor.empty() : tensor<2x2xi32>
  %diagonal = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      outs(%square : tensor<2x2xi32>) {
  ^bb0(%out: i32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %isOn = arith.cmpi eq, %i, %j : index
    %r = scf.if %isOn -> i32 {
      %x = tensor.extract %a[%i, %c0] : tensor<2x1xi32>
      scf.yield %x : i32
    } else {
      scf.yield %nine : i32
    }
    linalg.yield %r : i32
  } -> tensor<2x2xi32>
  return %joined, %diagonal : tensor<2x5xi32>, tensor<2x2xi32>
}
