// A request and its reply, apart from any connection.
#ifndef MLC_SERVE_EXCHANGE_H
#define MLC_SERVE_EXCHANGE_H

#include "serve/engine/job.h"
#include "llvm/Support/JSON.h"

#include <map>
#include <vector>

namespace mlc::serve {

struct FormPart {
  std::string name, content;
};

struct Request {
  // Empty if there is none. `name` is in lower case.
  llvm::StringRef header(const std::string &name) const {
    auto found = headers.find(name);
    return found == headers.end() ? llvm::StringRef() : found->second;
  }

  std::string method, path;
  std::map<std::string, std::string> headers;
  // A multipart request has a form in place of a body.
  std::string body;
  std::vector<FormPart> form;
  HasLeft hasLeft = [] { return false; };
};

// Sends more of a reply, and is false once the client takes no more.
using Send = llvm::function_ref<bool(llvm::StringRef)>;

struct Reply {
  Status status = Status::Ok;
  std::string contentType = "application/json";
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;
  // If this is set, it writes the body as that is made, and gives the status that it came to.
  std::function<Status(Send)> stream;
};

inline std::string toText(const llvm::json::Value &value) {
  std::string text;
  llvm::raw_string_ostream(text) << value;
  return text;
}

inline Reply replyWith(const llvm::json::Value &value) { return {.body = toText(value)}; }

} // namespace mlc::serve

#endif // MLC_SERVE_EXCHANGE_H
