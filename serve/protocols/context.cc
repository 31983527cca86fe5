#include "serve/protocols/context.h"

#include "llvm/Support/FormatVariadic.h"

#include <random>

using namespace llvm;

namespace mlc::serve {

Expected<ServedModel &> Context::findModel(StringRef name) {
  auto found = find_if(models, [&](const auto &served) { return served->name == name; });
  if (found == models.end())
    return refuse({Status::NotFound, formatv("no model is served as '{0}'", excerpt(name)), "model",
                   "model_not_found"});
  model = found->get();
  return **found;
}

Expected<ServedModel &> Context::queueFor(StringRef name, StringRef job,
                                          function_ref<bool(const ServedModel &)> can) {
  Expected<ServedModel &> found = findModel(name);
  if (!found)
    return found;
  if (!can(*found))
    return refuse({.message = formatv("the model '{0}' cannot {1}", name, job), .field = "model"});
  int64_t unfinished = ++found->unfinishedRequests;
  place.reset(&*found, [](ServedModel *served) { --served->unfinishedRequests; });
  if (unfinished <= settings.maxQueue)
    return found;
  place.reset();
  return refuse(Status::TooMany, formatv("the model has {0} unfinished requests; try again later",
                                         settings.maxQueue));
}

StringRef Context::findOnlyName(function_ref<bool(const ServedModel &)> can) const {
  auto able = to_vector(
      make_filter_range(map_range(models, [](const auto &served) { return served.get(); }),
                        [&](const ServedModel *served) { return can(*served); }));
  return able.size() == 1 ? StringRef(able.front()->name) : StringRef();
}

Error Context::checkTextSize(size_t bytes) const {
  int64_t limit = settings.maxContext * maxBytesPerToken;
  if (std::cmp_less_equal(bytes, limit))
    return Error::success();
  return refuse(Status::TooLarge,
                formatv("it has {0} bytes, but the server takes at most {1}", bytes, limit));
}

std::string createId(StringRef prefix) {
  static std::mutex mutex;
  static std::mt19937_64 random = [] {
    std::random_device device;
    std::seed_seq seeds{device(), device(), device(), device()};
    return std::mt19937_64(seeds);
  }();
  std::scoped_lock lock(mutex);
  return formatv("{0}{1:x-16}{2:x-16}", prefix, random(), random());
}

} // namespace mlc::serve
