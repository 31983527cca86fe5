#include "tests/support/model.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cstdio>
#include <unistd.h>

namespace mlc::test {
namespace {

std::string captureOutput(llvm::function_ref<void()> action) {
  std::unique_ptr<FILE, int (*)(FILE *)> file(std::tmpfile(), std::fclose);
  REQUIRE(file);
  std::fflush(stdout);
  int original = dup(STDOUT_FILENO);
  dup2(fileno(file.get()), STDOUT_FILENO);
  action();
  std::fflush(stdout);
  dup2(original, STDOUT_FILENO);
  close(original);
  std::rewind(file.get());
  std::string text(4096, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  return text;
}

TEST_CASE("vector.print writes what upstream's runner writes") {
  Model model(R"(
    func.func @main(%x: tensor<2x2xf32>, %n: i8) {
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0.0 : f32
      %true = arith.constant true
      %v = vector.transfer_read %x[%c0, %c0], %zero : tensor<2x2xf32>, vector<2x2xf32>
      vector.print str "100%d\n"
      vector.print %v : vector<2x2xf32>
      vector.print %n : i8
      vector.print %true : i1
      return
    })",
              {.optimize = GENERATE(false, true)});
  CHECK(captureOutput([&] { model.call(tensors({"2x2xf32=1,2.5,-3,4", "i8=-7"})); }) ==
        "100%d\n( ( 1, 2.5 ), ( -3, 4 ) )\n-7\n1\n");
}

} // namespace
} // namespace mlc::test
