// A client's socket, with limits on its time. httplib's own limits each read, so a client that
// sends a byte now and then could keep a thread for ever.
#ifndef MLC_SERVE_HTTP_CONNECTION_H
#define MLC_SERVE_HTTP_CONNECTION_H

#include "serve/http/httplib.h"

namespace mlc::serve {

class Connection : public httplib::Stream {
public:
  using Clock = std::chrono::steady_clock;

  // Closes the socket in the end. The client may stall for `patience`, and earns that time back
  // only by moving data at a least rate.
  Connection(int socket, Clock::duration patience) : descriptor(socket), patience(patience) {}
  ~Connection() override { ::close(descriptor); }
  Connection(const Connection &) = delete;

  // False if no request begins in time, or before the descriptor `stop` becomes readable.
  bool awaitRequest(Clock::duration time, int stop = -1);
  bool hasLeft() const;
  bool wasTooSlow() const { return tooSlow; }

  // Reading fails after so many more bytes, until this is called again or the next request begins.
  void allowOnly(int64_t bytes) { allowance = bytes; }
  // No request is read after this one, and no more of this one.
  void endInput() { inputEnded = true; }
  bool hasInputEnded() const { return inputEnded; }
  // Closing a socket that has unread data would reset it, and the client might lose the reply. So
  // this drops what the client still sends, for a short time.
  void linger();

  bool is_readable() const override { return next < end; }
  // `read` and `write` do their own waiting.
  bool wait_readable() const override { return true; }
  bool wait_writable() const override { return true; }
  bool is_peer_alive() const override { return !hasLeft(); }
  ssize_t read(char *data, size_t size) override;
  ssize_t write(const char *data, size_t size) override;
  void get_remote_ip_and_port(std::string &, int &) const override {}
  void get_local_ip_and_port(std::string &, int &) const override {}
  socket_t socket() const override { return descriptor; }
  time_t duration() const override { return 0; }

private:
  bool await(short event, Clock::time_point deadline, int stop = -1) const;
  void credit(Clock::time_point &deadline, ssize_t bytes) const;
  ssize_t receive(Clock::time_point deadline);

  int descriptor;
  Clock::duration patience;
  Clock::time_point readDeadline;
  int64_t allowance = 0;
  bool tooSlow = false, inputEnded = false;
  std::array<char, 16 << 10> buffer;
  size_t next = 0, end = 0;
};

} // namespace mlc::serve

#endif // MLC_SERVE_HTTP_CONNECTION_H
