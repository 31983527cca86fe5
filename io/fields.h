// Reads the objects of Hugging Face's JSON files, in which most keys are optional.
#ifndef MLC_IO_FIELDS_H
#define MLC_IO_FIELDS_H

#include "io/json.h"

namespace mlc::io {

// A view of an object. A key that is missing, null or of another type reads as absent.
class Fields {
public:
  Fields(const llvm::json::Value &value) : object(value.getAsObject()) {}

  explicit operator bool() const { return object != nullptr; }
  const llvm::json::Value &operator[](llvm::StringRef key) const {
    static const llvm::json::Value null = nullptr;
    const llvm::json::Value *value = object ? object->get(key) : nullptr;
    return value ? *value : null;
  }

  llvm::StringRef text(llvm::StringRef key, llvm::StringRef otherwise = "") const {
    return (*this)[key].getAsString().value_or(otherwise);
  }
  bool flag(llvm::StringRef key, bool otherwise = false) const {
    return (*this)[key].getAsBoolean().value_or(otherwise);
  }
  std::optional<int64_t> integer(llvm::StringRef key) const { return getInteger((*this)[key]); }
  double number(llvm::StringRef key, double otherwise) const {
    return (*this)[key].getAsNumber().value_or(otherwise);
  }
  Fields part(llvm::StringRef key) const { return (*this)[key]; }
  // A list of integers, or one that stands for such a list.
  std::vector<int64_t> integers(llvm::StringRef key) const {
    std::vector<int64_t> values;
    for (const llvm::json::Value &value : integer(key) ? llvm::ArrayRef((*this)[key]) : list(key))
      if (std::optional<int64_t> number = getInteger(value))
        values.push_back(*number);
    return values;
  }
  llvm::ArrayRef<llvm::json::Value> list(llvm::StringRef key) const {
    const llvm::json::Array *array = (*this)[key].getAsArray();
    return array ? llvm::ArrayRef(array->data(), array->size())
                 : llvm::ArrayRef<llvm::json::Value>();
  }

private:
  const llvm::json::Object *object;
};

} // namespace mlc::io

#endif // MLC_IO_FIELDS_H
