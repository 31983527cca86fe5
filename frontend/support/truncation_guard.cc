#include "frontend/support/truncation_guard.h"

#include <csignal>
#include <memory>
#include <mutex>
#include <sys/mman.h>
#include <unistd.h>

namespace mlc {

// The handler can take no lock, so slots are reused and never freed.
struct TruncationGuard::Slot {
  std::atomic<const char *> begin, end; // `end` is null while the slot is free.
  std::atomic<std::atomic<bool> *> wasCut;
  Slot *next = nullptr;
};

namespace {

using Slot = TruncationGuard::Slot;

std::mutex changing;
int guards = 0;
std::atomic<Slot *> slots;
struct sigaction hostAction;

bool replaceWithZeros(char *address) {
  for (Slot *slot = slots; slot; slot = slot->next) {
    const char *end = slot->end;
    // A second look shows that the slot was not reused in between.
    if (address >= end || address < slot->begin || slot->end != end)
      continue;
    *slot->wasCut = true;
    char *page = address - reinterpret_cast<uintptr_t>(address) % getpagesize();
    return mmap(page, end - page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
           MAP_FAILED;
  }
  return false;
}

void onBusError(int number, siginfo_t *info, void *context) {
  if (info->si_code == BUS_ADRERR && replaceWithZeros(static_cast<char *>(info->si_addr)))
    return;
  bool isFault = info->si_code > 0;
  if (hostAction.sa_handler == SIG_IGN && !isFault)
    return;
  if (hostAction.sa_handler == SIG_DFL || hostAction.sa_handler == SIG_IGN) {
    std::signal(number, SIG_DFL);
    std::raise(number);
  } else if (hostAction.sa_flags & SA_SIGINFO) {
    hostAction.sa_sigaction(number, info, context);
  } else {
    hostAction.sa_handler(number);
  }
}

void installHandler() {
  struct sigaction action{};
  sigaction(SIGBUS, nullptr, &action);
  // The host may have put back a handler that it saved during an earlier guard.
  if (action.sa_sigaction == onBusError)
    return;
  hostAction = action;
  action.sa_sigaction = onBusError;
  action.sa_flags = (action.sa_flags & (SA_ONSTACK | SA_NODEFER | SA_RESTART)) | SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);
}

void removeHandler() {
  struct sigaction action{};
  sigaction(SIGBUS, nullptr, &action);
  if (action.sa_sigaction == onBusError)
    sigaction(SIGBUS, &hostAction, nullptr);
}

} // namespace

TruncationGuard::TruncationGuard(llvm::StringRef mapping, std::atomic<bool> &wasCut) {
  // A thread that is refused memory must not be holding the lock.
  auto spare = std::make_unique<Slot>();
  std::scoped_lock lock(changing);
  for (slot = slots; slot && slot->end;)
    slot = slot->next;
  if (!slot) {
    slot = spare.release();
    slot->next = slots;
    slots = slot;
  }
  slot->wasCut = &wasCut;
  slot->begin = mapping.begin();
  slot->end = mapping.end();
  if (guards++ == 0)
    installHandler();
}

TruncationGuard::~TruncationGuard() {
  std::scoped_lock lock(changing);
  slot->end = nullptr;
  if (--guards == 0)
    removeHandler();
}

} // namespace mlc
