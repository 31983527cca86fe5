// What the models of the ai.onnx.ml domain share: their input, their constants and their answers.
#ifndef MLC_FRONTEND_ONNX_OPERATORS_ML_SCORES_H
#define MLC_FRONTEND_ONNX_OPERATORS_ML_SCORES_H

#include "frontend/onnx/operators/table.h"

namespace mlc::importer {

inline Operator mlOperator(llvm::StringRef name, Results (*import)(const Node &),
                           llvm::StringRef note = "") {
  return {name, import, note, kMachineLearning};
}

// Input 0 as [rows, features], in f64 if it is that and otherwise in f32. A vector is one row.
Tensor featureRows(const Node &node);

// In f32 or f64.
Tensor constantOf(Builder &b, Element type, const Shape &shape, const List<double> &numbers);

// The attribute `name`, or else `name`_as_tensor, as numbers.
List<double> numbersOf(const Node &node, llvm::StringRef name);

// A classifier's classes: the attribute `numbers`, or else classlabels_strings. They name the
// model's scores.
Tensor classesOf(const Node &node, llvm::StringRef numbers);
List<std::string> classNamesOf(const Node &node, llvm::StringRef numbers);

// The offsets are one for each score, one for all, or none.
Tensor shifted(Builder &b, const Tensor &scores, const List<double> &offsets);

// The class with the highest of each row's scores, and the first of equal ones.
Tensor bestClass(Builder &b, const Tensor &classes, const Tensor &scores);

// For two classes with one score s: [top - s, s].
Tensor withComplement(Builder &b, const Tensor &scores, double top);

// In the order of TreeEnsemble's numbers.
enum class Transform : uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };
// From the text attribute post_transform.
Transform transformOf(const Node &node);
Tensor transformScores(Builder &b, const Tensor &scores, Transform transform,
                       Element type = Element::F32);

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_OPERATORS_ML_SCORES_H
