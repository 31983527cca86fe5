// Compiles and calls a model that is given as MLIR text, through the C API.
#ifndef MLC_TESTS_FUZZ_RUNNER_H
#define MLC_TESTS_FUZZ_RUNNER_H

#include "io/tensor.h"
#include "runtime/mlc.h"

#include <string>
#include <vector>

namespace mlc::fuzz {

struct Setup {
  bool optimize = true;
  MlcPrecision precision = MLC_PRECISION_F32;
  bool strictMath = false;
  int threads = 2;
  std::string cpu;
  int cores = 2;
  // Puts guard pages around every buffer, and NaNs in new ones.
  bool guarded = true;
  // False shares one block among the temporaries of static size, which only its ends then guard.
  bool separateTemporaries = false;
  // Every second call negates the inputs, which must then be f32.
  int calls = 1;
};

struct Outcome {
  // Of each call in turn.
  std::vector<io::Tensor> results;
  // The names of the model's kernels, with a space after each.
  std::string kernels;
};

// Sparse arguments and results are dense here. A temporary that outlives its call is an error.
llvm::Expected<Outcome> run(const std::string &model, const std::vector<io::Tensor> &inputs,
                            const Setup &setup);

// The CPU targets that differ in their kernels and that this machine can run; "" is the host.
std::vector<std::string> getRunnableCpus();

} // namespace mlc::fuzz

#endif // MLC_TESTS_FUZZ_RUNNER_H
