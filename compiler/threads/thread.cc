#include "compiler/threads/thread.h"

#include "runtime/thread.h"

#include <array>
#include <csignal>

namespace mlc {

// glibc reserves 128 MB to align a thread's heap. Without one, each allocation would take a page.
bool hasRoomForThread() { return mlcHasAddressSpace(int64_t{160} << 20); }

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
  if (!hasRoomForThread() || !mlcHasMemory(int64_t{16} << 20) ||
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
