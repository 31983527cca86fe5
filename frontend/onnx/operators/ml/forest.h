// Decision trees as models describe them, and their translation to splits on integer keys.
#ifndef MLC_FRONTEND_ONNX_OPERATORS_ML_FOREST_H
#define MLC_FRONTEND_ONNX_OPERATORS_ML_FOREST_H

#include "frontend/builder/builder.h"

namespace mlc::importer {

// A node is a decision's number, or a leaf's complement (`~`). It may have several parents.
struct Decision {
  // In the order of TreeEnsemble's numbers.
  enum class Test : uint8_t { AtMost, Below, AtLeast, Above, Equal, Unequal, Member };

  int64_t feature;
  Test test;
  // The threshold, or the members.
  List<double> values;
  // A NaN fails every test but Unequal, unless this is set.
  bool passesNan;
  int64_t ifPassed, ifFailed;
};

struct Vote {
  int64_t target;
  double weight;
};

struct Forest {
  // In the order of TreeEnsemble's numbers.
  enum class Aggregate : uint8_t { Average, Sum, Min, Max };

  List<Decision> decisions;
  List<List<Vote>> leaves;
  Integers roots;
  int64_t targets = 0;
  Aggregate aggregate = Aggregate::Sum;
};

// From x[rows, features] in f32 or f64 to [rows, targets]. A target without a vote is 0.
Tensor evaluateForest(Builder &b, const Forest &forest, const Tensor &x);

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_OPERATORS_ML_FOREST_H
