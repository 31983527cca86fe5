#include "serve/protocols/errors.h"

using namespace llvm;

namespace mlc::serve {

// A message may repeat any bytes of a request.
static json::Value toJson(const std::string &text) {
  if (text.empty())
    return nullptr;
  return json::isUTF8(text) ? text : json::fixUTF8(text);
}

json::Value wordForOpenAi(const Refusal &refusal) {
  StringRef type = refusal.status == Status::TooMany ? "rate_limit_error"
                   : refusal.status >= Status::Bug   ? "server_error"
                                                     : "invalid_request_error";
  return json::Object{{"error", json::Object{{"message", toJson(refusal.message)},
                                             {"type", type},
                                             {"param", toJson(refusal.field)},
                                             {"code", toJson(refusal.code)}}}};
}

json::Value wordForCohere(const Refusal &refusal) {
  return json::Object{{"message", toJson(refusal.message)}};
}

json::Value wordForInference(const Refusal &refusal) {
  return json::Object{{"error", toJson(refusal.message)}};
}

} // namespace mlc::serve
