#ifndef MLC_TESTS_KERNELS_AGREE_H
#define MLC_TESTS_KERNELS_AGREE_H

#include "tests/kernels/program.h"

namespace mlc::test {

// The CPUs that this one can stand in for; "" is itself.
std::vector<std::string> runnableCpus();

// Requires that the tuned kernels give what plain loops give, between guard pages, for every
// runnable CPU, and the same bits with any number of threads.
void checkAgreement(const Program &program, const Program::Tensor &result);

} // namespace mlc::test

#endif // MLC_TESTS_KERNELS_AGREE_H
