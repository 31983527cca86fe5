#ifndef MLC_TESTS_KERNELS_AGREE_H
#define MLC_TESTS_KERNELS_AGREE_H

#include "tests/kernels/program.h"
#include "tests/support/model.h"

namespace mlc::test {

// A CPU for each width of vector that this one can stand in for; "" is itself.
std::vector<std::string> runnableCpus();

// One for each dot instruction and width, and then this host's own.
std::vector<std::string> cpusWithDots();

Tensors seededInputsOf(const Program &program);

// Requires that the tuned kernels give what plain loops give on each CPU, and the same bits with
// any number of threads, guarded or not. If there is a runner for Arm, that must agree too.
void checkAgreement(const Program &program, const Program::Tensor &result,
                    const std::vector<std::string> &cpus = runnableCpus());

} // namespace mlc::test

#endif // MLC_TESTS_KERNELS_AGREE_H
