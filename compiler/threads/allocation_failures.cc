#include "compiler/threads/allocation_failures.h"

#include "runtime/fork.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/ErrorHandling.h"

#include <atomic>
#include <mutex>
#include <new>

namespace mlc {
namespace {

std::mutex installing;
int users = 0;
std::atomic<void (*)()> ownHandler;
std::atomic<std::new_handler> hostHandler;

void onFailedNew() {
  ownHandler.load()();
  std::new_handler next = hostHandler;
  if (!next)
    throw std::bad_alloc();
  next();
}

// LLVM cannot try again. It is linked in privately, so this handler is no concern of the host's.
void onFailedMalloc(void *, const char *, bool) {
  if (std::new_handler handler = std::get_new_handler())
    handler();
  ownHandler.load()();
  throw std::bad_alloc();
}

} // namespace

AllocationFailures::AllocationFailures(void (*handler)()) {
  mlcDelayForks();
  llvm::scope_exit allow(mlcAllowForks);
  std::scoped_lock lock(installing);
  if (users++ > 0)
    return;
  if (!ownHandler.exchange(handler)) {
    llvm::remove_bad_alloc_error_handler();
    llvm::install_bad_alloc_error_handler(onFailedMalloc);
  }
  if (std::new_handler previous = std::set_new_handler(onFailedNew); previous != onFailedNew)
    hostHandler = previous;
}

AllocationFailures::~AllocationFailures() {
  mlcDelayForks();
  llvm::scope_exit allow(mlcAllowForks);
  std::scoped_lock lock(installing);
  if (--users == 0 && std::get_new_handler() == onFailedNew)
    std::set_new_handler(hostHandler);
}

} // namespace mlc
