#include "runtime/fiber.h"

#include "runtime/architecture.h"

#include <sys/mman.h>

#if __has_feature(address_sanitizer)
#include <sanitizer/common_interface_defs.h>
#elif __has_feature(thread_sanitizer)
#include <sanitizer/tsan_interface.h>
#endif

// The guard is inaccessible, and lies below the stack.
enum { GUARD_BYTES = 64 << 10, STACK_BYTES = 8 << 20 };

// Precedes a switch.
static void leave(MlcFiberSide *from, const MlcFiberSide *to) {
#if __has_feature(address_sanitizer)
  __sanitizer_start_switch_fiber(&from->sanitizerState, to->stack, to->stackBytes);
#endif
}

// Follows one, on the new stack.
static void arrive(MlcFiberSide *from, const MlcFiberSide *to) {
#if __has_feature(address_sanitizer)
  __sanitizer_finish_switch_fiber(to->sanitizerState, &from->stack, &from->stackBytes);
#endif
}

static void switchSides(MlcFiberSide *from, MlcFiberSide *to) {
  void *target = to->stackPointer;
  leave(from, to);
#if __has_feature(thread_sanitizer)
  from->sanitizerState = __tsan_get_current_fiber();
  __tsan_switch_to_fiber(to->sanitizerState, 0);
#endif
  mlcSwitchStack(&from->stackPointer, target);
  arrive(to, from);
}

void mlcFiberResume(MlcFiber *fiber) { switchSides(&fiber->caller, &fiber->own); }
void mlcFiberYield(MlcFiber *fiber) { switchSides(&fiber->own, &fiber->caller); }

static void serve(void *argument) {
  MlcFiber *fiber = argument;
  arrive(&fiber->caller, &fiber->own);
  for (;;) {
    fiber->run(fiber->argument);
    mlcFiberYield(fiber);
  }
}

static bool createStack(MlcFiber *fiber) {
  char *mapping = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (mapping == MAP_FAILED)
    return false;
  char *stack = mapping + GUARD_BYTES;
  if (mprotect(stack, STACK_BYTES, PROT_READ | PROT_WRITE)) {
    munmap(mapping, GUARD_BYTES + STACK_BYTES);
    return false;
  }
  // Only a few pages of it are ever touched.
  madvise(stack, STACK_BYTES, MADV_NOHUGEPAGE);
  fiber->mapping = mapping;
  fiber->own =
      (MlcFiberSide){mlcPrepareStack(stack + STACK_BYTES, serve, fiber), stack, STACK_BYTES};
#if __has_feature(thread_sanitizer)
  fiber->own.sanitizerState = __tsan_create_fiber(0);
#endif
  return true;
}

bool mlcFiberStart(MlcFiber *fiber, void (*run)(void *), void *argument) {
  fiber->run = run;
  fiber->argument = argument;
  return fiber->mapping || createStack(fiber);
}

void mlcFiberRelease(MlcFiber *fiber) {
  if (!fiber->mapping)
    return;
#if __has_feature(thread_sanitizer)
  __tsan_destroy_fiber(fiber->own.sanitizerState);
#endif
  munmap(fiber->mapping, GUARD_BYTES + STACK_BYTES);
  *fiber = (MlcFiber){0};
}
