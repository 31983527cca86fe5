// RUN: --emit=generate --target-cores=64
// A routine's pieces do not measure its work, so it keeps all the threads to itself.

!rows = tensor<8x4000xf32>
!totals = tensor<8xf32>

// CHECK-COUNT-2: mlc.dispatch @kernels::@scan_{{.*}} {detail
func.func @main(%x: !rows, %y: !rows, %start: !totals) -> !rows {
  %a:2 = tm_tensor.scan dimension(1) inclusive(true) ins(%x : !rows) outs(%x, %start : !rows, !totals) {
  ^bb0(%p: f32, %q: f32):
    %r = arith.addf %p, %q : f32
    tm_tensor.yield %r : f32
  } -> !rows, !totals
  %b:2 = tm_tensor.scan dimension(1) inclusive(true) ins(%y : !rows) outs(%y, %start : !rows, !totals) {
  ^bb0(%p: f32, %q: f32):
    %r = arith.addf %p, %q : f32
    tm_tensor.yield %r : f32
  } -> !rows, !totals
  %sum = arith.addf %a#0, %b#0 : !rows
  return %sum : !rows
}
