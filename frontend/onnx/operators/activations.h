// The activation functions, which recurrent layers also choose from by name.
#ifndef MLC_FRONTEND_ONNX_OPERATORS_ACTIVATIONS_H
#define MLC_FRONTEND_ONNX_OPERATORS_ACTIVATIONS_H

#include "frontend/builder/scalar.h"

namespace mlc::importer {

struct Activation {
  Scalar operator()(const Scalar &x) const {
    return function(x, alpha.value_or(0), beta.value_or(0));
  }

  llvm::StringRef name;
  Scalar (*function)(const Scalar &x, double alpha, double beta);
  // Present, with its default, if the function has the parameter.
  std::optional<double> alpha;
  std::optional<double> beta;
};

Scalar gelu(const Scalar &x);
Scalar geluByTanh(const Scalar &x);

// Ignores letter case.
Activation findActivation(llvm::StringRef name);

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_OPERATORS_ACTIVATIONS_H
