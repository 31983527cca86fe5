#include "frontend/onnx/labels.h"

#include "frontend/builder/constants.h"

namespace mlc::importer {

Tensor Labels::encode(Builder &b, const Shape &shape, const List<llvm::StringRef> &names) {
  return constantArray(b, Element::Text, shape, names.map([&](llvm::StringRef name) {
    auto [found, isNew] = numbers.try_emplace(name, texts.size());
    if (isNew)
      texts.push_back(name.str());
    return found->second;
  }));
}

List<std::string> Labels::scoreNames(mlir::ValueRange results) const {
  if (classes.size() != 1)
    return {};
  for (mlir::Value result : results)
    if (auto found = others.find(result); found != others.end())
      return found->second;
  return List<std::string>(classes.begin()->begin(), classes.begin()->end());
}

} // namespace mlc::importer
