// A function that runs on a stack of its own, and takes turns with its caller on one thread. A turn
// makes no system call.
#ifndef MLC_RUNTIME_FIBER_H
#define MLC_RUNTIME_FIBER_H

#include <stdbool.h>
#include <stddef.h>

// One side of a switch, while the other runs.
typedef struct {
  void *stackPointer;
  // Only for the sanitizers.
  const void *stack;
  size_t stackBytes;
  void *sanitizerState;
} MlcFiberSide;

// All zeros is a fiber with no stack yet. It must not move once it has one.
typedef struct {
  char *mapping;
  MlcFiberSide own, caller;
  void (*run)(void *);
  void *argument;
} MlcFiber;

// Gives a new or finished fiber a function, which the next turn begins. Its stack is as large as a
// thread's, and is kept for the next function. False if there is no memory for it.
bool mlcFiberStart(MlcFiber *fiber, void (*run)(void *), void *argument);

// Gives it a turn, which lasts until its function yields or returns.
void mlcFiberResume(MlcFiber *fiber);
void mlcFiberYield(MlcFiber *fiber);

// For a new or finished fiber.
void mlcFiberRelease(MlcFiber *fiber);

#endif // MLC_RUNTIME_FIBER_H
