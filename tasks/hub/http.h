// HTTP requests, through the system's libcurl.
#ifndef MLC_TASKS_HUB_HTTP_H
#define MLC_TASKS_HUB_HTTP_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"

#include <string>

namespace mlc::tasks {

struct HttpRequest {
  std::string url;
  // It is sent only to the scheme, host and port of `url`, wherever redirects lead.
  std::string token;
  // Asks for the headers alone. A redirect that has this header is then the answer.
  std::optional<std::string> headerWanted;
  // Asks for the body from this byte on.
  int64_t from = 0;
};

struct HttpResponse {
  bool isSuccess() const { return status == 200 || status == 206; }

  long status = 0;
  // By their names in lower case.
  llvm::StringMap<std::string> headers;
};

// The server could not be reached, or the connection broke.
class NetworkError : public llvm::ErrorInfo<NetworkError, llvm::StringError> {
public:
  explicit NetworkError(const llvm::Twine &text)
      : ErrorInfo(text, llvm::inconvertibleErrorCode()) {}

  static char ID; // NOLINT(readability-identifier-naming): llvm::ErrorInfo fixes the name.
};

// Takes the next bytes of a successful response's body.
using HttpSink = llvm::function_ref<llvm::Error(const HttpResponse &, llvm::StringRef)>;

// Follows redirects. Any status is an answer, and no error.
llvm::Expected<HttpResponse> send(const HttpRequest &request, HttpSink sink = nullptr);

// Escapes all but the slashes.
std::string escapePath(llvm::StringRef path);

} // namespace mlc::tasks

#endif // MLC_TASKS_HUB_HTTP_H
