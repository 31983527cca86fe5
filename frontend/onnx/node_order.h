// The order in which a graph's nodes are imported.
#ifndef MLC_FRONTEND_ONNX_NODE_ORDER_H
#define MLC_FRONTEND_ONNX_NODE_ORDER_H

#include "frontend/builder/list.h"

namespace onnx {
class NodeProto;
} // namespace onnx

namespace mlc::importer {

using Nodes = List<const onnx::NodeProto *>;

// Such as "Conv 'stem'". A node without a name goes by its first output.
std::string describe(const onnx::NodeProto &node);

// ONNX asks for this order, but tools that edit graphs do not always keep it. Refuses a cycle.
Nodes inDependencyOrder(const Nodes &nodes);

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_NODE_ORDER_H
