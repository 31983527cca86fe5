// Constant tensors from bytes.
#ifndef MLC_FRONTEND_BUILDER_CONSTANTS_H
#define MLC_FRONTEND_BUILDER_CONSTANTS_H

#include "frontend/builder/builder.h"

#include <memory>

namespace mlc::importer {

// `bytes` holds bytesOf(type) for each element. A large constant points into them and shares
// `owner`; without an owner, it copies them.
Tensor constantFromBytes(Builder &b, Element type, const Shape &shape, llvm::StringRef bytes,
                         std::shared_ptr<const void> owner = nullptr);

template <typename T>
Tensor constantArray(Builder &b, Element type, const Shape &shape, const List<T> &values) {
  return constantFromBytes(
      b, type, shape, {reinterpret_cast<const char *>(values.data()), values.size() * sizeof(T)});
}

template <typename T>
Tensor constantVector(Builder &b, Element type, const List<T> &values) {
  return constantArray(b, type, {values.size()}, values);
}

// The elements of a constant of floats or of unsigned bytes.
List<double> numbersIn(const Tensor &tensor);

// Whether `tensor` is a constant that has only zeros.
bool isZero(const Tensor &tensor);
// Whether `tensor` is a constant of floats that has no NaN and no infinity.
bool isFinite(const Tensor &tensor);

} // namespace mlc::importer

#endif // MLC_FRONTEND_BUILDER_CONSTANTS_H
