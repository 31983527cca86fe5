// Integers that share a byte.
#ifndef MLC_FRONTEND_BUILDER_PACKED_H
#define MLC_FRONTEND_BUILDER_PACKED_H

#include "frontend/builder/builder.h"

namespace mlc::importer {

// Makes each byte of the last axis 8 / `bits` integers of `type`, the first from its lowest bits.
// Only I4 is signed.
Tensor unpack(Builder &b, const Tensor &bytes, int64_t bits, Element type = Element::U8);

} // namespace mlc::importer

#endif // MLC_FRONTEND_BUILDER_PACKED_H
