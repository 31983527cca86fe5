// Takes as long as it is told to: so many steps of a random number generator, from 1.
func.func @main(%turns: tensor<i64>) -> tensor<i64> {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %factor = arith.constant 48271 : i64
  %modulus = arith.constant 2147483647 : i64
  %count = tensor.extract %turns[] : tensor<i64>
  %last, %done = scf.while (%state = %one, %turn = %zero) : (i64, i64) -> (i64, i64) {
    %goesOn = arith.cmpi slt, %turn, %count : i64
    scf.condition(%goesOn) %state, %turn : i64, i64
  } do {
  ^bb0(%state: i64, %turn: i64):
    %product = arith.muli %state, %factor : i64
    %next = arith.remui %product, %modulus : i64
    %later = arith.addi %turn, %one : i64
    scf.yield %next, %later : i64, i64
  }
  %result = tensor.from_elements %last : tensor<i64>
  return %result : tensor<i64>
}
