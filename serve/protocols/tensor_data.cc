#include "serve/protocols/tensor_data.h"

#include "io/error.h"
#include "io/json.h"
#include "llvm/ADT/StringSwitch.h"

#include <cmath>

using namespace llvm;

namespace mlc::serve {
namespace {

// Gives the innermost lists, or false if the nesting does not follow the shape.
bool collectRows(const json::Value &data, ArrayRef<int64_t> shape,
                 std::vector<const json::Array *> &rows) {
  const json::Array *list = data.getAsArray();
  if (!list || shape.empty() || std::ssize(*list) != shape.front())
    return false;
  if (shape.size() == 1) {
    rows.push_back(list);
    return true;
  }
  return all_of(
      *list, [&](const json::Value &item) { return collectRows(item, shape.drop_front(), rows); });
}

bool setFloat(io::Tensor &tensor, int64_t index, const json::Value &value) {
  std::optional<double> number = value.getAsNumber();
  if (std::optional<StringRef> word = value.getAsString())
    number = StringSwitch<std::optional<double>>(*word)
                 .Case("NaN", NAN)
                 .Case("Infinity", INFINITY)
                 .Case("-Infinity", -INFINITY)
                 .Default(std::nullopt);
  if (!number)
    return false;
  tensor.setNumber(index, *number);
  return std::isfinite(tensor.number(index)) == std::isfinite(*number);
}

bool setElement(io::Tensor &tensor, int64_t index, const json::Value &value) {
  if (io::isFloat(tensor.type()))
    return setFloat(tensor, index, value);
  std::optional<__int128> whole = io::getInteger(value);
  if (!whole)
    whole = value.getAsUINT64();
  if (!whole && tensor.type() == io::boolType)
    whole = value.getAsBoolean();
  if (!whole || !io::holds(tensor.type(), *whole))
    return false;
  tensor.setInteger(index, static_cast<int64_t>(*whole));
  return true;
}

} // namespace

std::string nameDatatype(DLDataType type) {
  if (type == io::boolType)
    return "BOOL";
  StringRef kind = type.code == kDLFloat    ? "FP"
                   : type.code == kDLBfloat ? "BF"
                   : type.code == kDLUInt   ? "UINT"
                                            : "INT";
  return kind.str() + std::to_string(type.bits);
}

Expected<io::Tensor> readTensorData(const json::Value &data, DLDataType type,
                                    ArrayRef<int64_t> shape) {
  Expected<int64_t> bytes = io::byteSizeOf(shape, type);
  if (!bytes)
    return bytes.takeError();
  int64_t count = *bytes / (type.bits / 8);
  std::vector<const json::Array *> rows;
  if (!collectRows(data, shape, rows)) {
    rows.clear();
    if (!collectRows(data, {count}, rows))
      return io::failure("it must be a list of {0} elements, flat or nested as [{1}]", count,
                         iterator_range(shape));
  }
  Expected<io::Tensor> tensor = io::Tensor::create(type, shape);
  if (!tensor)
    return tensor;
  int64_t index = 0;
  for (const json::Array *row : rows)
    for (const json::Value &value : *row) {
      if (!setElement(*tensor, index, value))
        return io::failure("element {0} is no {1}", index, nameDatatype(type));
      ++index;
    }
  return tensor;
}

void writeTensorData(const io::Tensor &tensor, raw_ostream &out) {
  out << '[';
  for (int64_t index = 0, count = tensor.elementCount(); index < count; ++index) {
    out << (index > 0 ? "," : "");
    double number = tensor.number(index);
    if (tensor.type() == io::boolType)
      out << (number != 0 ? "true" : "false");
    else if (std::isnan(number))
      out << R"("NaN")";
    else if (std::isinf(number))
      out << (number > 0 ? R"("Infinity")" : R"("-Infinity")");
    else if (number == 0 && std::signbit(number))
      out << "-0.0"; // Most parsers take "-0" for an integer.
    else
      out << io::formatElement(tensor, index);
  }
  out << ']';
}

} // namespace mlc::serve
