// What planning and code generation need to know of a CPU.
#ifndef MLC_COMPILER_KERNELS_PLAN_MACHINE_H
#define MLC_COMPILER_KERNELS_PLAN_MACHINE_H

#include <cstdint>

namespace mlc {

class Target;

struct Machine {
  static Machine describe(const Target &target);

  // 32-bit lanes in a vector register.
  int lanes = 4;
  int registers = 16;
  bool hasFma = false;
  // Dot products into 32-bit lanes: of four bytes, and of two bf16.
  bool hasByteDot = false;
  bool hasBf16Dot = false;
  // Products of two bytes, summed into 16 bits with saturation.
  bool hasBytePairs = false;
  // A core's own data caches, in bytes.
  int64_t l1 = 32 << 10;
  int64_t l2 = 256 << 10;
};

constexpr int64_t cacheLine = 64;

// What a size that is known only at run time counts as when plans are compared.
constexpr int64_t nominalSize = 128;

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_PLAN_MACHINE_H
