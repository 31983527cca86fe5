// What mlcNeededInput reports.
#ifndef MLC_LIBRARY_NEEDED_INPUTS_H
#define MLC_LIBRARY_NEEDED_INPUTS_H

#include "compiler/options.h"
#include "frontend/frontend.h"

namespace mlc {

// Both are for the calling thread.
void recordNeededInputs(const InputsNeededError &error, llvm::ArrayRef<StatePair> states);
void forgetNeededInputs();

} // namespace mlc

#endif // MLC_LIBRARY_NEEDED_INPUTS_H
