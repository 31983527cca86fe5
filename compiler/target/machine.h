// All that planning and code generation know of a CPU. Each architecture's file fills it in.
#ifndef MLC_COMPILER_TARGET_MACHINE_H
#define MLC_COMPILER_TARGET_MACHINE_H

#include <cstdint>
#include <vector>

namespace mlc {

struct DotInstruction;

struct Machine {
  // Two cores share any kernel well. More need plans that keep them all busy.
  bool isWide() const { return cores > 2; }

  // 32-bit lanes in a vector register, and how many such registers there are.
  int lanes = 4;
  int registers = 16;
  // The general registers that a tile can spare, since each of its rows may need an address.
  int addressRegisters = 8;
  bool hasFma = false;
  // Whether one instruction turns a vector of f16 into f32.
  bool widensF16 = false;
  // Whether a multiplication can repeat one lane of a register, so that a row's terms are loaded a
  // vector at a time.
  bool multipliesByLane = false;

  // What a core starts in each cycle, and the cycles until a multiply-add's result can be used.
  int multipliesPerCycle = 2;
  int loadsPerCycle = 2;
  int multiplyLatency = 4;
  // Whether it starts as many additions beside those, and loads enough for a crossed product.
  bool hasFreeAdders = false;

  // A core's own data caches, in bytes.
  int64_t l1 = 32 << 10;
  int64_t l2 = 256 << 10;
  // What one core gets of the memory's bandwidth while the others stream too.
  double memoryBytesPerCycle = 3;
  // What it gets of data that other cores have written, or read too.
  double sharedBytesPerCycle = 16;

  // The cores that will share a kernel: a power of two, and at least 2.
  int cores = 2;

  // The fastest first.
  std::vector<const DotInstruction *> dots;
  // Code is generated for another CPU, so each dot instruction is written out in plain arithmetic.
  bool emulatesDots = false;
};

constexpr int64_t cacheLine = 64, floatBytes = sizeof(float);
// What a size that is known only at run time counts as when plans are compared.
constexpr int64_t nominalSize = 128;

} // namespace mlc

#endif // MLC_COMPILER_TARGET_MACHINE_H
