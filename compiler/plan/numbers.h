// Which numbers a product with a weight is multiplied in, and by which instruction.
#ifndef MLC_COMPILER_PLAN_NUMBERS_H
#define MLC_COMPILER_PLAN_NUMBERS_H

#include "compiler/options.h"
#include "compiler/plan/plan.h"
#include "compiler/target/dot.h"

namespace mlc {

struct NumberChoice {
  // How many times as fast as in f32 the product then runs, if arithmetic bounds it.
  double speedup() const { return dot ? dot->speedup() : 1; }

  Numbers numbers = Numbers::AsWritten;
  const DotInstruction *dot = nullptr;
};

NumberChoice chooseNumbers(const MatrixProduct &layer, const Rows &rows, const Machine &machine,
                           Precision precision);

bool isWorthNarrowing(const MatrixProduct &layer);

// Whether it is as wide as a vocabulary. The largest of so many scores turns on small differences,
// which coarse numbers lose.
bool hasManyScores(const MatrixProduct &layer);

// Whether the instruction computes exactly what the product says, with the factors that it has now.
bool computes(const DotInstruction &dot, const MatrixProduct &layer);

} // namespace mlc

#endif // MLC_COMPILER_PLAN_NUMBERS_H
