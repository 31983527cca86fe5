// Chooses how a kernel of several links walks its result.
#ifndef MLC_COMPILER_KERNELS_FORM_BANDS_H
#define MLC_COMPILER_KERNELS_FORM_BANDS_H

#include "compiler/kernels/band.h"
#include "compiler/kernels/form/cluster.h"

namespace mlc {

// Nothing if every band would read too many weights, or leave too little work to share.
std::optional<Band> chooseBand(const Cluster &cluster, const Machine &machine);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_FORM_BANDS_H
