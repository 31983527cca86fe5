// RUN: --emit=abi

// The long function is compiled with no effort, so only the loop's own unit is marked.
// CHECK:      module @functions {
// CHECK:        func @model.main
// CHECK-NOT:      scf.for
// CHECK:          call @model.loop
// CHECK:      module @loops attributes {mlc.loops}
// CHECK:        func private @model.loop
// CHECK:          scf.for
// CHECK:            cf.assert
// CHECK:      module @kernels_0 {
func.func @main(%x: tensor<?xf32>, %n: index) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  %y = math.exp %x : tensor<?xf32>
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%so_far = %one) -> f32 {
    %next = tensor.extract %y[%i] : tensor<?xf32>
    %quotient = arith.divf %next, %so_far : f32
    scf.yield %quotient : f32
  }
  return %r : f32
}
