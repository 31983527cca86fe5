#include "serve/refusal.h"

using namespace llvm;

namespace mlc::serve {
namespace {

struct RefusalError : ErrorInfo<RefusalError> {
  explicit RefusalError(Refusal refusal) : refusal(std::move(refusal)) {}

  void log(raw_ostream &out) const override { out << refusal.message; }
  std::error_code convertToErrorCode() const override { return inconvertibleErrorCode(); }

  static inline char ID; // NOLINT(readability-identifier-naming): ErrorInfo fixes the name.
  Refusal refusal;
};

} // namespace

Error refuse(Refusal refusal) { return make_error<RefusalError>(std::move(refusal)); }

Error refuse(Status status, const Twine &message) { return refuse({status, message.str()}); }

Refusal describe(Error error) {
  Refusal result;
  handleAllErrors(
      std::move(error), [&](const RefusalError &own) { result = own.refusal; },
      [&](const ErrorInfoBase &other) { result.message = other.message(); });
  return result;
}

Error blame(const Twine &field, Error error) {
  Refusal refusal = describe(std::move(error));
  refusal.field = field.str();
  refusal.message = refusal.field + ": " + refusal.message;
  return refuse(std::move(refusal));
}

std::string excerpt(StringRef text) {
  constexpr size_t shown = 100;
  return text.size() <= shown ? text.str() : (text.take_front(shown) + "...").str();
}

// A model that fails a check does so because of its inputs, and would on every retry.
Refusal refusalFor(MlcStatus status, std::string message) {
  switch (status) {
  case MLC_TOO_LONG:
    return {.message = std::move(message), .code = "context_length_exceeded"};
  case MLC_INVALID_ARGUMENT:
  case MLC_INVALID_MODEL:
  case MLC_RUN_ERROR:
    return {Status::BadRequest, std::move(message)};
  case MLC_OUT_OF_MEMORY:
    return {Status::Unavailable, std::move(message)};
  default:
    return {Status::Bug, std::move(message)};
  }
}

Error check(MlcStatus status) {
  return status == MLC_OK ? Error::success() : refuse(refusalFor(status, mlcLastError()));
}

Error checkTask(MlcStatus status) {
  return status == MLC_OK ? Error::success() : refuse(refusalFor(status, mlcTaskLastError()));
}

} // namespace mlc::serve
