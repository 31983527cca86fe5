// Errors that carry the HTTP status that they lead to.
#ifndef MLC_SERVE_REFUSAL_H
#define MLC_SERVE_REFUSAL_H

#include "tasks/handles.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

#include <string>

namespace mlc::serve {

enum class Status : uint16_t {
  Ok = 200,
  BadRequest = 400,
  Unauthorized = 401,
  NotFound = 404,
  WrongMethod = 405,
  TooSlow = 408,
  TooLarge = 413,
  WrongEncoding = 415,
  TooMany = 429,
  // nginx's number for it. Only the metrics see this one.
  ClientLeft = 499,
  Bug = 500,
  Unavailable = 503,
};

struct Refusal {
  Status status = Status::BadRequest;
  std::string message;
  // OpenAI's "param" and "code", or empty.
  std::string field, code;
};

llvm::Error refuse(Refusal refusal);
llvm::Error refuse(Status status, const llvm::Twine &message);
// Any error as a refusal. One of another kind is a bad request.
Refusal describe(llvm::Error error);
// Names the field of the request that an error is about.
llvm::Error blame(const llvm::Twine &field, llvm::Error error);

// As much of a client's text as a message should repeat.
std::string excerpt(llvm::StringRef text);

Refusal refusalFor(MlcStatus status, std::string message);
// Success, or a refusal with the text of mlcLastError, or of mlcTaskLastError.
llvm::Error check(MlcStatus status);
llvm::Error checkTask(MlcStatus status);

// What a function of mlc_tasks.h leaves in its last argument.
template <typename T>
llvm::Expected<Owned<T>> take(llvm::function_ref<MlcStatus(T **)> make) {
  T *made = nullptr;
  if (llvm::Error error = checkTask(make(&made)))
    return error;
  return Owned<T>(made);
}

} // namespace mlc::serve

#endif // MLC_SERVE_REFUSAL_H
