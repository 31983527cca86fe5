#include "cli/io/labels.h"

#include "cli/io/print.h"
#include "io/error.h"
#include "io/files.h"
#include "io/json.h"
#include "llvm/ADT/Sequence.h"

#include <cmath>

using namespace llvm;

namespace mlc::io {
namespace {

using Labels = std::vector<std::string>;

Expected<Labels> parseLines(StringRef text) {
  Labels labels;
  for (text = text.trim(); !text.empty();) {
    StringRef line = text.take_front(text.find_first_of("\r\n"));
    text = text.drop_front(line.size());
    if (!text.consume_front("\r\n"))
      text = text.substr(1);
    // A line of spaces is no class: should it stand for one, the count shows that it is missing.
    if (!line.trim().empty())
      labels.push_back(line.trim().str());
  }
  return labels;
}

Expected<Labels> parseJsonLabels(const json::Value &root) {
  Labels labels;
  json::Path::Root path("the labels");
  if (root.getAsArray())
    return fromJSON(root, labels, path) ? Expected<Labels>(labels) : path.getError();
  const json::Object *object = root.getAsObject();
  const json::Object *byId = object ? object->getObject("id2label") : nullptr;
  if (!byId)
    return failure("it is neither a list of labels nor an object with \"id2label\"");
  for (size_t id = 0; id < byId->size(); ++id) {
    std::optional<StringRef> label = byId->getString(std::to_string(id));
    if (!label)
      return failure("\"id2label\" has no label for {0}", id);
    labels.push_back(label->str());
  }
  return labels;
}

} // namespace

Expected<Labels> readLabels(StringRef path) {
  Expected<std::string> text = readTextFile(path);
  if (!text)
    return text.takeError();
  auto parse = [&]() -> Expected<Labels> {
    if (extensionOf(path) != ".json")
      return parseLines(*text);
    Expected<json::Value> root = parseJson(*text);
    return root ? parseJsonLabels(*root) : root.takeError();
  };
  Expected<Labels> labels = about(path, parse());
  if (labels && labels->empty())
    return failure("{0} has no labels", path);
  return labels;
}

SmallVector<int64_t> findHighest(const Tensor &scores, int64_t count) {
  auto key = [&](int64_t index) {
    double score = scores.number(index);
    return std::tuple(!std::isnan(score), std::isnan(score) ? 0 : -score, index);
  };
  SmallVector<int64_t> order = to_vector(seq(scores.elementCount()));
  count = std::clamp<int64_t>(count, 0, scores.elementCount());
  std::partial_sort(order.begin(), order.begin() + count, order.end(),
                    [&](int64_t a, int64_t b) { return key(a) < key(b); });
  order.truncate(count);
  return order;
}

Expected<std::string> formatTop(const Tensor &scores, int64_t count, ArrayRef<std::string> labels) {
  // Convolutional classifiers end in 1x1000x1x1.
  ArrayRef<int64_t> shape = scores.shape();
  while (shape.size() > 2 && shape.back() == 1)
    shape = shape.drop_back();
  if (shape.empty() || scores.elementCount() == 0 || scores.type().code == kDLComplex)
    return failure("{0} is not a list of scores", scores.describe());
  int64_t classes = shape.back();
  if (!labels.empty() && static_cast<int64_t>(labels.size()) != classes)
    return failure("there are {0} labels, but {1} has {2} scores", labels.size(), scores.describe(),
                   classes);

  std::string text;
  for (int64_t start = 0; start < scores.elementCount(); start += classes) {
    if (start > 0)
      text += '\n';
    for (int64_t index : findHighest(
             scores.reshaped({scores.elementCount() / classes, classes}).slice(start / classes),
             count)) {
      text += formatv("{0,5} {1,10:f4}", index, scores.number(start + index));
      text += labels.empty() ? "\n" : "  " + printable(labels[index]) + "\n";
    }
  }
  return text;
}

} // namespace mlc::io
