// Pieces of what the commands print.
#ifndef MLC_CLI_REPORT_H
#define MLC_CLI_REPORT_H

#include "runtime/mlc.h"

#include "llvm/Support/JSON.h"

#include <vector>

namespace mlc::cli {

// Text from a model, which need not be UTF-8.
llvm::json::Value jsonText(llvm::StringRef text);
// The same on one line of a terminal.
std::string lineText(llvm::StringRef text);

// "25.6 MB" for 25.6e6 and "B".
std::string withUnit(double value, llvm::StringRef unit);

std::vector<MlcKernelProfile> profileOf(const MlcSession *session);

} // namespace mlc::cli

#endif // MLC_CLI_REPORT_H
