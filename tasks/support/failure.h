// Errors that carry the status that the C API gives for them.
#ifndef MLC_TASKS_SUPPORT_FAILURE_H
#define MLC_TASKS_SUPPORT_FAILURE_H

#include "runtime/mlc.h"
#include "llvm/Support/Error.h"

#include <string>

namespace mlc::tasks {

class Failure : public llvm::ErrorInfo<Failure> {
public:
  Failure(MlcStatus status, std::string text, int64_t input = -1)
      : status(status), text(std::move(text)), input(input) {}

  void log(llvm::raw_ostream &out) const override { out << text; }
  std::error_code convertToErrorCode() const override { return llvm::inconvertibleErrorCode(); }

  static char ID; // NOLINT(readability-identifier-naming): llvm::ErrorInfo fixes the name.

  MlcStatus status;
  std::string text;
  // Which of several inputs was at fault, or -1.
  int64_t input;
};

llvm::Error fail(MlcStatus status, const llvm::Twine &text);
// Any error as a Failure. One of another kind gets the status `otherwise`.
Failure describeFailure(llvm::Error error, MlcStatus otherwise);
llvm::Error blameInput(int64_t input, llvm::Error error);

// Success, or a Failure with the text of mlcLastError.
llvm::Error check(MlcStatus status);

} // namespace mlc::tasks

#endif // MLC_TASKS_SUPPORT_FAILURE_H
