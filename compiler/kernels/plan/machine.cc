#include "compiler/kernels/plan/machine.h"

#include "compiler/target/target.h"

namespace mlc {

Machine Machine::describe(const Target &target) {
  Machine machine;
  machine.hasFma = target.hasFeature("fma");
  machine.hasBytePairs = target.hasFeature("avx2");
  if (target.hasFeature("avx512bw") && target.hasFeature("avx512vl")) {
    machine.lanes = 16;
    machine.registers = 32;
    machine.hasByteDot = target.hasFeature("avx512vnni");
    machine.hasBf16Dot = target.hasFeature("avx512bf16");
    machine.l2 = 1 << 20;
  } else if (target.hasFeature("avx2")) {
    machine.lanes = 8;
    machine.hasByteDot = target.hasFeature("avxvnni");
    machine.l2 = 512 << 10;
  }
  return machine;
}

} // namespace mlc
