#include "tasks/hub/http.h"

#include "io/error.h"
#include "llvm/ADT/StringExtras.h"

#include <curl/curl.h>
#include <dlfcn.h>

using namespace llvm;

namespace mlc::tasks {
namespace {

constexpr int maxRedirects = 10;
constexpr long connectSeconds = 10, stallSeconds = 60;

// The system's own is opened when first needed. It knows that system's certificates and gets its
// security updates, and a program that downloads nothing does not wait for it to load.
struct Curl {
  void *library = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
#define MLC_CURL(member, name)                                                                     \
  decltype(&(name)) member =                                                                       \
      reinterpret_cast<decltype(&(name))>(library ? dlsym(library, #name) : nullptr)
  MLC_CURL(create, curl_easy_init);
  MLC_CURL(destroy, curl_easy_cleanup);
  MLC_CURL(set, curl_easy_setopt);
  MLC_CURL(get, curl_easy_getinfo);
  MLC_CURL(perform, curl_easy_perform);
  MLC_CURL(explain, curl_easy_strerror);
#undef MLC_CURL
};

// "https://host:port" of a URL.
StringRef originOf(StringRef url) { return url.take_front(url.find('/', url.find("//") + 2)); }

struct Transfer {
  // No exception may pass through libcurl.
  template <void (Transfer::*Take)(StringRef)>
  static size_t receive(char *data, size_t /*one*/, size_t size, void *user) {
    auto &transfer = *static_cast<Transfer *>(user);
    try {
      (transfer.*Take)({data, size});
    } catch (const std::bad_alloc &) {
      return 0;
    }
    return transfer.refusal ? 0 : size;
  }

  void takeHeader(StringRef line) {
    if (line.starts_with("HTTP/")) {
      response = {};
      line.split(' ').second.take_front(3).getAsInteger(10, response.status);
    } else if (auto [name, value] = line.split(':'); !value.empty()) {
      response.headers[name.lower()] = value.trim();
    }
  }

  void takeBody(StringRef bytes) {
    if (sink && response.isSuccess())
      if (Error error = sink(response, bytes))
        refusal = std::move(error);
  }

  HttpSink sink;
  HttpResponse response;
  std::optional<Error> refusal;
  // Where a redirect leads.
  std::string next;
};

Error perform(const HttpRequest &request, const std::string &url, Transfer &transfer) {
  static const Curl curl;
  if (!curl.library)
    return make_error<NetworkError>("downloading needs libcurl.so.4; install the curl package");
  if (!StringRef(url).starts_with_insensitive("https://") &&
      !StringRef(url).starts_with_insensitive("http://"))
    return io::failure("'{0}' is not an HTTP address", url);
  std::unique_ptr<CURL, decltype(curl.destroy)> handle(curl.create(), curl.destroy);
  if (!handle)
    throw std::bad_alloc();
  auto set = [&](CURLoption option, auto value) { curl.set(handle.get(), option, value); };
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_USERAGENT, "mlc");
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_NOBODY, static_cast<long>(request.headerWanted.has_value()));
  set(CURLOPT_CONNECTTIMEOUT, connectSeconds);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, stallSeconds);
  set(CURLOPT_HEADERFUNCTION, &Transfer::receive<&Transfer::takeHeader>);
  set(CURLOPT_HEADERDATA, &transfer);
  set(CURLOPT_WRITEFUNCTION, &Transfer::receive<&Transfer::takeBody>);
  set(CURLOPT_WRITEDATA, &transfer);
  if (const char *certificates = std::getenv("SSL_CERT_FILE"); certificates && *certificates)
    set(CURLOPT_CAINFO, certificates);
  if (request.from > 0)
    set(CURLOPT_RANGE, (std::to_string(request.from) + "-").c_str());
  if (!request.token.empty() && originOf(url).equals_insensitive(originOf(request.url))) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, request.token.c_str());
  }
  CURLcode code = curl.perform(handle.get());
  if (transfer.refusal)
    return std::move(*transfer.refusal);
  if (code != CURLE_OK)
    return make_error<NetworkError>(originOf(url) + ": " + curl.explain(code));
  const char *next = nullptr;
  curl.get(handle.get(), CURLINFO_REDIRECT_URL, &next);
  transfer.next = StringRef(next);
  return Error::success();
}

} // namespace

char NetworkError::ID;

Expected<HttpResponse> send(const HttpRequest &request, HttpSink sink) {
  std::string url = request.url;
  for (int redirects = 0; redirects <= maxRedirects; ++redirects) {
    Transfer transfer{sink};
    if (Error error = perform(request, url, transfer))
      return error;
    if (transfer.next.empty() ||
        (request.headerWanted && transfer.response.headers.contains(*request.headerWanted)))
      return std::move(transfer.response);
    url = transfer.next;
  }
  return io::failure("{0} redirects more than {1} times", request.url, maxRedirects);
}

std::string escapePath(StringRef path) {
  std::string escaped;
  for (char byte : path)
    escaped += isAlnum(byte) || StringRef("/-._~").contains(byte)
                   ? std::string(1, byte)
                   : "%" + toHex(StringRef(&byte, 1));
  return escaped;
}

} // namespace mlc::tasks
