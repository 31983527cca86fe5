#include "tests/kernels/agree.h"

#include "compiler/target/target.h"
#include "tests/arm/emulator.h"

#include <catch2/catch_test_macros.hpp>

namespace mlc::test {

std::vector<std::string> runnableCpus() {
  int lanes = Target::getHost().getMachine().lanes;
  return {"", "emulate:neoverse-n1", lanes == 16 ? "x86-64-v3" : "emulate:znver4",
          lanes > 4 ? "x86-64" : "emulate:x86-64-v3"};
}

std::vector<std::string> cpusWithDots() {
  return {"emulate:znver4", "emulate:alderlake",   "emulate:x86-64-v4",   "emulate:x86-64-v3",
          "emulate:x86-64", "emulate:neoverse-v1", "emulate:neoverse-n1", ""};
}

Tensors seededInputsOf(const Program &program) {
  Tensors inputs;
  for (const auto &[shape, element] : program.inputs) {
    Tensor input = seeded(io::parseTypeName(element).value_or(io::f32Type), shape, inputs.size());
    // Integers take their whole range.
    for (int64_t i = 0; !io::isFloat(input.type()) && i < input.elementCount(); ++i)
      input.setInteger(i, (i + 1) * 0x9e3779b1 >> 7);
    inputs.push_back(input);
  }
  return inputs;
}

void checkAgreement(const Program &program, const Program::Tensor &result,
                    const std::vector<std::string> &cpus) {
  const io::Tolerance tolerance{.relative = 0, .ofLargest = 3e-5};
  std::string text = program.finish(result);
  Tensors inputs = seededInputsOf(program), expected = Model(text, plain).call(inputs);
  for (const std::string &cpu : hasArmRunner() ? armCpus : std::vector<std::string>()) {
    CAPTURE(cpu);
    llvm::Expected<Tensors> actual = callOnArm(text, inputs, cpu);
    if (!actual)
      FAIL(toString(actual.takeError()));
    requireClose(*actual, expected, tolerance);
  }
  for (const std::string &cpu : cpus) {
    CAPTURE(cpu);
    Tensors first;
    for (Model &tuned : compileBothWays(text, {.targetCpu = cpu})) {
      for (int32_t threads : {1, 2, 7}) {
        CAPTURE(threads);
        REQUIRE(mlcSessionSetThreads(tuned.session(), threads) == MLC_OK);
        Tensors actual = tuned.call(inputs);
        requireClose(actual, expected, tolerance);
        if (first.empty())
          first = actual;
        REQUIRE((actual[0].bytes() == first[0].bytes()));
      }
    }
  }
}

} // namespace mlc::test
