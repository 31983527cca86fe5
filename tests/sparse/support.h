// What the tests of sparse programs share.
#ifndef MLC_TESTS_SPARSE_SUPPORT_H
#define MLC_TESTS_SPARSE_SUPPORT_H

#include "cli/io/compare.h"
#include "cli/io/print.h"
#include "cli/io/values.h"
#include "tests/fuzz/runner.h"
#include "tests/io/support.h"

#include <map>
#include <random>

namespace mlc::testing {

using Names = std::map<std::string, std::string>;

// Replaces each `$name`, also in what replaced another.
inline std::string substitute(std::string text, const Names &names) {
  for (size_t at = 0; (at = text.find('$', at)) != std::string::npos;) {
    size_t end =
        text.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", at + 1);
    text.replace(at, end - at, names.at(text.substr(at + 1, end - at - 1)));
  }
  return text;
}

// What follows the element type in a sparse tensor's type.
inline std::string encoding(const std::string &map, const std::string &widths = "") {
  return ", #sparse_tensor.encoding<{map = " + map + widths + "}>";
}

inline const std::string csr = encoding("(i, j) -> (i : dense, j : compressed)");
inline const std::string csc = encoding("(i, j) -> (j : dense, i : compressed)");
inline const std::string coo = encoding("(i, j) -> (i : compressed(nonunique), j : singleton)");

// Small whole numbers, whose sums and products are exact in any order.
inline io::Tensor randomTensor(std::mt19937 &random, llvm::ArrayRef<int64_t> shape, int percent,
                               DLDataType type = io::f32Type) {
  io::Tensor tensor = valueOf(io::Tensor::create(io::f32Type, shape));
  for (float &element : tensor.elements<float>())
    if (static_cast<int>(random() % 100) < percent)
      element = std::array{-3.F, -2.F, -1.F, 1.F, 2.F, 3.F}[random() % 6];
  return valueOf(tensor.convertTo(type));
}

inline void requireEqual(const fuzz::Outcome &actual, const fuzz::Outcome &expected) {
  REQUIRE(actual.results.size() == expected.results.size());
  for (size_t i = 0; i < actual.results.size(); ++i) {
    if (auto difference =
            io::findDifference(actual.results[i], expected.results[i], {.relative = 1e-5}))
      FAIL("result " << i << ": " << *difference);
  }
}

} // namespace mlc::testing

#endif // MLC_TESTS_SPARSE_SUPPORT_H
