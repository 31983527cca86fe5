#include "serve/http/listener.h"

#include "io/error.h"
#include "serve/http/body.h"
#include "serve/http/connection.h"

#include <sys/eventfd.h>

using namespace llvm;

namespace mlc::serve {
namespace {

using namespace std::chrono_literals;

// Beyond the limit, so many connections are told 429. Still more are closed at once.
constexpr int64_t maxSurplus = 64;
// A connection that is only to be refused, or that the server is stopping for, gets no more.
constexpr auto shortPatience = 1s;

// httplib's own pool may leave a new connection waiting for an idle one to close.
class Threads : public httplib::TaskQueue {
public:
  explicit Threads(int64_t most) : most(most) {}

  bool enqueue(std::function<void()> work) override {
    std::scoped_lock lock(mutex);
    if (count == most)
      return false;
    try {
      std::thread([this, work = std::move(work)] {
        work();
        std::scoped_lock lock(mutex);
        --count;
        ended.notify_one();
      }).detach();
    } catch (const std::system_error &) {
      return false;
    }
    ++count;
    return true;
  }

  void shutdown() override {
    std::unique_lock lock(mutex);
    ended.wait(lock, [&] { return count == 0; });
  }

private:
  std::mutex mutex;
  std::condition_variable ended;
  int64_t most, count = 0;
};

// What this thread serves. httplib has no way to pass it to a handler.
struct Client {
  Connection connection;
  bool isSurplus;
};
thread_local Client *client;

Request convert(const httplib::Request &from) {
  Request request{.method = from.method, .path = from.path};
  for (const auto &[name, value] : from.headers)
    request.headers.emplace(StringRef(name).lower(), value);
  request.hasLeft = [&connection = client->connection] { return connection.hasLeft(); };
  return request;
}

void convert(Reply reply, httplib::Response &response) {
  response.status = to_underlying(reply.status);
  for (const auto &[name, value] : reply.headers)
    response.set_header(name, value);
  if (!reply.stream)
    return response.set_content(std::move(reply.body), reply.contentType);
  response.set_chunked_content_provider(
      reply.contentType, [stream = std::move(reply.stream)](size_t, httplib::DataSink &sink) {
        if (stream([&](StringRef text) { return sink.write(text.data(), text.size()); }) ==
            Status::ClientLeft)
          return false;
        sink.done();
        return true;
      });
}

Refusal tooSlow() { return {Status::TooSlow, "the request came too slowly"}; }

class HttpListener : public Listener, httplib::Server {
public:
  explicit HttpListener(Service &service);
  ~HttpListener() override { close(stopped); }

  Error open();
  int port() const override { return boundPort; }
  Error run() override;
  void stop() override;

private:
  bool process_and_close_socket(socket_t socket) override;
  void answer(const httplib::Request &from, httplib::Response &response,
              const httplib::ContentReader *reader);
  HandlerResponse explain(const httplib::Request &from, httplib::Response &response);

  Service &service;
  const Settings &settings;
  int boundPort = 0;
  std::atomic<int64_t> connections = 0, bodyBytes = 0;
  std::atomic<bool> isStopping = false;
  // Becomes readable then.
  int stopped = eventfd(0, EFD_CLOEXEC);
};

HttpListener::HttpListener(Service &service) : service(service), settings(service.getSettings()) {
  new_task_queue = [this] { return new Threads(settings.maxConnections + maxSurplus); };
  set_tcp_nodelay(true);
  // The default, SO_REUSEPORT, would let a second server take half of this one's requests.
  set_socket_options(
      [](socket_t socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
  set_payload_max_length(settings.maxBodyBytes);
  // These two only word the Keep-Alive header.
  set_keep_alive_timeout(settings.idleSeconds);
  set_keep_alive_max_count(INT32_MAX);

  // Only a POST's body is ever read.
  set_pre_routing_handler([this](const httplib::Request &from, httplib::Response &response) {
    if (from.method == "POST")
      return HandlerResponse::Unhandled;
    answer(from, response, nullptr);
    return HandlerResponse::Handled;
  });
  Post(R"([\s\S]*)",
       [this](const httplib::Request &from, httplib::Response &response,
              const httplib::ContentReader &reader) { answer(from, response, &reader); });
  set_error_handler(HandlerWithResponse(std::bind_front(&HttpListener::explain, this)));
}

void HttpListener::answer(const httplib::Request &from, httplib::Response &response,
                          const httplib::ContentReader *reader) {
  // A busy server is still a healthy one.
  if (client->isSurplus && !from.path.starts_with("/v2/health/"))
    return convert(
        service.turnAway(
            from.path, {Status::TooMany, formatv("the server has {0} connections; try again later",
                                                 settings.maxConnections)}),
        response);
  Request request = convert(from);
  Body body(client->connection, bodyBytes, settings.maxBodyBytes);
  auto readBody = [&]() -> Error {
    Error error = reader ? body.read(from, *reader, response, request) : Error::success();
    if (!error || !client->connection.wasTooSlow())
      return error;
    consumeError(std::move(error));
    return refuse(tooSlow());
  };
  convert(service.answer(request, readBody), response);
}

// httplib calls this for every failure, and has then promised to close the connection.
auto HttpListener::explain(const httplib::Request &from, httplib::Response &response)
    -> HandlerResponse {
  client->connection.endInput();
  if (response.body.empty()) {
    Refusal own{static_cast<Status>(response.status),
                formatv("the request is not HTTP that mlc takes: {0}",
                        httplib::status_message(response.status))};
    convert(service.turnAway(from.path, client->connection.wasTooSlow() ? tooSlow() : own),
            response);
  }
  return HandlerResponse::Handled;
}

bool HttpListener::process_and_close_socket(socket_t socket) {
  bool isSurplus = ++connections > settings.maxConnections;
  connections -= isSurplus;
  std::chrono::seconds idle(settings.idleSeconds), stall(settings.stallSeconds);
  Client own{{socket, isSurplus ? shortPatience : stall}, isSurplus};
  client = &own;
  Connection &connection = own.connection;
  // A client that has just connected has a request on its way, even if the server is stopping.
  bool hasRequest = connection.awaitRequest(shortPatience) ||
                    (!isSurplus && connection.awaitRequest(idle - shortPatience, stopped));
  for (; hasRequest; hasRequest = connection.awaitRequest(idle, stopped)) {
    bool isLast = isStopping || isSurplus;
    bool closes = false;
    // A part of an answer would be a wrong one.
    auto ignoreRanges = [](httplib::Request &request) { request.ranges.clear(); };
    if (!process_request(connection, "", 0, "", 0, isLast, closes, ignoreRanges) || closes ||
        isLast || connection.hasInputEnded())
      break;
  }
  if (hasRequest)
    connection.linger();
  connections -= !isSurplus;
  client = nullptr;
  return true;
}

Error HttpListener::open() {
  errno = 0;
  if (stopped >= 0 && settings.port == 0)
    boundPort = bind_to_any_port(settings.host);
  else if (stopped >= 0 && bind_to_port(settings.host, settings.port))
    boundPort = settings.port;
  if (boundPort <= 0)
    return io::failure("cannot listen on port {0} of {1}: {2}", settings.port, settings.host,
                       errno ? errnoAsErrorCode().message() : "there is no such address");
  return Error::success();
}

Error HttpListener::run() {
  listen_after_bind();
  return isStopping ? Error::success() : io::failure("the server can accept no more connections");
}

// httplib's own `stop` would cut streams short. A socket that fails makes it wait for them.
void HttpListener::stop() {
  if (isStopping.exchange(true))
    return;
  shutdown(svr_sock_, SHUT_RDWR);
  eventfd_write(stopped, 1);
}

} // namespace

Expected<std::unique_ptr<Listener>> Listener::bind(Service &service) {
  auto listener = std::make_unique<HttpListener>(service);
  if (Error error = listener->open())
    return error;
  return listener;
}

} // namespace mlc::serve
