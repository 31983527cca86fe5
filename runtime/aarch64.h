// All that the runtime knows of AArch64. architecture.h includes and describes it.
#ifndef MLC_RUNTIME_AARCH64_H
#define MLC_RUNTIME_AARCH64_H

#include <sys/auxv.h>

#define MLC_ARCHITECTURE "AArch64"
enum { MLC_ELF_MACHINE = EM_AARCH64 };

static inline void mlcFindFeatures(MlcFeature *features) {
  unsigned long first = getauxval(AT_HWCAP), second = getauxval(AT_HWCAP2);
#define MLC_FIND(name, isReported) *features++ = (MlcFeature){name, (isReported) != 0};
  MLC_AARCH64_FEATURES(MLC_FIND)
#undef MLC_FIND
  features->name = 0;
}

// `yield` does nothing on a core with one hardware thread, whereas this takes a few dozen cycles.
static inline void mlcSpin(void) { __asm__ volatile("isb"); }

typedef struct {
  uint64_t control, status;
} MlcFloatMode;

static inline MlcFloatMode mlcGetFloatMode(void) {
  return (MlcFloatMode){__builtin_arm_rsr64("fpcr"), __builtin_arm_rsr64("fpsr")};
}

static inline MlcFloatMode mlcEnterIeeeMode(void) {
  MlcFloatMode before = mlcGetFloatMode();
  if (before.control)
    __builtin_arm_wsr64("fpcr", 0);
  return before;
}

static inline void mlcRestoreFloatMode(MlcFloatMode mode) {
  MlcFloatMode now = mlcGetFloatMode();
  if (now.control != mode.control)
    __builtin_arm_wsr64("fpcr", mode.control);
  if (now.status != mode.status)
    __builtin_arm_wsr64("fpsr", mode.status);
}

// It returns through x17 with a null x30, so that a new stack's backtrace ends at its start.
__attribute__((naked, unused)) static void mlcSwitchStack(void **from, void *to) {
  __asm__("stp x29, x30, [sp, -160]!\n"
          "stp x19, x20, [sp, 16]\n stp x21, x22, [sp, 32]\n stp x23, x24, [sp, 48]\n"
          "stp x25, x26, [sp, 64]\n stp x27, x28, [sp, 80]\n"
          "stp d8, d9, [sp, 96]\n stp d10, d11, [sp, 112]\n"
          "stp d12, d13, [sp, 128]\n stp d14, d15, [sp, 144]\n"
          "mov x17, sp\n str x17, [x0]\n mov sp, x1\n"
          "ldp x19, x20, [sp, 16]\n ldp x21, x22, [sp, 32]\n ldp x23, x24, [sp, 48]\n"
          "ldp x25, x26, [sp, 64]\n ldp x27, x28, [sp, 80]\n"
          "ldp d8, d9, [sp, 96]\n ldp d10, d11, [sp, 112]\n"
          "ldp d12, d13, [sp, 128]\n ldp d14, d15, [sp, 144]\n"
          "ldp x29, x17, [sp], 160\n"
          "mov x0, x19\n mov x30, xzr\n ret x17");
}

static inline void *mlcPrepareStack(void *top, void (*start)(void *), void *argument) {
  struct Frame {
    void *x29;
    void (*next)(void *);
    void *x19, *others[17];
  } *frame = (struct Frame *)top - 1;
  *frame = (struct Frame){.next = start, .x19 = argument};
  return frame;
}

#endif // MLC_RUNTIME_AARCH64_H
