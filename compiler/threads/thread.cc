#include "compiler/threads/thread.h"

#include "runtime/thread.h"

#include <array>
#include <csignal>

namespace mlc {

// glibc reserves 128 MB to align a thread's heap. Without one, each allocation would take a page.
constexpr int64_t threadAddressBytes = int64_t{160} << 20;
// Its stack, and as much again.
constexpr int64_t threadBytes = int64_t{16} << 20;

bool hasRoomForThread() { return mlcHasAddressSpace(threadAddressBytes); }

std::unique_ptr<Thread> Thread::start(std::function<void()> body) {
  std::unique_ptr<Thread> thread(new Thread(std::move(body)));
  auto run = [](void *self) -> void * {
    pthread_setname_np(pthread_self(), "mlc-compiler");
    // The host's handler of crashes needs somewhere to run if the stack overflows.
    std::array<char, 1 << 16> handlerStack{};
    stack_t stack{.ss_sp = handlerStack.data(), .ss_size = handlerStack.size()}, previous{};
    sigaltstack(&stack, &previous);
    static_cast<Thread *>(self)->body();
    sigaltstack(&previous, nullptr);
    return nullptr;
  };
  pthread_t handle{};
  if (!hasRoomForThread() || !mlcHasMemory(threadBytes) ||
      !mlcStartThread(&handle, run, thread.get()))
    return nullptr;
  thread->handle = handle;
  return thread;
}

Thread::~Thread() {
  if (handle)
    pthread_join(*handle, nullptr);
}

} // namespace mlc
