#include "tasks/encoding/classes.h"

#include "io/error.h"
#include "tasks/support/failure.h"

#include <cmath>

using namespace llvm;

namespace mlc::tasks {

Error checkFinite(ArrayRef<float> values) {
  if (all_of(values, [](float value) { return std::isfinite(value); }))
    return Error::success();
  return fail(MLC_RUN_ERROR, "the model's result is not finite");
}

Expected<Classes> Classes::read(const Folder &folder) {
  Expected<json::Value> root = folder.readJson("config.json");
  if (!root)
    return root.takeError();
  io::Fields config = *root;
  Classes classes{.problemType = config.text("problem_type").str()};
  while (auto label = config.part("id2label")[std::to_string(classes.labels.size())].getAsString())
    classes.labels.push_back(label->str());
  return classes;
}

Expected<std::vector<float>> Classes::score(ArrayRef<float> logits) const {
  if (logits.empty() || (!labels.empty() && labels.size() != logits.size()))
    return fail(MLC_INVALID_MODEL,
                formatv("config.json has {0} labels, but the model gives {1} scores", labels.size(),
                        logits.size()));
  if (Error error = checkFinite(logits))
    return error;
  std::vector<float> scores = logits;
  if (problemType == "regression")
    return scores;
  bool areIndependent = problemType == "multi_label_classification" || logits.size() == 1;
  double largest = *max_element(logits), total = 0;
  for (double logit : logits)
    total += std::exp(logit - largest);
  for (float &score : scores)
    score = static_cast<float>(areIndependent ? 1 / (1 + std::exp(-double{score}))
                                              : std::exp(score - largest) / total);
  return scores;
}

} // namespace mlc::tasks
