#include "cli/failure.h"

using llvm::Error;

namespace mlc::cli {

char Failure::ID;

Error fail(const llvm::Twine &text, Exit exit) {
  return llvm::make_error<Failure>(exit, text.str());
}

Failure describeFailure(Error error) {
  Exit exit = Exit::BadInput;
  std::string text = toString(handleErrors(std::move(error), [&](std::unique_ptr<Failure> failure) {
    exit = failure->exit;
    return Error(std::move(failure));
  }));
  return {exit, text};
}

Error within(const llvm::Twine &context, Error error) {
  if (!error)
    return error;
  Failure failure = describeFailure(std::move(error));
  return fail(context + ": " + failure.text, failure.exit);
}

Exit exitFor(MlcStatus status) {
  if (status == MLC_RUN_ERROR || status == MLC_OUT_OF_MEMORY)
    return Exit::RunFailed;
  return status == MLC_INTERNAL_ERROR ? Exit::Bug : Exit::BadInput;
}

Error check(MlcStatus status) {
  return status == MLC_OK ? Error::success() : fail(mlcLastError(), exitFor(status));
}

Error flushOutput() {
  llvm::outs().flush();
  std::error_code error = llvm::outs().error();
  llvm::outs().clear_error();
  return error ? fail("cannot write standard output: " + error.message()) : Error::success();
}

} // namespace mlc::cli
