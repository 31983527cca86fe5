#include "cli/report.h"

#include "cli/io/print.h"

#include "llvm/Support/FormatVariadic.h"

namespace mlc::cli {

llvm::json::Value jsonText(llvm::StringRef text) {
  return llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
}

std::string lineText(llvm::StringRef text) {
  std::string line = io::printable(text);
  llvm::replace(line, '\n', ' ');
  return line;
}

std::string withUnit(double value, llvm::StringRef unit) {
  if (value < 1000)
    return llvm::formatv("{0:F0} {1}", value, unit);
  llvm::StringRef prefixes = "kMGTP";
  for (value /= 1000; value >= 1000 && prefixes.size() > 1; value /= 1000)
    prefixes = prefixes.drop_front();
  return llvm::formatv("{0:F1} {1}{2}", value, prefixes.front(), unit);
}

std::vector<MlcKernelProfile> profileOf(const MlcSession *session) {
  std::vector<MlcKernelProfile> kernels;
  for (int32_t i = 0; const MlcKernelProfile *kernel = mlcSessionProfile(session, i); ++i)
    kernels.push_back(*kernel);
  return kernels;
}

} // namespace mlc::cli
