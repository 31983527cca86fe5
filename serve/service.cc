#include "serve/service.h"

#include "serve/protocols/errors.h"
#include "serve/protocols/routes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SHA256.h"

using namespace llvm;

namespace mlc::serve {
namespace {

struct Route {
  StringRef method;
  // A * stands for a model's name.
  StringRef pattern;
  // Null for the metrics, which the service writes itself.
  Expected<Reply> (*answer)(Context &);
  json::Value (*word)(const Refusal &) = wordForOpenAi;
  bool needsKey = true;
};

// The first that matches is taken.
constexpr Route routes[] = {
    {"POST", "/v1/embeddings", embed},
    {"POST", "/v1/chat/completions", completeChat},
    {"POST", "/v1/completions", complete},
    {"POST", "/v1/audio/transcriptions", transcribe},
    {"POST", "/v1/rerank", rerank, wordForCohere},
    {"GET", "/v1/models", listModels},
    {"GET", "/v1/models/*", retrieveModel},
    {"GET", "/v2", describeServer, wordForInference},
    {"GET", "/v2/health/live", reportHealth, wordForInference, /*needsKey=*/false},
    {"GET", "/v2/health/ready", reportHealth, wordForInference, /*needsKey=*/false},
    {"POST", "/v2/models/*/infer", infer, wordForInference},
    {"GET", "/v2/models/*/ready", reportModelHealth, wordForInference},
    {"GET", "/v2/models/*", describeModel, wordForInference},
    {"GET", "/metrics", nullptr},
};

struct Match {
  const Route *route = nullptr;
  StringRef name;
};

Match findRoute(StringRef path) {
  path.consume_back("/");
  for (const Route &route : routes) {
    auto [before, after] = route.pattern.split('*');
    StringRef name = path;
    if (name.consume_front(before) && name.consume_back(after) &&
        name.empty() == (before == route.pattern))
      return {&route, name};
  }
  return {};
}

Reply writeRefusal(StringRef path, const Refusal &refusal) {
  const Route *route = findRoute(path).route;
  auto word = route ? route->word : path.starts_with("/v2") ? wordForInference : wordForOpenAi;
  Reply reply{.status = refusal.status, .body = toText(word(refusal))};
  if (refusal.status == Status::Unauthorized)
    reply.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (refusal.status == Status::TooMany)
    reply.headers.emplace_back("Retry-After", "1");
  if (refusal.status == Status::WrongMethod && route)
    reply.headers.emplace_back("Allow", route->method == "GET" ? "GET, HEAD" : route->method);
  return reply;
}

} // namespace

Error Service::checkKey(const Request &request) const {
  if (settings.apiKey.empty())
    return Error::success();
  // The time that it takes to compare hashes tells nothing of the key.
  auto hash = [](StringRef text) { return SHA256::hash(arrayRefFromStringRef(text)); };
  StringRef given = request.header("authorization");
  if (given.consume_front_insensitive("Bearer ") && hash(given.trim()) == hash(settings.apiKey))
    return Error::success();
  return refuse({.status = Status::Unauthorized,
                 .message = "the request needs the server's key, as 'Authorization: Bearer KEY'",
                 .code = "invalid_api_key"});
}

Reply Service::answer(Request &request, function_ref<Error()> readBody) {
  auto start = std::chrono::steady_clock::now();
  auto [route, name] = findRoute(request.path);
  if (!route)
    return turnAway(request.path,
                    {Status::NotFound, "there is nothing at " + excerpt(request.path)});
  Context context{request, settings, models, engine, name.str()};
  Expected<Reply> answered = [&]() -> Expected<Reply> {
    if (route->needsKey)
      if (Error error = checkKey(request))
        return error;
    if (route->method != (request.method == "HEAD" ? "GET" : request.method))
      return refuse(Status::WrongMethod, route->pattern + " takes only " + route->method);
    if (Error error = readBody())
      return error;
    if (route->answer)
      return route->answer(context);
    return Reply{.contentType = "text/plain; version=0.0.4; charset=utf-8",
                 .body = metrics.write(models, engine)};
  }();
  Reply reply =
      answered ? std::move(*answered) : writeRefusal(request.path, describe(answered.takeError()));
  auto record = [this, route, start, model = context.model, place = context.place](Status status) {
    std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    metrics.record(route->pattern, model ? StringRef(model->name) : "", status, took.count());
    return status;
  };
  if (reply.stream)
    reply.stream = [record, stream = std::move(reply.stream)](Send send) {
      return record(stream(send));
    };
  else
    record(reply.status);
  return reply;
}

Reply Service::turnAway(StringRef path, const Refusal &refusal) {
  const Route *route = findRoute(path).route;
  metrics.record(route ? route->pattern : "", "", refusal.status, 0);
  return writeRefusal(path, refusal);
}

} // namespace mlc::serve
