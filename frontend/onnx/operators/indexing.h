// What gathers and scatters share. Input 0 is the data, and input 1 the indices.
#ifndef MLC_FRONTEND_ONNX_OPERATORS_INDEXING_H
#define MLC_FRONTEND_ONNX_OPERATORS_INDEXING_H

#include "frontend/onnx/node.h"

namespace mlc::importer {

// GatherElements and ScatterElements take all but one coordinate from the index's own position.
// Checks that those exist, and returns the other axis.
int64_t elementsAxis(const Node &node);

// How many coordinates each index of GatherND or ScatterND has, of at most `available`.
int64_t tupleLength(const Node &node, int64_t available);

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_OPERATORS_INDEXING_H
