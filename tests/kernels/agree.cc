#include "tests/kernels/agree.h"

#include "tests/support/model.h"

#include <catch2/catch_test_macros.hpp>

namespace mlc::test {

std::vector<std::string> runnableCpus() {
  return {"", "x86-64", __builtin_cpu_supports("avx512f") ? "x86-64-v3" : "emulate:znver4"};
}

std::vector<std::string> cpusWithDots() {
  return {"emulate:znver4",    "emulate:alderlake", "emulate:x86-64-v4",
          "emulate:x86-64-v3", "emulate:x86-64",    ""};
}

void checkAgreement(const Program &program, const Program::Tensor &result,
                    const std::vector<std::string> &cpus) {
  std::string text = program.finish(result);
  Tensors inputs;
  for (const auto &[shape, element] : program.inputs) {
    Tensor input = seeded(io::parseTypeName(element).value_or(io::f32Type), shape, inputs.size());
    // Integers take their whole range.
    for (int64_t i = 0; !io::isFloat(input.type()) && i < input.elementCount(); ++i)
      input.setInteger(i, (i + 1) * 0x9e3779b1 >> 7);
    inputs.push_back(input);
  }
  Tensors expected = Model(text, plain).call(inputs);
  for (const std::string &cpu : cpus) {
    CAPTURE(cpu);
    Tensors first;
    for (Model &tuned : compileBothWays(text, {.targetCpu = cpu})) {
      for (int32_t threads : {1, 2, 7}) {
        CAPTURE(threads);
        REQUIRE(mlcSessionSetThreads(tuned.session(), threads) == MLC_OK);
        Tensors actual = tuned.call(inputs);
        requireClose(actual, expected, {.relative = 0, .ofLargest = 3e-5});
        if (first.empty())
          first = actual;
        REQUIRE((actual[0].bytes() == first[0].bytes()));
      }
    }
  }
}

} // namespace mlc::test
