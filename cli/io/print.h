// Results as text, for people and for scripts.
#ifndef MLC_CLI_IO_PRINT_H
#define MLC_CLI_IO_PRINT_H

#include "io/tensor.h"

#include <string>

namespace mlc::io {

// A literal such as "2x2xf32=[1 2][3 4]". Past `maxElements`, its ends and statistics.
std::string formatTensor(const Tensor &tensor, int64_t maxElements = 128);

// One JSON object with "name", "type", "shape" and the flat "data". Infinities and NaN are the
// strings "inf", "-inf" and "nan".
std::string formatJson(llvm::StringRef name, const Tensor &tensor);

// Text from a model or a file, safe for a terminal: broken UTF-8, and control characters other than
// newlines and tabs, are escaped.
std::string printable(llvm::StringRef text);

} // namespace mlc::io

#endif // MLC_CLI_IO_PRINT_H
