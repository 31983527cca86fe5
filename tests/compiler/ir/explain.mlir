// RUN: --emit=llvm

// A check that passes is one comparison and one branch. Only a failure hands over the sizes.
// CHECK:      %[[SAME:.*]] = llvm.icmp "eq" %[[N:.*]], %[[M:.*]] : i64
// CHECK-NEXT: llvm.cond_br %[[SAME]] weights({{.*}}), ^{{.*}}, ^[[FAILED:bb[0-9]+]]
// CHECK:      ^[[FAILED]]:
// CHECK-NOT:  llvm.{{br|return}}
// CHECK:      llvm.call @mlcRtExplain({{.*}}, %[[M]], %[[N]])
func.func @main(%a: tensor<?xf32> {mlc.dim_names = ["n"]}, %b: tensor<?xf32> {mlc.dim_names = ["n"]}) {
  return
}
