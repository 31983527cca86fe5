#include "tasks/support/failure.h"

using namespace llvm;

namespace mlc::tasks {

char Failure::ID;

Error fail(MlcStatus status, const Twine &text) { return make_error<Failure>(status, text.str()); }

Failure describeFailure(Error error, MlcStatus otherwise) {
  Failure result(otherwise, "");
  result.text = toString(handleErrors(std::move(error), [&](std::unique_ptr<Failure> failure) {
    result.status = failure->status;
    result.input = failure->input;
    return Error(std::move(failure));
  }));
  return result;
}

Error blameInput(int64_t input, Error error) {
  Failure failure = describeFailure(std::move(error), MLC_INVALID_ARGUMENT);
  return make_error<Failure>(failure.status, failure.text, input);
}

Error check(MlcStatus status) {
  return status == MLC_OK ? Error::success() : fail(status, mlcLastError());
}

} // namespace mlc::tasks
