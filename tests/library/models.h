// Loading real models through libmlc.
#ifndef MLC_TESTS_LIBRARY_MODELS_H
#define MLC_TESTS_LIBRARY_MODELS_H

#include "tests/runtime/api.h"

#include <cmath>

namespace mlc::test {

inline const std::string recurrent = "tests/library/data/recurrent.mlir";
inline const std::string attention = "tests/library/data/attention.mlir";
inline const std::string convolutional = "examples/digits/digits.onnx";

inline Options createOptions() {
  MlcOptions *options = nullptr;
  require(mlcOptionsCreate(&options));
  require(mlcOptionsSetThreads(options, 2));
  require(mlcOptionsSetCache(options, false));
  return Options(options);
}

inline Model load(const std::string &path, const Options &options = createOptions()) {
  MlcModel *model = nullptr;
  require(mlcModelLoad(path.c_str(), options.get(), &model));
  return Model(model);
}

// Values from -1 to 1 that depend on `seed`.
inline Tensor wave(const std::vector<int64_t> &shape, int seed = 0) {
  int64_t count = 1;
  for (int64_t size : shape)
    count *= size;
  Tensor tensor{shape};
  for (int64_t i = 0; i < count; ++i)
    tensor.data.push_back(std::sin(static_cast<float>(i * 7 + seed)));
  return tensor;
}

} // namespace mlc::test

#endif // MLC_TESTS_LIBRARY_MODELS_H
