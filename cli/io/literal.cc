#include "cli/io/literal.h"

#include "io/error.h"
#include "llvm/ADT/StringExtras.h"

#include <cmath>

using namespace llvm;

namespace mlc::io {
namespace {

Error storeFloat(Tensor &tensor, int64_t index, StringRef word) {
  // Reading an f32 as a double first would round twice.
  double value = 0;
  float narrow = 0;
  if (!to_float(word, value) || !to_float(word, narrow))
    return failure("'{0}' is not a number", word);
  tensor.setNumber(index, tensor.type() == f32Type ? narrow : value);
  if (std::isinf(tensor.number(index)) && !word.contains_insensitive("inf"))
    return failure("{0} cannot hold {1}", typeName(tensor.type()), word);
  return Error::success();
}

Error storeInteger(Tensor &tensor, int64_t index, StringRef word) {
  StringRef digits = word;
  if (tensor.type() == boolType && word.equals_insensitive("true"))
    digits = "1";
  if (tensor.type() == boolType && word.equals_insensitive("false"))
    digits = "0";
  bool negative = digits.consume_front("-");
  if (!negative)
    digits.consume_front("+");
  if (auto [whole, fraction] = digits.split('.'); fraction.ltrim('0').empty())
    digits = whole;
  uint64_t magnitude = 0;
  bool malformed = digits.getAsInteger(digits.starts_with_insensitive("0x") ? 0 : 10, magnitude);
  __int128 value = negative ? -__int128(magnitude) : __int128(magnitude);
  if (malformed || !holds(tensor.type(), value))
    return failure("{0} cannot hold '{1}'", typeName(tensor.type()), word);
  tensor.setInteger(index, static_cast<int64_t>(value));
  return Error::success();
}

} // namespace

std::optional<TensorSpec> parseTensorType(StringRef text) {
  TensorSpec spec;
  text = text.trim();
  while (!text.empty() && (isDigit(text.front()) || text.front() == '?')) {
    int64_t size = -1;
    if (!text.consume_front("?") && text.consumeInteger(10, size))
      return std::nullopt;
    if (!text.consume_front_insensitive("x"))
      return std::nullopt;
    spec.shape.push_back(size);
  }
  std::optional<DLDataType> type = parseTypeName(text);
  if (!type)
    return std::nullopt;
  spec.type = *type;
  return spec;
}

Error storeNumber(Tensor &tensor, int64_t index, StringRef word) {
  return (isFloat(tensor.type()) ? storeFloat : storeInteger)(tensor, index, word);
}

Expected<Tensor> parseElements(StringRef text, const TensorSpec &spec) {
  if (is_contained(spec.shape, -1))
    return failure("a literal needs every size, not {0}", describe(spec.shape, spec.type));
  Expected<Tensor> tensor = Tensor::create(spec.type, spec.shape);
  if (!tensor)
    return tensor;
  SmallVector<StringRef> words;
  SplitString(text, words, ", \t\r\n[]()");

  Tensor numbers = tensor->parts();
  int64_t perElement = spec.type.code == kDLComplex ? 2 : 1;
  auto given = static_cast<int64_t>(words.size());
  if (given != numbers.elementCount() && given != perElement)
    return failure("{0} takes {1} numbers, or {2} to repeat, but there are {3}", tensor->describe(),
                   numbers.elementCount(), perElement, given);
  for (int64_t index = 0; index < std::min(given, numbers.elementCount()); ++index)
    if (Error error = storeNumber(numbers, index, words[index]))
      return error;
  if (given == perElement) {
    MutableArrayRef<char> bytes = tensor->elements<char>();
    for (size_t filled = spec.type.bits / 8; filled < bytes.size(); filled *= 2)
      std::copy_n(bytes.begin(), std::min(filled, bytes.size() - filled), &bytes[filled]);
  }
  return tensor;
}

} // namespace mlc::io
