// The C API with less ceremony, and files for it to work on.
#ifndef MLC_TESTS_RUNTIME_API_H
#define MLC_TESTS_RUNTIME_API_H

#include "runtime/handles.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace mlc::test {

using Catch::Matchers::ContainsSubstring;

using Floats = std::vector<float>;

// Unlike REQUIRE, it allocates nothing and may be called from any thread.
inline void require(MlcStatus status) {
  if (status != MLC_OK)
    throw std::runtime_error(mlcLastError());
}

inline void checkFails(MlcStatus status, MlcStatus expected, const std::string &words) {
  CHECK(status == expected);
  CHECK_THAT(mlcLastError(), ContainsSubstring(words));
}

inline Session createSession(const MlcModel *model) {
  MlcSession *session = nullptr;
  require(mlcSessionCreate(model, &session));
  return Session(session);
}

struct Tensor {
  std::vector<int64_t> shape;
  Floats data;

  DLTensor view() const {
    return {const_cast<float *>(data.data()),
            {kDLCPU, 0},
            static_cast<int32_t>(shape.size()),
            {kDLFloat, 32, 1},
            const_cast<int64_t *>(shape.data())};
  }
};

// In row-major order, whatever the strides.
inline Floats elementsOf(const DLTensor &tensor) {
  int64_t count = 1;
  for (int32_t d = 0; d < tensor.ndim; ++d)
    count *= tensor.shape[d];
  Floats elements;
  for (int64_t index = 0; index < count; ++index) {
    int64_t offset = 0, rest = index;
    for (int32_t d = tensor.ndim; d-- > 0; rest /= tensor.shape[d])
      offset += rest % tensor.shape[d] * tensor.strides[d];
    elements.push_back(static_cast<const float *>(tensor.data)[offset]);
  }
  return elements;
}

inline MlcStatus call(const Session &session) {
  return mlcSessionCall(session.get(), 0, nullptr, 0, nullptr, 0);
}

inline MlcStatus call(const Session &session, const DLTensor &input) {
  return mlcSessionCall(session.get(), 0, &input, 1, nullptr, 0);
}

// The first result for one input.
inline Floats evaluate(const Session &session, const Tensor &input) {
  require(call(session, input.view()));
  return elementsOf(*mlcSessionResult(session.get(), 0));
}

inline Floats stateOf(const Session &session, int32_t index = 0) {
  DLTensor view;
  require(mlcSessionReadState(session.get(), index, &view));
  return elementsOf(view);
}

// A new, empty folder, which Bazel removes after the test.
inline std::filesystem::path makeFolder() {
  const char *parent = std::getenv("TEST_TMPDIR");
  std::string path = std::string(parent ? parent : "/tmp") + "/XXXXXX";
  REQUIRE(mkdtemp(path.data()));
  return path;
}

inline std::string readFile(const std::filesystem::path &path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

// Makes a new file, since an old one may be mapped.
inline void writeFile(const std::filesystem::path &path, const std::string &bytes) {
  std::filesystem::create_directories(path.parent_path());
  std::filesystem::remove(path);
  std::ofstream(path, std::ios::binary) << bytes;
}

inline int64_t countFiles(const std::filesystem::path &folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

} // namespace mlc::test

#endif // MLC_TESTS_RUNTIME_API_H
