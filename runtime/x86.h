// All that the runtime knows of x86-64.
#ifndef MLC_RUNTIME_X86_H
#define MLC_RUNTIME_X86_H

#include <xmmintrin.h>

// The instruction sets beyond the baseline that LLVM can select for generated code. The compiler
// records those of its target in a model, and the runtime checks them. A name is never removed.
// X(LLVM's name, the name for __builtin_cpu_supports)
// clang-format off
#define MLC_CPU_FEATURES(X) \
  X("sse3", "sse3") X("ssse3", "ssse3") X("sse4.1", "sse4.1") X("sse4.2", "sse4.2") \
  X("sse4a", "sse4a") X("cx16", "cx16") X("sahf", "sahf") X("popcnt", "popcnt") \
  X("lzcnt", "lzcnt") X("movbe", "movbe") X("prfchw", "prfchw") X("bmi", "bmi") X("bmi2", "bmi2") \
  X("tbm", "tbm") X("f16c", "f16c") X("fma", "fma") X("fma4", "fma4") X("xop", "xop") \
  X("gfni", "gfni") X("avx", "avx") X("avx2", "avx2") X("avxvnni", "avxvnni") \
  X("avxvnniint8", "avxvnniint8") X("avxvnniint16", "avxvnniint16") X("avxifma", "avxifma") \
  X("avxneconvert", "avxneconvert") X("avx512f", "avx512f") X("avx512cd", "avx512cd") \
  X("avx512vl", "avx512vl") X("avx512bw", "avx512bw") X("avx512dq", "avx512dq") \
  X("avx512vnni", "avx512vnni") X("avx512bf16", "avx512bf16") X("avx512fp16", "avx512fp16") \
  X("avx512ifma", "avx512ifma") X("avx512vbmi", "avx512vbmi") X("avx512vbmi2", "avx512vbmi2") \
  X("avx512bitalg", "avx512bitalg") X("avx512vpopcntdq", "avx512vpopcntdq") \
  X("avx10.1", "avx10.1") X("avx10.2", "avx10.2") \
  X("egpr", "apxf") X("push2pop2", "apxf") X("ppx", "apxf") X("ndd", "apxf") X("ccmp", "apxf") \
  X("nf", "apxf") X("cf", "apxf") X("zu", "apxf")
// clang-format on

// NOLINTBEGIN(modernize-*, performance-enum-size, portability-simd-intrinsics): this is C.

// Comes before MLC_CPU_HAS, which takes the second name of a feature.
static inline void mlcDetectCpu(void) { __builtin_cpu_init(); }
#define MLC_CPU_HAS(name) __builtin_cpu_supports(name)

// One turn of a loop that waits for another thread.
static inline void mlcSpin(void) { _mm_pause(); }

// A thread's rounding, flushing, traps and raised flags.
typedef unsigned MlcFloatMode;

// Rounds to nearest, keeps subnormals and traps nothing. Returns the mode that there was.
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

// Leaves the current stack, with its pointer in `*from`, for one that was left in the same way or
// that mlcPrepareStack made. The floating-point mode and the signal mask stay as they are.
__attribute__((naked, unused)) static void mlcSwitchStack(void **from, void *to) {
  __asm__("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
          "mov %rsp, (%rdi); mov %rsi, %rsp\n"
          "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
          "mov %rbx, %rdi; ret");
}

// A pointer into the stack that ends at `top`, which is aligned to 16 bytes. Switching to it calls
// `start`, which must not return.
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
