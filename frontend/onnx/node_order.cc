#include "frontend/onnx/node_order.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

#include <onnx/onnx_pb.h>

namespace mlc::importer {
namespace {

using llvm::StringRef;
using onnx::NodeProto;

// The names that a node reads, in its subgraphs too.
void collectReads(const NodeProto &node, List<StringRef> &reads) {
  reads.insert(reads.end(), node.input().begin(), node.input().end());
  for (const onnx::AttributeProto &attribute : node.attribute()) {
    List<StringRef> inner;
    llvm::StringSet<> own;
    for (const onnx::ValueInfoProto &input : attribute.g().input())
      own.insert(input.name());
    for (const onnx::TensorProto &weight : attribute.g().initializer())
      own.insert(weight.name());
    for (const NodeProto &nested : attribute.g().node()) {
      collectReads(nested, inner);
      own.insert(nested.output().begin(), nested.output().end());
    }
    for (const onnx::ValueInfoProto &output : attribute.g().output())
      inner.push_back(output.name());
    llvm::copy_if(inner, std::back_inserter(reads),
                  [&](StringRef name) { return !own.contains(name); });
  }
}

} // namespace

std::string describe(const NodeProto &node) {
  bool isNamed = !node.name().empty() || node.output().empty();
  return printable(node.op_type()) + " " + quote(isNamed ? node.name() : node.output(0));
}

Nodes inDependencyOrder(const Nodes &nodes) {
  llvm::StringMap<int64_t> producers;
  for (int64_t i = 0; i < nodes.size(); ++i)
    for (const std::string &output : nodes[i]->output())
      if (!output.empty())
        producers.try_emplace(output, i);
  enum class Mark : uint8_t { New, Open, Done };
  List<Mark> marks(nodes.size(), Mark::New);
  Integers pending = iota(0, nodes.size());
  std::ranges::reverse(pending);
  Nodes ordered;
  while (!pending.empty()) {
    int64_t current = pending.back();
    if (marks[current] != Mark::New) {
      if (std::exchange(marks[current], Mark::Done) == Mark::Open)
        ordered.push_back(nodes[current]);
      pending.pop_back();
      continue;
    }
    marks[current] = Mark::Open;
    List<StringRef> reads;
    collectReads(*nodes[current], reads);
    for (StringRef name : reads) {
      auto producer = producers.find(name);
      if (producer == producers.end())
        continue;
      if (marks[producer->second] == Mark::Open)
        refuse("the graph has a cycle through " + describe(*nodes[current]));
      pending.push_back(producer->second);
    }
  }
  return ordered;
}

} // namespace mlc::importer
