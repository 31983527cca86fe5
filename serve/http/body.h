// Reads a request's body within the limits.
#ifndef MLC_SERVE_HTTP_BODY_H
#define MLC_SERVE_HTTP_BODY_H

#include "serve/exchange.h"
#include "serve/http/connection.h"

namespace mlc::serve {

// One request's body. What it has read counts towards the server's total for as long as it lives.
class Body {
public:
  Body(Connection &connection, std::atomic<int64_t> &heldInAll, int64_t limit)
      : connection(connection), heldInAll(heldInAll), limit(limit) {}
  ~Body() { heldInAll -= countHeld(); }
  Body(const Body &) = delete;

  // `response` is where httplib says why it could not read.
  llvm::Error read(const httplib::Request &from, const httplib::ContentReader &reader,
                   const httplib::Response &response, Request &into);

private:
  int64_t countHeld() const;
  bool append(std::string &to, const char *data, size_t size);
  Refusal tooLarge() const;

  Connection &connection;
  std::atomic<int64_t> &heldInAll;
  int64_t limit;
  int64_t bytes = 0;
  std::optional<Refusal> refusal;
};

} // namespace mlc::serve

#endif // MLC_SERVE_HTTP_BODY_H
