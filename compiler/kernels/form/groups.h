// Decides which stages share a kernel.
#ifndef MLC_COMPILER_KERNELS_FORM_GROUPS_H
#define MLC_COMPILER_KERNELS_FORM_GROUPS_H

#include "compiler/kernels/plan/stage.h"

namespace mlc {

// Producers first. Only the last stage's results are used outside.
using Group = llvm::SmallVector<Stage>;

// A stage joins its users' kernel if they can be walked together in bands that fit the cache and
// leave work for every thread. Attaches a Band to each group that is walked so.
llvm::SmallVector<Group> formGroups(llvm::ArrayRef<Stage> stages, const Machine &machine);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_FORM_GROUPS_H
