#include "tests/cli/shell.h"

namespace mlc::test {
namespace {

TEST_CASE_METHOD(Shell, "a model with more than 2 GB of weights runs") {
  writeFile(folder / "large.onnxtxt", R"(<ir_version: 10, opset_import: ["" : 21]>
    main (int64[2] rows) => (float[2] sums)
    <float[530000,1024] table = ["location": "weights", "length": "2170880000"],
     float[1024] scales = ["location": "weights", "offset": "2170880000"]> {
      chosen = Gather(table, rows)
      sums = MatMul(chosen, scales)
    })");
  // The file is a hole that takes no room on the disk, but for a few numbers.
  std::ofstream weights(folder / "weights", std::ios::binary);
  auto endRowWith = [&](int64_t row, float value) {
    weights.seekp(4 * (1024 * row + 1023)).write(reinterpret_cast<char *>(&value), sizeof value);
  };
  endRowWith(0, 2);
  endRowWith(529'999, 3);
  endRowWith(530'000, 5);
  weights.close();
  CHECK(run("mlc run large.onnxtxt --no-cache --input=2xi64=0,529999") == "sums=2xf32=10 15\n");
  std::filesystem::remove(folder / "weights");
}

} // namespace
} // namespace mlc::test
