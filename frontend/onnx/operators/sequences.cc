// Sequences and optionals, which are resolved during the import.
#include "frontend/builder/layout.h"
#include "frontend/onnx/operators/table.h"

namespace mlc::importer {
namespace {

constexpr int64_t kMaxLength = 4096;

const Sequence &sequenceOf(const Node &n) { return n.inputs[0].sequence(); }

Results makeSequence(Element type, Tensors items) {
  if (items.size() > kMaxLength)
    refuse("the sequence is past the limit of " + llvm::Twine(kMaxLength) + " tensors");
  if (llvm::any_of(items, [&](const Tensor &item) { return item.type != type; }))
    refuse("the tensors of a sequence must have one type");
  return {Sequence{type, std::move(items)}};
}

// A position from 0 to `last`, which is also the default.
int64_t position(const Node &n, int64_t input, int64_t last) {
  int64_t given = n.has(input) ? n.b.constant(n.b.dimOf(n.b.only(n[input])), "its position") : last;
  int64_t length = sequenceOf(n).items.size();
  if (given < -length || given > last)
    mismatch("position " + llvm::Twine(given) + " is out of range for " + llvm::Twine(length) +
             " tensors");
  return given < 0 ? given + length : given;
}

Results at(const Node &n) {
  const Tensors &items = sequenceOf(n).items;
  bool isUniform =
      llvm::all_of(items, [&](const Tensor &item) { return item.shape == items[0].shape; });
  if (isUniform && !n.b.only(n[1]).constant())
    return gather(n.b, stack(n.b, items, 0), reshape(n.b, n[1], {}), 0);
  return items[position(n, 1, items.size() - 1)];
}

Results insert(const Node &n) {
  const auto &[type, items] = sequenceOf(n);
  return makeSequence(type, items.inserting(position(n, 2, items.size()), n[1]));
}

Results erase(const Node &n) {
  const auto &[type, items] = sequenceOf(n);
  return makeSequence(type, items.without(position(n, 1, items.size() - 1)));
}

Results length(const Node &n) {
  return n.b.fromElements(Element::I64, {}, {sequenceOf(n).items.size()});
}

Results join(const Node &n) {
  const Tensors &items = sequenceOf(n).items;
  if (items.empty())
    mismatch("the sequence is empty");
  return n.flag("new_axis") ? stack(n.b, items, n.axis(items[0].rank() + 1))
                            : concat(n.b, items, n.axis(items[0].rank()));
}

Results splitToSequence(const Node &n) {
  Builder &b = n.b;
  int64_t axis = n.axis(n[0].rank());
  Shape sizes;
  if (n.has(1) && n[1].rank() > 0) {
    sizes = b.dimsOf(n[1]);
  } else {
    Dim total = n[0].shape[axis];
    Dim each = n.has(1) ? b.dimOf(b.only(n[1])) : 1;
    b.check(less(0, each), "its split is not positive: {}", {each});
    int64_t count =
        std::min(b.constant(ceilDiv(total, each), "its number of parts"), kMaxLength + 1);
    sizes = iota(1, count + 1).map([&](int64_t i) {
      return i < count ? each : total - each * (count - 1);
    });
  }
  Tensors parts = split(b, n[0], axis, sizes);
  if (!n.has(1) && !n.flag("keepdims"))
    parts = parts.map([&](const Tensor &part) { return squeeze(b, part, {axis}); });
  return makeSequence(n[0].type, parts);
}

Results mapSequence(const Node &n) {
  List<Tensors> outputs(n.outputCount());
  for (int64_t i = 0; i < sequenceOf(n).items.size(); ++i) {
    Operands results = n.call("body", n.inputs.map([&](const Operand &input) {
      return input.isTensor() ? input : Operand(input.sequence().items[i]);
    }));
    for (int64_t k = 0; k < outputs.size(); ++k)
      outputs[k].push_back(results[k].tensor());
  }
  return outputs.map([&](const Tensors &items) {
    return makeSequence(items.empty() ? sequenceOf(n).type : items[0].type, items)[0];
  });
}

Results wrap(const Node &n) { return {n.has(0) ? n.inputs[0] : Operand()}; }

Results unwrap(const Node &n) {
  if (!n.has(0))
    mismatch("the optional is empty");
  return n.inputs;
}

} // namespace

Family sequenceOperators() {
  return {
      "Sequences and optionals",
      {
          {"ConcatFromSequence", join},
          {"Optional", wrap},
          {"OptionalGetElement", unwrap},
          {"OptionalHasElement",
           [](const Node &n) -> Results {
             return n.b.fromElements(Element::Bool, {}, {n.has(0)});
           }},
          {"SequenceAt", at, "Binds `position` if the tensors differ in shape."},
          {"SequenceConstruct", [](const Node &n) { return makeSequence(n[0].type, n.tensors()); }},
          {"SequenceEmpty",
           [](const Node &n) { return makeSequence(n.element("dtype", Element::F32), {}); }},
          {"SequenceErase", erase, "Binds `position`."},
          {"SequenceInsert", insert, "Binds `position`."},
          {"SequenceLength", length},
          {"SequenceMap", mapSequence},
          {"SplitToSequence", splitToSequence, "Binds what decides the number of parts."},
      }};
}

} // namespace mlc::importer
