#include "tests/library/guest/lookup.h"

namespace mlc::test {

// The table is large enough to be mapped, and the product to be shared among threads.
constexpr int64_t rows = 8192, width = 256, lookups = 256;

Lookup::Lookup() {
  writeFile(path, R"(<ir_version: 10, opset_import: ["" : 21]>
    main (int64[256] indices) => (float[256,256] y)
    <float[8192,256] table = ["location": "weights", "length": "8388608"],
     float[256,256] matrix = ["location": "weights", "offset": "8388608"]> {
      chosen = Gather(table, indices)
      y = MatMul(chosen, matrix)
    })");
  // A row of the table holds its own number, and the matrix is all ones.
  std::ofstream out(weights, std::ios::binary);
  for (int64_t row = 0; row < rows + width; ++row) {
    Floats values(width, row < rows ? static_cast<float>(row) : 1);
    out.write(reinterpret_cast<const char *>(values.data()), width * sizeof(float));
  }
  setenv("XDG_CACHE_HOME", folder.c_str(), 1);
  require(mlcOptionsSetProgress(
      options.get(),
      [](void *self, const char *stage) { static_cast<Lookup *>(self)->onStage(stage); }, this));
}

bool Lookup::answersRightly(const Session &session) {
  std::vector<int64_t> indices;
  Floats expected;
  for (int64_t row = rows - 1; row >= 0; row -= rows / lookups) {
    indices.push_back(row);
    expected.insert(expected.end(), width, static_cast<float>(row * width));
  }
  int64_t count = lookups;
  require(call(session, {indices.data(), {kDLCPU, 0}, 1, {kDLInt, 64, 1}, &count}));
  return elementsOf(*mlcSessionResult(session.get(), 0)) == expected;
}

MlcStatus Lookup::tryLoad(Model &model) const {
  MlcModel *loaded = nullptr;
  MlcStatus status = mlcModelLoad(path.c_str(), options.get(), &loaded);
  model.reset(loaded);
  return status;
}

} // namespace mlc::test
