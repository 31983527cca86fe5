// Compiles for AArch64, and runs the file under qemu. .ci/check_arm sets the two variables that
// this takes: MLC_ARM_RUNNER, the path of `runner`, and QEMU_LD_PREFIX.
#ifndef MLC_TESTS_ARM_EMULATOR_H
#define MLC_TESTS_ARM_EMULATOR_H

#include "tests/support/model.h"

namespace mlc::test {

bool hasArmRunner();

// One for each set of dot instructions.
inline const std::vector<std::string> armCpus = {"cortex-a72", "neoverse-n1", "neoverse-v1"};

// The runner's message if it fails. The emulated CPU is `runsOn`, or else one like `compiledFor`.
llvm::Expected<Tensors> callOnArm(llvm::StringRef text, const Tensors &inputs,
                                  const std::string &compiledFor, const std::string &runsOn = "");

} // namespace mlc::test

#endif // MLC_TESTS_ARM_EMULATOR_H
