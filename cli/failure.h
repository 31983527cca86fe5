// Errors that carry the exit status that they lead to.
#ifndef MLC_CLI_FAILURE_H
#define MLC_CLI_FAILURE_H

#include "runtime/mlc.h"

#include "llvm/Support/Error.h"

#include <string>

namespace mlc::cli {

enum class Exit : uint8_t { Success = 0, Differs = 1, BadInput = 2, RunFailed = 3, Bug = 70 };

// Any other kind of error ends mlc with Exit::BadInput.
class Failure : public llvm::ErrorInfo<Failure> {
public:
  Failure(Exit exit, std::string text) : exit(exit), text(std::move(text)) {}

  void log(llvm::raw_ostream &out) const override { out << text; }
  std::error_code convertToErrorCode() const override { return llvm::inconvertibleErrorCode(); }

  static char ID; // NOLINT(readability-identifier-naming): llvm::ErrorInfo fixes the name.

  Exit exit;
  std::string text;
};

llvm::Error fail(const llvm::Twine &text, Exit exit = Exit::BadInput);
// Any error as a Failure.
Failure describeFailure(llvm::Error error);
// Puts "`context`: " before an error's text.
llvm::Error within(const llvm::Twine &context, llvm::Error error);

// Success, or a Failure with the text of mlcLastError.
llvm::Error check(MlcStatus status);
Exit exitFor(MlcStatus status);

// Fails if standard output could not take all that was printed.
llvm::Error flushOutput();

} // namespace mlc::cli

#endif // MLC_CLI_FAILURE_H
