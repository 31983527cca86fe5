#include "library/adopt.h"

#include "compiler/threads/isolation.h"
#include "runtime/fork.h"
#include "runtime/host.h"

#include <atomic>
#include <cstdlib>
#include <numeric>

namespace mlc {
namespace {

// A host may free a model as it exits, after the globals that LLVM made while compiling are gone.
std::atomic<bool> isExiting;

void watchForExit() {
  static std::atomic_flag isWatching;
  if (!isWatching.test_and_set())
    std::atexit([] { isExiting = true; });
}

// An ExecutionEngine compiles a stub as it is destroyed, so freeing code runs LLVM too. If there is
// no memory for that, the code stays. It also takes the dynamic loader's lock, which the caller
// holds in a destructor that dlclose runs, so no other thread could do it.
void release(void *owner) {
  auto *compiled = static_cast<CompiledModel *>(owner);
  compiled->weightMemory.reset();
  if (isExiting || !hasMemoryToSpare())
    return;
  mlcDelayForks();
  delete compiled;
  mlcAllowForks();
}

} // namespace

uint64_t countWeightBytes(const CompiledModel &compiled) {
  return std::reduce(compiled.weightSizes.begin(), compiled.weightSizes.end());
}

MlcStatus adopt(CompiledModel compiled, int32_t threads, MlcModel **model) {
  watchForExit();
  auto *owner = new CompiledModel(std::move(compiled));
  MlcModelParts parts{.module = owner->module,
                      .weights = owner->weights.data(),
                      .weightBytes = static_cast<int64_t>(countWeightBytes(*owner)),
                      .threads = threads,
                      .release = release,
                      .owner = owner};
  return mlcAdoptModel(&parts, model);
}

} // namespace mlc
