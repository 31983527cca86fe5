#include "cli/io/print.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

#include <cmath>

using namespace llvm;

namespace mlc::io {
namespace {

std::string formatRange(const Tensor &tensor, int64_t begin, int64_t end) {
  std::string text;
  for (int64_t index = begin; index < end; ++index)
    text += (index == begin ? "" : " ") + formatElement(tensor, index);
  return text;
}

std::string formatNested(const Tensor &tensor) {
  if (tensor.rank() <= 1 || tensor.elementCount() == 0)
    return formatRange(tensor, 0, tensor.elementCount());
  std::string text;
  for (int64_t index = 0; index < tensor.shape()[0]; ++index)
    text += "[" + formatNested(tensor.slice(index)) + "]";
  return text;
}

std::string formatStatistics(const Tensor &tensor) {
  int64_t least = -1;
  int64_t greatest = -1;
  int64_t nans = 0;
  double sum = 0;
  for (int64_t index = 0; index < tensor.elementCount(); ++index) {
    double value = tensor.number(index);
    if (std::isnan(value)) {
      ++nans;
      continue;
    }
    sum += value;
    if (least < 0 || value < tensor.number(least))
      least = index;
    if (greatest < 0 || value > tensor.number(greatest))
      greatest = index;
  }
  if (least < 0)
    return "all nan";
  double mean = sum / static_cast<double>(tensor.elementCount() - nans);
  std::string text = formatv("min {0}, max {1} at {2}, mean {3}", formatElement(tensor, least),
                             formatElement(tensor, greatest), greatest, formatFloat(mean, f32Type));
  return nans ? formatv("{0}, {1} nan", text, nans).str() : text;
}

} // namespace

std::string formatTensor(const Tensor &tensor, int64_t maxElements) {
  constexpr int64_t shown = 4;
  int64_t count = tensor.elementCount();
  if (count <= std::max(maxElements, 2 * shown))
    return tensor.describe() + "=" + formatNested(tensor);
  std::string text = formatv("{0}={1} ... {2}", tensor.describe(), formatRange(tensor, 0, shown),
                             formatRange(tensor, count - shown, count));
  return tensor.type().code == kDLComplex ? text : text + " (" + formatStatistics(tensor) + ")";
}

std::string formatJson(StringRef name, const Tensor &tensor) {
  std::string text;
  raw_string_ostream stream(text);
  json::OStream out(stream);
  out.object([&] {
    out.attribute("name", json::fixUTF8(name));
    out.attribute("type", typeName(tensor.type()));
    out.attribute("shape", json::Array(tensor.shape()));
    out.attributeArray("data", [&] {
      Tensor numbers = tensor.parts();
      for (int64_t index = 0; index < numbers.elementCount(); ++index) {
        std::string element = formatElement(numbers, index);
        if (std::isfinite(numbers.number(index)))
          out.rawValue(element);
        else
          out.value(element);
      }
    });
  });
  return text;
}

std::string printable(StringRef text) {
  std::string result;
  while (!text.empty()) {
    const UTF8 *next = text.bytes_begin();
    UTF32 code = 0;
    bool valid =
        convertUTF8Sequence(&next, text.bytes_end(), &code, strictConversion) == conversionOK;
    StringRef unit = text.take_front(valid ? next - text.bytes_begin() : 1);
    bool control = (code < 0x20 && code != '\n' && code != '\t') || (code >= 0x7F && code < 0xA0);
    if (valid && !control)
      result += unit;
    else
      for (char byte : unit)
        result += "\\x" + toHex(StringRef(&byte, 1), /*LowerCase=*/true);
    text = text.drop_front(unit.size());
  }
  return result;
}

} // namespace mlc::io
