// The names of a classifier's classes. A model's text is held as the numbers of its labels.
#ifndef MLC_FRONTEND_ONNX_LABELS_H
#define MLC_FRONTEND_ONNX_LABELS_H

#include "frontend/builder/builder.h"

#include "llvm/ADT/StringMap.h"

#include <set>

namespace mlc::importer {

class Labels {
public:
  // A constant of Element::Text. Names are numbered as they first appear.
  Tensor encode(Builder &b, const Shape &shape, const List<llvm::StringRef> &names);

  [[nodiscard]] const List<std::string> &all() const { return texts; }

  // A classifier's classes.
  void offerClasses(const List<std::string> &names) { classes.insert(names); }
  // Scores that are not one for each class, with what each stands for.
  void nameScores(const Tensor &scores, const List<std::string> &names) {
    others[scores.value] = names;
  }
  // What the scores among a model's results stand for. None if its classifiers disagree.
  [[nodiscard]] List<std::string> scoreNames(mlir::ValueRange results) const;

private:
  List<std::string> texts;
  llvm::StringMap<int64_t> numbers;
  std::set<std::vector<std::string>> classes;
  llvm::DenseMap<mlir::Value, List<std::string>> others;
};

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_LABELS_H
