// The calling thread's floating-point mode, read and set without the runtime's help.
#ifndef MLC_TESTS_RUNTIME_FLOAT_MODE_H
#define MLC_TESTS_RUNTIME_FLOAT_MODE_H

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace mlc::test {

// Its rounding, flushing and traps, without the flags that were raised.
inline unsigned getFloatControls() {
#ifdef __x86_64__
  return _mm_getcsr() & ~_MM_EXCEPT_MASK;
#else
  return static_cast<unsigned>(__builtin_arm_rsr64("fpcr"));
#endif
}

// All of those flags. <cfenv> leaves out the one for a subnormal operand.
inline unsigned getFloatFlags() {
#ifdef __x86_64__
  return _mm_getcsr() & _MM_EXCEPT_MASK;
#else
  return static_cast<unsigned>(__builtin_arm_rsr64("fpsr"));
#endif
}

inline void flushSubnormals() {
#ifdef __x86_64__
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
#else
  constexpr unsigned flushToZero = 1 << 24;
  __builtin_arm_wsr64("fpcr", getFloatControls() | flushToZero);
#endif
}

} // namespace mlc::test

#endif // MLC_TESTS_RUNTIME_FLOAT_MODE_H
