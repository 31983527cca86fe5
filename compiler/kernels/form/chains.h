// Decides which links share a kernel.
#ifndef MLC_COMPILER_KERNELS_FORM_CHAINS_H
#define MLC_COMPILER_KERNELS_FORM_CHAINS_H

#include "compiler/kernels/link.h"
#include "compiler/support/explainer.h"

namespace mlc {

// Producers first. Only the last link's results are used outside.
using Chain = llvm::SmallVector<Link>;

// A link joins its users' kernel if they can be walked together in bands that fit the cache and
// leave work for every thread. Attaches a Band to each chain that is walked so.
llvm::SmallVector<Chain> formChains(llvm::ArrayRef<Link> links, const Machine &machine,
                                    const Explainer &explainer);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_FORM_CHAINS_H
