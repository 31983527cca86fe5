#include "serve/http/body.h"

#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace mlc::serve {
namespace {

// How many of the largest bodies the server holds at once.
constexpr int64_t bodiesInAll = 4;
// So much of each body is not counted, so that large ones cannot crowd out small ones.
constexpr int64_t freeBytes = 256 << 10;
constexpr size_t maxFormParts = 64;
// httplib keeps, and searches again and again, whatever of a form it can find no part in.
constexpr int64_t maxBytesBetweenContent = 256 << 10;

} // namespace

int64_t Body::countHeld() const { return std::max<int64_t>(bytes - freeBytes, 0); }

Refusal Body::tooLarge() const {
  return {Status::TooLarge, formatv("the body has more than {0} bytes", limit)};
}

bool Body::append(std::string &to, const char *data, size_t size) {
  connection.allowOnly(maxBytesBetweenContent);
  int64_t before = countHeld();
  bytes += static_cast<int64_t>(size);
  int64_t more = countHeld() - before, inAll = heldInAll += more;
  if (bytes > limit)
    refusal = tooLarge();
  else if (more > 0 && inAll > bodiesInAll * limit)
    refusal = {Status::TooMany, "the server holds too many large bodies; try again later"};
  else
    to.append(data, size);
  return !refusal;
}

Error Body::read(const httplib::Request &from, const httplib::ContentReader &reader,
                 const httplib::Response &response, Request &into) {
  if (std::cmp_greater(from.get_header_value_u64("Content-Length"), limit))
    return refuse(tooLarge());
  if (StringRef encoding = into.header("content-encoding");
      !encoding.empty() && !encoding.equals_insensitive("identity"))
    return refuse(Status::WrongEncoding, "the body must not be compressed");
  connection.allowOnly(maxBytesBetweenContent);
  auto beginPart = [&](const httplib::FormData &part) {
    into.form.push_back({part.name});
    return into.form.size() <= maxFormParts;
  };
  auto addToPart = [&](const char *data, size_t size) {
    return !into.form.empty() && append(into.form.back().content, data, size);
  };
  auto addToBody = [&](const char *data, size_t size) { return append(into.body, data, size); };
  if (from.is_multipart_form_data() ? reader(beginPart, addToPart) : reader(addToBody))
    return Error::success();
  if (response.status == to_underlying(Status::TooLarge))
    return refuse(tooLarge());
  return refuse(refusal.value_or(Refusal{.message = "the body is malformed, or ends early"}));
}

} // namespace mlc::serve
