func.func @main(%a: tensor<?xi32> {mlc.name = "a"}, %b: tensor<2xi32> {mlc.name = "b"})
    -> (tensor<?xi32> {mlc.name = "doubled"}, tensor<2xi32> {mlc.name = "squared"}) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %a, %c0 : tensor<?xi32>
  %some = arith.cmpi ne, %n, %c0 : index
  cf.assert %some, "a is empty"
  %doubled = arith.addi %a, %a : tensor<?xi32>
  %squared = arith.muli %b, %b : tensor<2xi32>
  return %doubled, %squared : tensor<?xi32>, tensor<2xi32>
}
