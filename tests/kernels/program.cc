#include "tests/kernels/program.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <array>
#include <bit>

using llvm::formatv;

namespace mlc::test {

static std::string commaSeparated(const std::string &letters) {
  std::string text;
  for (char letter : letters)
    text += (text.empty() ? "" : ", ") + std::string(1, letter);
  return text;
}

Program::Program(std::map<char, int64_t> sizes, std::string open)
    : sizes(std::move(sizes)), open(std::move(open)) {
  // Each open size comes from an input of its own.
  body = "%zero = arith.constant 0 : index\n";
  for (char letter : this->open) {
    Tensor ruler = input({letter});
    body += formatv("%size_{0} = tensor.dim {1}, %zero : {2}\n", letter, ruler.name, typeOf(ruler));
  }
}

std::string Program::typeOf(const Tensor &tensor) const {
  std::string type = "tensor<";
  for (char letter : tensor.axes)
    type +=
        (llvm::is_contained(open + tensor.open, letter) ? "?" : std::to_string(sizes.at(letter))) +
        "x";
  return type + tensor.element + ">";
}

Program::Tensor Program::fresh(const std::string &axes, const std::string &element) {
  return {"%v" + std::to_string(values++), axes, element};
}

std::string Program::empty(const Tensor &like) {
  std::vector<std::string> dynamic;
  for (char letter : like.axes)
    if (llvm::is_contained(open, letter))
      dynamic.push_back(formatv("%size_{0}", letter));
  body += formatv("{0}_empty = tensor.empty({1}) : {2}\n", like.name, llvm::join(dynamic, ", "),
                  typeOf(like));
  return like.name + "_empty";
}

Program::Tensor Program::input(const std::string &axes, const std::string &element,
                               const std::string &ownOpen) {
  Tensor tensor = fresh(axes, element);
  tensor.open = ownOpen;
  arguments += (arguments.empty() ? "" : ", ") + tensor.name + ": " + typeOf(tensor);
  inputs.push_back({{}, element});
  for (char letter : axes)
    inputs.back().first.push_back(sizes.at(letter));
  return tensor;
}

Program::Tensor Program::weight(const std::string &axes, const std::string &element) {
  int64_t count = 1;
  for (char letter : axes)
    count *= sizes.at(letter);
  size_t width = element == "f32" ? 4 : element == "bf16" ? 2 : 1;
  std::string bytes;
  for (int64_t i = 0; i < count; ++i) {
    auto number =
        std::bit_cast<std::array<char, 4>>(std::uniform_real_distribution(-.5F, .5F)(random));
    // A bf16 is the upper half of an f32, and the lowest byte is as good as random.
    bytes.append(number.data() + (width == 2 ? 2 : 0), width);
  }
  Tensor tensor = fresh(axes, element);
  body += formatv("{0} = arith.constant dense<\"0x{1}\"> : {2}\n", tensor.name, llvm::toHex(bytes),
                  typeOf(tensor));
  return tensor;
}

Program::Tensor Program::map(const std::string &axes, const std::vector<Operand> &operands,
                             const std::string &code, const std::string &element) {
  return reduce(axes, "", operands, code, "", element);
}

Program::Tensor Program::reduce(const std::string &axes, const std::string &reduced,
                                const std::vector<Operand> &operands, const std::string &code,
                                const std::string &initial, const std::string &element) {
  Tensor result = fresh(axes, element);
  std::string out = empty(result), type = typeOf(result), maps, parameters;
  if (!reduced.empty()) {
    body += formatv("{0}_first = arith.constant {1} : {2}\n"
                    "{0}_filled = linalg.fill ins({0}_first : {2}) outs({3} : {4}) -> {4}\n",
                    result.name, initial, element, out, type);
    out = result.name + "_filled";
  }
  auto mapTo = [&](const std::string &indices) {
    return formatv("affine_map<({0}) -> ({1})>", commaSeparated(axes + reduced), indices).str();
  };
  std::vector<std::string> names, types, iterators(axes.size(), "\"parallel\"");
  iterators.resize(axes.size() + reduced.size(), "\"reduction\"");
  for (const auto &[tensor, indices] : operands) {
    maps += mapTo(indices.empty() ? commaSeparated(tensor.axes) : indices) + ", ";
    parameters += formatv("%{0}: {1}, ", static_cast<char>('a' + names.size()), tensor.element);
    names.push_back(tensor.name);
    types.push_back(typeOf(tensor));
  }
  body += formatv("{0} = linalg.generic {{indexing_maps = [{1}], iterator_types = [{2}]}"
                  " ins({3} : {4}) outs({5} : {6}) {{\n^bb0({7}%s: {8}):\n{9}\n"
                  "linalg.yield %r : {8}\n} -> {6}\n",
                  result.name, maps + mapTo(commaSeparated(axes)), llvm::join(iterators, ", "),
                  llvm::join(names, ", "), llvm::join(types, ", "), out, type, parameters, element,
                  code);
  return result;
}

Program::Tensor Program::contract(const std::string &axes, const std::string &reduced,
                                  const Operand &left, const Operand &right) {
  return reduce(axes, reduced, {left, right},
                "%p = arith.mulf %a, %b : f32\n%r = arith.addf %s, %p : f32");
}

Program::Tensor Program::pad(const Tensor &source, const std::string &axes, int64_t low,
                             const std::string &value) {
  Tensor result = fresh(axes, source.element);
  std::vector<std::string> lows, highs, indices;
  for (auto [from, to] : llvm::zip_equal(source.axes, axes)) {
    lows.push_back(std::to_string(from == to ? 0 : low));
    highs.push_back(std::to_string(from == to ? 0 : sizes.at(to) - sizes.at(from) - low));
    indices.push_back(formatv("%{0}: index", to));
  }
  body +=
      formatv("{0}_value = arith.constant {1} : f32\n{0} = tensor.pad {2} low[{3}] high[{4}] {{\n"
              "^bb0({5}):\ntensor.yield {0}_value : f32\n} : {6} to {7}\n",
              result.name, value, source.name, llvm::join(lows, ", "), llvm::join(highs, ", "),
              llvm::join(indices, ", "), typeOf(source), typeOf(result));
  return result;
}

Program::Tensor Program::concat(const std::string &axes, int axis,
                                const std::vector<Tensor> &parts) {
  Tensor result = fresh(axes, "f32");
  std::vector<std::string> names, types;
  for (const Tensor &part : parts) {
    names.push_back(part.name);
    types.push_back(typeOf(part));
  }
  body += formatv("{0} = tensor.concat dim({1}) {2} : ({3}) -> {4}\n", result.name, axis,
                  llvm::join(names, ", "), llvm::join(types, ", "), typeOf(result));
  return result;
}

Program::Tensor Program::softmax(const Tensor &x) {
  std::string rows = x.axes.substr(0, x.axes.size() - 1), last = {x.axes.back()};
  Tensor top = reduce(rows, last, {x}, "%r = arith.maximumf %s, %a : f32", "0xFF800000");
  Tensor powers = map(x.axes, {x, top}, "%d = arith.subf %a, %b : f32\n%r = math.exp %d : f32");
  Tensor sum = reduce(rows, last, {powers}, "%r = arith.addf %s, %a : f32");
  return map(x.axes, {powers, sum}, "%r = arith.divf %a, %b : f32");
}

std::string Program::finish(const Tensor &result) const {
  return formatv("func.func @main({0}) -> {1} {{\n{2}return {3} : {1}\n}\n", arguments,
                 typeOf(result), body, result.name);
}

} // namespace mlc::test
