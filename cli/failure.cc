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

Error check(MlcStatus status) {
  switch (status) {
  case MLC_OK:
    return Error::success();
  case MLC_RUN_ERROR:
  case MLC_OUT_OF_MEMORY:
    return fail(mlcLastError(), Exit::RunFailed);
  case MLC_INTERNAL_ERROR:
    return fail(mlcLastError(), Exit::Bug);
  default:
    return fail(mlcLastError());
  }
}

Error flushOutput() {
  llvm::outs().flush();
  std::error_code error = llvm::outs().error();
  llvm::outs().clear_error();
  return error ? fail("cannot write standard output: " + error.message()) : Error::success();
}

} // namespace mlc::cli
