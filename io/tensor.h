// The dense tensors that are read from files, passed to models and printed.
#ifndef MLC_IO_TENSOR_H
#define MLC_IO_TENSOR_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"
#include <dlpack/dlpack.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

inline bool operator==(DLDataType a, DLDataType b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

namespace mlc::io {

inline constexpr DLDataType f32Type{kDLFloat, 32, 1};
inline constexpr DLDataType f64Type{kDLFloat, 64, 1};
inline constexpr DLDataType i64Type{kDLInt, 64, 1};
inline constexpr DLDataType ui8Type{kDLUInt, 8, 1};
inline constexpr DLDataType boolType{kDLBool, 8, 1};

// MLIR's spelling: "f32", "ui8", "i1", "complex<f32>".
std::string typeName(DLDataType type);
// Also takes "index", "bool", "si8" and "u8".
std::optional<DLDataType> parseTypeName(llvm::StringRef name);
inline bool isFloat(DLDataType type) { return type.code == kDLFloat || type.code == kDLBfloat; }
// Whether an integer or boolean type has this value.
bool holds(DLDataType type, __int128 value);
// "2x?xf32", with "?" for a negative size.
std::string describe(llvm::ArrayRef<int64_t> shape, DLDataType type);

// Fails on a negative size, too high a rank, or more bytes than can be addressed.
llvm::Expected<int64_t> byteSizeOf(llvm::ArrayRef<int64_t> shape, DLDataType type);

// A row-major tensor. Copies share their elements.
class Tensor {
public:
  Tensor() = default;

  // Zeros, on a 64-byte boundary.
  static llvm::Expected<Tensor> create(DLDataType type, llvm::ArrayRef<int64_t> shape);
  // Fails unless `bytes` has exactly the size of the elements.
  static llvm::Expected<Tensor> fromBytes(DLDataType type, llvm::ArrayRef<int64_t> shape,
                                          llvm::StringRef bytes);
  // Follows the source's strides and offset.
  static llvm::Expected<Tensor> copyOf(const DLTensor &source);

  DLDataType type() const { return elementType; }
  llvm::ArrayRef<int64_t> shape() const { return sizes; }
  int64_t rank() const { return static_cast<int64_t>(sizes.size()); }
  int64_t elementCount() const;
  int64_t byteSize() const { return elementCount() * (elementType.bits / 8); }
  std::string describe() const { return io::describe(sizes, elementType); }

  void *data() const { return storage.get(); }
  llvm::StringRef bytes() const { return {storage.get(), static_cast<size_t>(byteSize())}; }
  template <typename T>
  llvm::MutableArrayRef<T> elements() const {
    return {static_cast<T *>(data()), static_cast<size_t>(byteSize()) / sizeof(T)};
  }
  // The element at a row-major index, of any type; the real part of a complex one.
  double number(int64_t index) const;
  // The element of an integer or boolean tensor, exactly; a ui64 keeps its bits.
  int64_t integer(int64_t index) const;
  // Rounds into a float tensor.
  void setNumber(int64_t index, double value);
  // Stores the low bits into an integer or boolean tensor.
  void setInteger(int64_t index, int64_t value);

  // Valid while this object, or one that it was moved into, lives.
  DLTensor view() const;
  // These three share the elements. `slice` drops the leading axis, `reshaped` must keep the
  // element count, and `parts` shows complex numbers as pairs along a new last axis.
  Tensor slice(int64_t index) const;
  Tensor reshaped(llvm::ArrayRef<int64_t> shape) const;
  Tensor parts() const;
  // Rounds to the nearest float; fails on a value that an integer type cannot hold exactly.
  llvm::Expected<Tensor> convertTo(DLDataType type) const;

private:
  DLDataType elementType = f32Type;
  std::vector<int64_t> sizes = {0};
  std::vector<int64_t> strides = {1};
  std::shared_ptr<char> storage;
};

// Text that reads back as the same element.
std::string formatElement(const Tensor &tensor, int64_t index);
std::string formatFloat(double value, DLDataType type);

// What a model takes or gives. A negative size is dynamic.
struct TensorSpec {
  std::string name;
  DLDataType type = f32Type;
  std::vector<int64_t> shape;
};

} // namespace mlc::io

#endif // MLC_IO_TENSOR_H
