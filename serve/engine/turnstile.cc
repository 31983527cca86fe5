#include "serve/engine/turnstile.h"

using namespace llvm;

namespace mlc::serve {

Error Turnstile::pass(const HasLeft &hasLeft, function_ref<Error()> work) {
  std::unique_lock lock(mutex);
  auto own = line.emplace(line.end());
  bool isFirst = waitUnlessLeft(*own, lock, hasLeft, [&] { return own == line.begin(); });
  lock.unlock();
  Error error = isFirst ? work() : clientLeft();
  lock.lock();
  line.erase(own);
  if (!line.empty())
    line.front().notify_one();
  return error;
}

} // namespace mlc::serve
