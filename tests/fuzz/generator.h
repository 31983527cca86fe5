// Random programs. A program is a function of its recipe, and any recipe gives a valid one, so
// shrinking a program is only a matter of dropping steps and lowering numbers.
#ifndef MLC_TESTS_FUZZ_GENERATOR_H
#define MLC_TESTS_FUZZ_GENERATOR_H

#include "io/tensor.h"

#include <string>
#include <vector>

namespace mlc::fuzz {

// For each step, the choices that it makes in turn. 0 is the plainest, and stands for missing ones.
using Recipe = std::vector<std::vector<uint32_t>>;

Recipe makeRecipe(uint32_t seed);

struct Case {
  std::string model;
  std::vector<io::Tensor> inputs;
  bool needsStrictMath = false;
};

// Also reduces `recipe` to the choices that were made.
Case generate(Recipe &recipe);

} // namespace mlc::fuzz

#endif // MLC_TESTS_FUZZ_GENERATOR_H
