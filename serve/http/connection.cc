#include "serve/http/connection.h"

#include <poll.h>

namespace mlc::serve {

using namespace std::chrono_literals;

bool Connection::await(short event, Clock::time_point deadline, int stop) const {
  pollfd watched[] = {{descriptor, event}, {stop, POLLIN}};
  for (;;) {
    auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (poll(watched, 2, static_cast<int>(std::max(left, 0ms).count())) >= 0 || errno != EINTR)
      return watched[0].revents != 0;
  }
}

void Connection::credit(Clock::time_point &deadline, ssize_t bytes) const {
  constexpr int64_t leastBytesPerSecond = 16 << 10;
  deadline = std::min(deadline + Clock::duration(1s) / leastBytesPerSecond * bytes,
                      Clock::now() + patience);
}

bool Connection::awaitRequest(Clock::duration time, int stop) {
  if (!is_readable() && !await(POLLIN, Clock::now() + time, stop))
    return false;
  readDeadline = Clock::now() + patience;
  allowance = INT64_MAX;
  return true;
}

bool Connection::hasLeft() const { return await(POLLRDHUP, Clock::now()); }

// Into the buffer. Gives 0 at the end of the input, and -1 on an error or when time is up.
ssize_t Connection::receive(Clock::time_point deadline) {
  for (;;) {
    ssize_t count = recv(descriptor, buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (count >= 0 || errno != EAGAIN)
      return count;
    if (!await(POLLIN, deadline)) {
      tooSlow = true;
      return -1;
    }
  }
}

ssize_t Connection::read(char *data, size_t size) {
  if (inputEnded || allowance <= 0)
    return -1;
  if (!is_readable()) {
    ssize_t count = receive(readDeadline);
    if (count <= 0)
      return count;
    credit(readDeadline, count);
    next = 0;
    end = count;
  }
  size = std::min(size, end - next);
  std::copy_n(&buffer[next], size, data);
  next += size;
  allowance -= static_cast<int64_t>(size);
  return static_cast<ssize_t>(size);
}

ssize_t Connection::write(const char *data, size_t size) {
  Clock::time_point deadline = Clock::now() + patience;
  for (size_t sent = 0; sent < size;) {
    ssize_t count = send(descriptor, data + sent, size - sent, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count >= 0) {
      sent += count;
      credit(deadline, count);
    } else if (errno != EAGAIN || !await(POLLOUT, deadline)) {
      return -1;
    }
  }
  return static_cast<ssize_t>(size);
}

void Connection::linger() {
  shutdown(descriptor, SHUT_WR);
  Clock::time_point deadline = Clock::now() + std::min<Clock::duration>(patience, 2s);
  while (Clock::now() < deadline && receive(deadline) > 0) {
  }
}

} // namespace mlc::serve
