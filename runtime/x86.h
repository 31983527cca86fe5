// All that the runtime knows of x86-64. architecture.h includes and describes it.
#ifndef MLC_RUNTIME_X86_H
#define MLC_RUNTIME_X86_H

#include <xmmintrin.h>

// NOLINTBEGIN(modernize-*, performance-enum-size, portability-simd-intrinsics): this is C.

#define MLC_ARCHITECTURE "x86-64"
enum { MLC_ELF_MACHINE = EM_X86_64 };

static inline void mlcFindFeatures(MlcFeature *features) {
  __builtin_cpu_init();
#define MLC_FIND(llvmName, builtinName)                                                            \
  *features++ = (MlcFeature){llvmName, __builtin_cpu_supports(builtinName)};
  MLC_X86_FEATURES(MLC_FIND)
#undef MLC_FIND
  features->name = 0;
}

static inline void mlcSpin(void) { _mm_pause(); }

typedef unsigned MlcFloatMode;

static inline MlcFloatMode mlcEnterIeeeMode(void) {
  enum { IEEE_MODE = 0x1f80, STATUS_FLAGS = 0x3f };
  MlcFloatMode before = _mm_getcsr();
  if ((before & ~STATUS_FLAGS) != IEEE_MODE)
    _mm_setcsr(IEEE_MODE);
  return before;
}

static inline void mlcRestoreFloatMode(MlcFloatMode mode) {
  if (_mm_getcsr() != mode)
    _mm_setcsr(mode);
}

__attribute__((naked, unused)) static void mlcSwitchStack(void **from, void *to) {
  __asm__("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
          "mov %rsp, (%rdi); mov %rsi, %rsp\n"
          "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
          "mov %rbx, %rdi; ret");
}

static inline void *mlcPrepareStack(void *top, void (*start)(void *), void *argument) {
  struct Frame {
    void *r15, *r14, *r13, *r12, *rbx, *rbp;
    void (*next)(void *);
    void *caller; // Null ends a backtrace.
  } *frame = (struct Frame *)top - 1;
  frame->rbx = argument;
  frame->next = start;
  frame->rbp = frame->caller = 0;
  return frame;
}

// NOLINTEND(modernize-*, performance-enum-size, portability-simd-intrinsics)

#endif // MLC_RUNTIME_X86_H
