// The logarithms of a sound's energy in mel bands, frame by frame. log_mel.cc fills in the capitals.
// The waves and the bands become weights when it is compiled.
#all = affine_map<(i, j) -> (i, j)>

// Slaney's scale is linear up to 15 mels, which is 1 kHz, and gains a factor of 6.4 in 27 more.
func.func private @hertz(%mels: f64) -> f64 {
  %knee = arith.constant 15.0 : f64
  %slope = arith.constant 66.66666666666667 : f64
  %growth = arith.constant 0.06875177742094912 : f64
  %low = arith.minimumf %mels, %knee : f64
  %above = arith.subf %mels, %low : f64
  %linear = arith.mulf %low, %slope : f64
  %exponent = arith.mulf %above, %growth : f64
  %factor = math.exp %exponent : f64
  %hertz = arith.mulf %linear, %factor : f64
  return %hertz : f64
}

func.func private @real(%index: index) -> f64 {
  %integer = arith.index_cast %index : index to i64
  %real = arith.sitofp %integer : i64 to f64
  return %real : f64
}

// A Fourier transform's cosines, or with a phase its sines, under a Hann window.
func.func private @waves(%phase: f64) -> tensor<$WINDOWx$BINSxf32> {
  %empty = tensor.empty() : tensor<$WINDOWx$BINSxf32>
  %waves = linalg.generic {indexing_maps = [#all], iterator_types = ["parallel", "parallel"]}
      outs(%empty : tensor<$WINDOWx$BINSxf32>) {
  ^bb0(%unused: f32):
    %step = arith.constant $RADIANS_A_SAMPLE : f64
    %half = arith.constant 0.5 : f64
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %sample = func.call @real(%i) : (index) -> f64
    %bin = func.call @real(%j) : (index) -> f64
    %angle = arith.mulf %sample, %step : f64
    %halfAngle = arith.mulf %angle, %half : f64
    %root = math.sin %halfAngle : f64
    %window = arith.mulf %root, %root : f64
    %turned = math.fma %angle, %bin, %phase : f64
    %wave = math.cos %turned : f64
    %weight = arith.mulf %window, %wave : f64
    %narrow = arith.truncf %weight : f64 to f32
    linalg.yield %narrow : f32
  } -> tensor<$WINDOWx$BINSxf32>
  return %waves : tensor<$WINDOWx$BINSxf32>
}

// Each band is a triangle of area 1, from the peak of the band below to that of the band above.
func.func private @bands() -> tensor<$BINSx$BANDSxf32> {
  %empty = tensor.empty() : tensor<$BINSx$BANDSxf32>
  %bands = linalg.generic {indexing_maps = [#all], iterator_types = ["parallel", "parallel"]}
      outs(%empty : tensor<$BINSx$BANDSxf32>) {
  ^bb0(%unused: f32):
    %binWidth = arith.constant $HERTZ_A_BIN : f64
    %bandWidth = arith.constant $MELS_A_BAND : f64
    %zero = arith.constant 0.0 : f64
    %two = arith.constant 2.0 : f64
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %bin = func.call @real(%i) : (index) -> f64
    %band = func.call @real(%j) : (index) -> f64
    %at = arith.mulf %bin, %binWidth : f64
    %lowMels = arith.mulf %band, %bandWidth : f64
    %peakMels = arith.addf %lowMels, %bandWidth : f64
    %highMels = arith.addf %peakMels, %bandWidth : f64
    %low = func.call @hertz(%lowMels) : (f64) -> f64
    %peak = func.call @hertz(%peakMels) : (f64) -> f64
    %high = func.call @hertz(%highMels) : (f64) -> f64
    %pastLow = arith.subf %at, %low : f64
    %rise = arith.subf %peak, %low : f64
    %rising = arith.divf %pastLow, %rise : f64
    %toHigh = arith.subf %high, %at : f64
    %fall = arith.subf %high, %peak : f64
    %falling = arith.divf %toHigh, %fall : f64
    %tent = arith.minimumf %rising, %falling : f64
    %triangle = arith.maximumf %tent, %zero : f64
    %base = arith.subf %high, %low : f64
    %height = arith.divf %two, %base : f64
    %weight = arith.mulf %triangle, %height : f64
    %narrow = arith.truncf %weight : f64 to f32
    linalg.yield %narrow : f32
  } -> tensor<$BINSx$BANDSxf32>
  return %bands : tensor<$BINSx$BANDSxf32>
}

func.func private @transform(%frames: tensor<$FRAMESx$WINDOWxf32>, %phase: f64) -> tensor<$FRAMESx$BINSxf32> {
  %waves = func.call @waves(%phase) : (f64) -> tensor<$WINDOWx$BINSxf32>
  %zeros = arith.constant dense<0.0> : tensor<$FRAMESx$BINSxf32>
  %part = linalg.matmul ins(%frames, %waves : tensor<$FRAMESx$WINDOWxf32>, tensor<$WINDOWx$BINSxf32>)
      outs(%zeros : tensor<$FRAMESx$BINSxf32>) -> tensor<$FRAMESx$BINSxf32>
  return %part : tensor<$FRAMESx$BINSxf32>
}

func.func @main(%samples: tensor<$SAMPLESxf32>) -> tensor<$FRAMESx$BANDSxf32> {
  %empty = tensor.empty() : tensor<$FRAMESx$WINDOWxf32>
  %frames = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i * $HOP + j)>, #all],
                            iterator_types = ["parallel", "parallel"]}
      ins(%samples : tensor<$SAMPLESxf32>) outs(%empty : tensor<$FRAMESx$WINDOWxf32>) {
  ^bb0(%sample: f32, %unused: f32):
    linalg.yield %sample : f32
  } -> tensor<$FRAMESx$WINDOWxf32>

  %none = arith.constant 0.0 : f64
  %quarterTurn = arith.constant 1.5707963267948966 : f64
  %real = func.call @transform(%frames, %none) : (tensor<$FRAMESx$WINDOWxf32>, f64) -> tensor<$FRAMESx$BINSxf32>
  %imaginary = func.call @transform(%frames, %quarterTurn)
      : (tensor<$FRAMESx$WINDOWxf32>, f64) -> tensor<$FRAMESx$BINSxf32>
  %realSquared = arith.mulf %real, %real : tensor<$FRAMESx$BINSxf32>
  %imaginarySquared = arith.mulf %imaginary, %imaginary : tensor<$FRAMESx$BINSxf32>
  %power = arith.addf %realSquared, %imaginarySquared : tensor<$FRAMESx$BINSxf32>

  %bands = func.call @bands() : () -> tensor<$BINSx$BANDSxf32>
  %zeros = arith.constant dense<0.0> : tensor<$FRAMESx$BANDSxf32>
  %energy = linalg.matmul ins(%power, %bands : tensor<$FRAMESx$BINSxf32>, tensor<$BINSx$BANDSxf32>)
      outs(%zeros : tensor<$FRAMESx$BANDSxf32>) -> tensor<$FRAMESx$BANDSxf32>
  %least = arith.constant dense<1.0e-10> : tensor<$FRAMESx$BANDSxf32>
  %audible = arith.maximumf %energy, %least : tensor<$FRAMESx$BANDSxf32>
  %logarithm = math.log10 %audible : tensor<$FRAMESx$BANDSxf32>
  return %logarithm : tensor<$FRAMESx$BANDSxf32>
}
