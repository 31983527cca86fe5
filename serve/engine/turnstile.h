// Lets requests through one at a time, in the order that they came.
#ifndef MLC_SERVE_ENGINE_TURNSTILE_H
#define MLC_SERVE_ENGINE_TURNSTILE_H

#include "serve/engine/job.h"

#include <list>

namespace mlc::serve {

class Turnstile {
public:
  // Runs `work` in the request's turn, unless its client leaves first.
  llvm::Error pass(const HasLeft &hasLeft, llvm::function_ref<llvm::Error()> work);

private:
  std::mutex mutex;
  // The first is passing.
  std::list<std::condition_variable> line;
};

} // namespace mlc::serve

#endif // MLC_SERVE_ENGINE_TURNSTILE_H
