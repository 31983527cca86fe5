// CASE: a store reads its operand
// CALL: -> 3xi32=6,6,7
// CALL: -> 3xi32=7,6,7
ml_program.global private mutable @counts(dense<[5, 6, 7]> : tensor<3xi32>) : tensor<3xi32>
func.func @main() -> tensor<3xi32> {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1 : i32
  %old = ml_program.global_load @counts : tensor<3xi32>
  %head = tensor.extract %old[%c0] : tensor<3xi32>
  %next = arith.addi %head, %one : i32
  %new = tensor.insert %next into %old[%c0] : tensor<3xi32>
  ml_program.global_store @counts = %new : tensor<3xi32>
  return %new : tensor<3xi32>
}

// CASE: a loaded value survives an update in place
// CALL: f32=1 -> 2xf32=9,9
// CALL: f32=2 -> 2xf32=1,9
ml_program.global private mutable @g(dense<9.0> : tensor<2xf32>) : tensor<2xf32>
func.func @main(%x: f32) -> tensor<2xf32> {
  %c0 = arith.constant 0 : index
  %old = ml_program.global_load @g : tensor<2xf32>
  %new = tensor.insert %x into %old[%c0] : tensor<2xf32>
  ml_program.global_store @g = %new : tensor<2xf32>
  return %old : tensor<2xf32>
}

// CASE: three globals rotate
// CALL: -> 1xi32=1 1xi32=2
// CALL: -> 1xi32=2 1xi32=3
// CALL: -> 1xi32=3 1xi32=1
ml_program.global private mutable @a(dense<1> : tensor<1xi32>) : tensor<1xi32>
ml_program.global private mutable @b(dense<2> : tensor<1xi32>) : tensor<1xi32>
ml_program.global private mutable @c(dense<3> : tensor<1xi32>) : tensor<1xi32>
func.func @main() -> (tensor<1xi32>, tensor<1xi32>) {
  %a = ml_program.global_load @a : tensor<1xi32>
  %b = ml_program.global_load @b : tensor<1xi32>
  %c = ml_program.global_load @c : tensor<1xi32>
  ml_program.global_store @a = %b : tensor<1xi32>
  ml_program.global_store @b = %c : tensor<1xi32>
  ml_program.global_store @c = %a : tensor<1xi32>
  return %a, %b : tensor<1xi32>, tensor<1xi32>
}

// CASE: one new value goes to two globals, while an old one is kept in a third
// CALL: 2xf32=1,2 -> 2xf32=0,0 2xf32=0,0
// CALL: 2xf32=3,4 -> 2xf32=2,4 2xf32=0,0
// CALL: 2xf32=5,6 -> 2xf32=6,8 2xf32=2,4
ml_program.global private mutable @a : tensor<2xf32>
ml_program.global private mutable @b : tensor<2xf32>
ml_program.global private mutable @c : tensor<2xf32>
func.func @main(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %a = ml_program.global_load @a : tensor<2xf32>
  %b = ml_program.global_load @b : tensor<2xf32>
  %c = ml_program.global_load @c : tensor<2xf32>
  %y = arith.addf %x, %x : tensor<2xf32>
  ml_program.global_store @a = %y : tensor<2xf32>
  ml_program.global_store @b = %y : tensor<2xf32>
  ml_program.global_store @c = %a : tensor<2xf32>
  return %b, %c : tensor<2xf32>, tensor<2xf32>
}

// CASE: writing one row of 256 MB copies one row
// CALL: @0 i64=70 1024xf32=3 ->
// COPIED: 4096
// CALL: @1 i64=70 -> f32=3
// CALL: @1 i64=71 -> f32=0
ml_program.global private mutable @table(dense<0.0> : tensor<65536x1024xf32>) : tensor<65536x1024xf32>
func.func @write(%i: index, %row: tensor<1024xf32>) {
  %old = ml_program.global_load @table : tensor<65536x1024xf32>
  %new = tensor.insert_slice %row into %old[%i, 0] [1, 1024] [1, 1] : tensor<1024xf32> into tensor<65536x1024xf32>
  ml_program.global_store @table = %new : tensor<65536x1024xf32>
  return
}
func.func @read(%i: index) -> f32 {
  %table = ml_program.global_load @table : tensor<65536x1024xf32>
  %x = tensor.extract %table[%i, %i] : tensor<65536x1024xf32>
  return %x : f32
}

// CASE: stores in a branch in a loop stay in place
// CALL: i64=5 -> i32=1
// CALL: i64=3 -> i32=2
// CALL: i64=2 -> i32=2
// COPIED: 12
ml_program.global private mutable @hits : tensor<1000xi32>
func.func @main(%n: index) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %one = arith.constant 1 : i32
  scf.for %i = %c0 to %n step %c1 {
    %rest = arith.remui %i, %c2 : index
    %even = arith.cmpi eq, %rest, %c0 : index
    scf.if %even {
      %old = ml_program.global_load @hits : tensor<1000xi32>
      %x = tensor.extract %old[%i] : tensor<1000xi32>
      %y = arith.addi %x, %one : i32
      %new = tensor.insert %y into %old[%i] : tensor<1000xi32>
      ml_program.global_store @hits = %new : tensor<1000xi32>
    }
  }
  %now = ml_program.global_load @hits : tensor<1000xi32>
  %r = tensor.extract %now[%c2] : tensor<1000xi32>
  return %r : i32
}

// CASE: a scalar global in a while loop, a recursive call and a call of an entry function
// CALL: @0 i64=3 -> i64=13
// CALL: @1 i64=20 -> i64=21
// CALL: @0 i64=0 -> i64=21
ml_program.global private mutable @total(10 : i64) : i64
func.func private @bump(%n: i64) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %more = arith.cmpi sgt, %n, %zero : i64
  scf.if %more {
    %old = ml_program.global_load @total : i64
    %new = arith.addi %old, %one : i64
    ml_program.global_store @total = %new : i64
    %less = arith.subi %n, %one : i64
    func.call @bump(%less) : (i64) -> ()
  }
  return
}
func.func @add(%n: i64) -> i64 {
  func.call @bump(%n) : (i64) -> ()
  %now = ml_program.global_load @total : i64
  return %now : i64
}
func.func @reach(%goal: i64) -> i64 {
  %two = arith.constant 2 : i64
  scf.while : () -> () {
    %now = ml_program.global_load @total : i64
    %short = arith.cmpi slt, %now, %goal : i64
    scf.condition(%short)
  } do {
    %unused = func.call @add(%two) : (i64) -> i64
    scf.yield
  }
  %now = ml_program.global_load @total : i64
  return %now : i64
}

// CASE: immutable globals are constants
// CALL: -> 2xi32=11,22
ml_program.global private @a(dense<[1, 2]> : tensor<2xi32>) : tensor<2xi32>
ml_program.global private @b(dense<[10, 20]> : tensor<2xi32>) : tensor<2xi32>
func.func @main() -> tensor<2xi32> {
  %a = ml_program.global_load_const @a : tensor<2xi32>
  %b = ml_program.global_load @b : tensor<2xi32>
  %r = arith.addi %a, %b : tensor<2xi32>
  return %r : tensor<2xi32>
}

// CASE: a global grows along an inner axis, and is read where it lies
// CALL: 2x1xf32=1,2 -> 2xf32=8,10
// CALL: 2x2xf32=3,4,5,6 -> 2xf32=15,21
// CALL: 2x0xf32= -> 2xf32=15,21
// CALL: 2x100xf32=1 -> 2xf32=115,121
// COPIED: 1000
ml_program.global private mutable @log(dense<[[7.0], [8.0]]> : tensor<2x1xf32>) : tensor<2x?xf32>
func.func @main(%x: tensor<2x?xf32>) -> tensor<2xf32> {
  %old = ml_program.global_load @log : tensor<2x?xf32>
  %new = tensor.concat dim(1) %old, %x : (tensor<2x?xf32>, tensor<2x?xf32>) -> tensor<2x?xf32>
  ml_program.global_store @log = %new : tensor<2x?xf32>
  %zeros = arith.constant dense<0.0> : tensor<2xf32>
  %sum = linalg.reduce { arith.addf } ins(%new : tensor<2x?xf32>) outs(%zeros : tensor<2xf32>) dimensions = [1]
  return %sum : tensor<2xf32>
}

// CASE: branches append to a global, keep it or replace it
// CALL: i64=0 2x2xf32=1,2,3,4 -> 2x2xf32=1,2,3,4
// CALL: i64=1 2x1xf32=9 -> 2x2xf32=1,2,3,4
// CALL: i64=0 2x1xf32=5,6 -> 2x3xf32=1,2,5,3,4,6
// CALL: i64=2 2x1xf32=7,8 -> 2x1xf32=7,8
// CALL: i64=0 2x1xf32=1 -> 2x2xf32=7,1,8,1
// CALL: i64=2 2x300xf32=3 -> 2x300xf32=3
// CALL: i64=0 2x900xf32=3 -> 2x1200xf32=3
ml_program.global private mutable @log : tensor<2x?xf32>
func.func @main(%choice: i64, %x: tensor<2x?xf32>) -> tensor<2x?xf32> {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %old = ml_program.global_load @log : tensor<2x?xf32>
  %appends = arith.cmpi eq, %choice, %c0 : i64
  %keeps = arith.cmpi eq, %choice, %c1 : i64
  %new = scf.if %keeps -> tensor<2x?xf32> {
    scf.yield %old : tensor<2x?xf32>
  } else {
    %changed = scf.if %appends -> tensor<2x?xf32> {
      %longer = tensor.concat dim(1) %old, %x : (tensor<2x?xf32>, tensor<2x?xf32>) -> tensor<2x?xf32>
      scf.yield %longer : tensor<2x?xf32>
    } else {
      scf.yield %x : tensor<2x?xf32>
    }
    scf.yield %changed : tensor<2x?xf32>
  }
  ml_program.global_store @log = %new : tensor<2x?xf32>
  return %new : tensor<2x?xf32>
}

// CASE: a branch chooses between two ways to append that are both computed
// CALL: i1=1 1xf32=1 -> 1xf32=1
// CALL: i1=0 1xf32=2 -> 2xf32=1,-2
// CALL: i1=1 1xf32=3 -> 3xf32=1,-2,3
ml_program.global private mutable @log : tensor<?xf32>
func.func @main(%isPlain: i1, %x: tensor<1xf32>) -> tensor<?xf32> {
  %old = ml_program.global_load @log : tensor<?xf32>
  %minus = arith.negf %x : tensor<1xf32>
  %plain = tensor.concat dim(0) %old, %x : (tensor<?xf32>, tensor<1xf32>) -> tensor<?xf32>
  %negated = tensor.concat dim(0) %old, %minus : (tensor<?xf32>, tensor<1xf32>) -> tensor<?xf32>
  %new = scf.if %isPlain -> tensor<?xf32> {
    scf.yield %plain : tensor<?xf32>
  } else {
    scf.yield %negated : tensor<?xf32>
  }
  ml_program.global_store @log = %new : tensor<?xf32>
  return %new : tensor<?xf32>
}

// CASE: the old value is returned while the global grows
// CALL: 2x1xf32=1,2 -> 2x0xf32=
// CALL: 2x300xf32=5 -> 2x1xf32=1,2
ml_program.global private mutable @log : tensor<2x?xf32>
func.func @main(%x: tensor<2x?xf32>) -> tensor<2x?xf32> {
  %old = ml_program.global_load @log : tensor<2x?xf32>
  %new = tensor.concat dim(1) %old, %x : (tensor<2x?xf32>, tensor<2x?xf32>) -> tensor<2x?xf32>
  ml_program.global_store @log = %new : tensor<2x?xf32>
  return %old : tensor<2x?xf32>
}

// CASE: a global becomes a slice of itself
// CALL: -> 2x3xi32=1,2,3,4,5,6
// CALL: -> 2x2xi32=2,3,5,6
// CALL: -> 2x1xi32=3,6
ml_program.global private mutable @g(dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>) : tensor<2x?xi32>
func.func @main() -> tensor<2x?xi32> {
  %c1 = arith.constant 1 : index
  %old = ml_program.global_load @g : tensor<2x?xi32>
  %n = tensor.dim %old, %c1 : tensor<2x?xi32>
  %m = arith.subi %n, %c1 : index
  %new = tensor.extract_slice %old[0, 1] [2, %m] [1, 1] : tensor<2x?xi32> to tensor<2x?xi32>
  ml_program.global_store @g = %new : tensor<2x?xi32>
  return %old : tensor<2x?xi32>
}

// CASE: a global becomes its own transpose
// CALL: -> 2x2xi32=1,3,2,4
// CALL: -> 2x2xi32=1,2,3,4
ml_program.global private mutable @g(dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>) : tensor<2x2xi32>
func.func @main() -> tensor<2x2xi32> {
  %old = ml_program.global_load @g : tensor<2x2xi32>
  %new = linalg.transpose ins(%old : tensor<2x2xi32>) outs(%old : tensor<2x2xi32>) permutation = [1, 0]
  ml_program.global_store @g = %new : tensor<2x2xi32>
  return %new : tensor<2x2xi32>
}

// CASE: a cache starts empty, takes its batch from the input, and is appended to in place
// STATE: present.*=past.*
// CALL: 2x1x1x2xf32=1,2,3,4 -> 2x2xf32=1,2,3,4
// CALL: 2x1x100x2xf32=1 -> 2x2xf32=101,102,103,104
// CALL: 2x1x1x2xf32=2 -> 2x2xf32=103,104,105,106
// COPIED: 3300
// FAILS: 3x1x1x2xf32=2 -> batch
// CALL: 2x1x1x2xf32=0 -> 2x2xf32=103,104,105,106
func.func @main(%past: tensor<?x1x?x2xf32> {mlc.name = "past.0", mlc.dim_names = ["batch", "", "past", ""]},
                %x: tensor<?x1x?x2xf32> {mlc.dim_names = ["batch", "", "length", ""]})
    -> (tensor<?x1x?x2xf32> {mlc.name = "present.0"}, tensor<?x2xf32>) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %all = tensor.concat dim(2) %past, %x : (tensor<?x1x?x2xf32>, tensor<?x1x?x2xf32>) -> tensor<?x1x?x2xf32>
  %flat = tensor.collapse_shape %all [[0, 1], [2], [3]] : tensor<?x1x?x2xf32> into tensor<?x?x2xf32>
  %batch = tensor.dim %x, %c0 : tensor<?x1x?x2xf32>
  %zeros = tensor.splat %zero[%batch] : tensor<?x2xf32>
  %sum = linalg.reduce { arith.addf } ins(%flat : tensor<?x?x2xf32>) outs(%zeros : tensor<?x2xf32>) dimensions = [1]
  return %all, %sum : tensor<?x1x?x2xf32>, tensor<?x2xf32>
}

// CASE: state that does not grow starts as zeros of the input's batch
// STATE: result0=arg1
// CALL: 3xf32=1,2,3 -> 3xf32=0,0,0
// CALL: 3xf32=1,1,1 -> 3xf32=1,2,3
// CALL: 3xf32=1,1,1 -> 3xf32=2,3,4
func.func @main(%x: tensor<?xf32> {mlc.dim_names = ["n"]}, %s: tensor<?xf32> {mlc.dim_names = ["n"]})
    -> (tensor<?xf32>, tensor<?xf32>) {
  %t = arith.addf %s, %x : tensor<?xf32>
  return %t, %s : tensor<?xf32>, tensor<?xf32>
}

// CASE: a failure before the first write leaves the state usable, and one after it does not
// CALL: i64=0 i64=0 -> i32=1
// FAILS: i64=3 i64=0 -> index out of range
// CALL: i64=1 i64=0 -> i32=1
// FAILS: i64=1 i64=2 -> division by zero
// FAILS: i64=1 i64=1 -> state
ml_program.global private mutable @g : tensor<3xi32>
func.func @main(%i: index, %j: index) -> i32 {
  %seven = arith.constant 7 : i32
  %old = ml_program.global_load @g : tensor<3xi32>
  %new = tensor.insert %seven into %old[%i] : tensor<3xi32>
  ml_program.global_store @g = %new : tensor<3xi32>
  %d = tensor.extract %new[%j] : tensor<3xi32>
  %r = arith.divui %seven, %d : i32
  return %r : i32
}

// CASE: a memref global belongs to the session
// CALL: -> i32=15
// CALL: -> i32=25
memref.global "private" @count : memref<i32> = dense<5>
memref.global "private" constant @step : memref<i32> = dense<10>
func.func @main() -> i32 {
  %count = memref.get_global @count : memref<i32>
  %step = memref.get_global @step : memref<i32>
  %a = memref.load %count[] : memref<i32>
  %b = memref.load %step[] : memref<i32>
  %c = arith.addi %a, %b : i32
  memref.store %c, %count[] : memref<i32>
  return %c : i32
}

// CASE: state needs a result of its name
// STATE: next=arg0
// REFUSED: 'next': the model has no such result, only result0
func.func @main(%x: f32) -> f32 { return %x : f32 }

// CASE: state needs types that agree
// STATE: result0=arg0
// REFUSED: must agree
func.func @main(%x: tensor<2xf32>, %y: tensor<3xf32>) -> tensor<3xf32> { return %y : tensor<3xf32> }

// CASE: state starts with the size that its result fixes
// STATE: result0=arg1
// CALL: 2xf32=1,2 -> 2xf32=0,0
// CALL: 2xf32=3,4 -> 2xf32=1,2
func.func @main(%x: tensor<2xf32>, %s: tensor<?xf32>) -> (tensor<2xf32>, tensor<?xf32>) {
  return %x, %s : tensor<2xf32>, tensor<?xf32>
}

// CASE: state that would stay empty asks for a first value
// STATE: result0=arg0
// FAILS: -> nothing gives dimension 1 of the state 'arg0' a size
func.func @main(%s: tensor<2x?xf32>) -> (tensor<2x?xf32>, tensor<2x?xf32>) {
  %t = math.exp %s : tensor<2x?xf32>
  return %t, %s : tensor<2x?xf32>, tensor<2x?xf32>
}
