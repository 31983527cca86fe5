// RUN: --through=simplify
// A last resize restores the model's order in its first pass, whose result is the smaller.

// CHECK-LABEL: func.func @main
// CHECK: linalg.generic {{.*}} outs(%{{.+}} : tensor<8x8x4xf32>)
// CHECK: linalg.generic {{.*}} outs(%{{.+}} : tensor<4x8x24xf32>)
// CHECK: linalg.generic {{.*}} outs(%{{.+}} : tensor<4x24x24xf32>)
func.func @main(%image: tensor<3x8x8xf32>, %sources: tensor<24x2xindex>) -> tensor<4x24x24xf32> {
  %filter = arith.constant dense<[[1., 2., 3.], [4., 5., 6.], [7., 8., 9.], [1., 3., 5.]]> : tensor<4x3xf32>
  %zeros = arith.constant dense<0.0> : tensor<4x8x8xf32>
  %first = arith.constant 0 : index
  %second = arith.constant 1 : index
  %small = linalg.contract
      indexing_maps = [affine_map<(f, y, x, c) -> (c, y, x)>, affine_map<(f, y, x, c) -> (f, c)>,
                       affine_map<(f, y, x, c) -> (f, y, x)>]
      ins(%image, %filter : tensor<3x8x8xf32>, tensor<4x3xf32>) outs(%zeros : tensor<4x8x8xf32>) -> tensor<4x8x8xf32>
  %wide = tensor.generate {
  ^bb0(%f: index, %y: index, %x: index):
    %left = tensor.extract %sources[%x, %first] : tensor<24x2xindex>
    %right = tensor.extract %sources[%x, %second] : tensor<24x2xindex>
    %a = tensor.extract %small[%f, %y, %left] : tensor<4x8x8xf32>
    %b = tensor.extract %small[%f, %y, %right] : tensor<4x8x8xf32>
    %sum = arith.addf %a, %b : f32
    tensor.yield %sum : f32
  } : tensor<4x8x24xf32>
  %large = tensor.generate {
  ^bb0(%f: index, %y: index, %x: index):
    %top = tensor.extract %sources[%y, %first] : tensor<24x2xindex>
    %bottom = tensor.extract %sources[%y, %second] : tensor<24x2xindex>
    %a = tensor.extract %wide[%f, %top, %x] : tensor<4x8x24xf32>
    %b = tensor.extract %wide[%f, %bottom, %x] : tensor<4x8x24xf32>
    %sum = arith.addf %a, %b : f32
    tensor.yield %sum : f32
  } : tensor<4x24x24xf32>
  return %large : tensor<4x24x24xf32>
}
