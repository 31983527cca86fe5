// What the tests of tasks/ share.
#ifndef MLC_TESTS_TASKS_SUPPORT_H
#define MLC_TESTS_TASKS_SUPPORT_H

#include "io/json.h"
#include "tasks/models/text_setup.h"
#include "tests/io/support.h"

namespace mlc::testing {

inline const std::string data = "tests/tasks/data/";

inline std::shared_ptr<const tasks::TextSetup> loadText(const std::string &kind) {
  return valueOf(tasks::TextSetup::load(tasks::Folder(data + kind)));
}

// The largest difference from a list of numbers, or infinity if the counts differ.
inline double distanceOf(llvm::ArrayRef<float> values, llvm::ArrayRef<llvm::json::Value> expected) {
  double largest = values.size() == expected.size() ? 0 : INFINITY;
  for (auto [value, wanted] : llvm::zip(values, expected))
    largest = std::isnan(value)
                  ? INFINITY
                  : std::max(largest, std::abs(value - wanted.getAsNumber().value_or(INFINITY)));
  return largest;
}

} // namespace mlc::testing

#endif // MLC_TESTS_TASKS_SUPPORT_H
