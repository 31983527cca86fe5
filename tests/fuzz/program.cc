#include "tests/fuzz/program.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/raw_ostream.h"

#include <map>

namespace mlc::fuzz {
namespace {

std::string namesAndTypes(const std::vector<Value> &values) {
  return joinMapped(values, [](const Value &value) { return value.name; }) + " : " +
         joinMapped(values, [](const Value &value) { return value.type(); });
}

std::string withCommas(const std::string &letters) {
  return joinMapped(letters, [](char letter) { return std::string(1, letter); });
}

} // namespace

int64_t countElements(const Shape &shape) {
  int64_t count = 1;
  for (const Dim &dim : shape)
    count *= dim.size;
  return count;
}

std::string Value::type() const {
  std::string text = "tensor<";
  for (const Dim &dim : shape)
    text += (dim.isDynamic() ? "?" : dim.text()) + "x";
  return text + element + (encoding.empty() ? "" : ", " + encoding) + ">";
}

std::string lettersOf(const Value &value) { return std::string("abcdefgh", value.shape.size()); }

std::string joinNumbers(const std::vector<int64_t> &numbers) {
  return joinMapped(numbers, [](int64_t number) { return std::to_string(number); });
}

std::string joinDims(const Shape &dims) {
  return joinMapped(dims, [](const Dim &dim) { return dim.text(); });
}

std::string Program::emit(const std::string &line) {
  std::string name = newName(), text = line;
  if (size_t place = text.find('$'); place != std::string::npos)
    text.replace(place, 1, name);
  body += "  " + text + "\n";
  return name;
}

std::string Program::number(double value) {
  std::string name = newName();
  llvm::raw_string_ostream(prologue)
      << "  " << name << " = arith.constant " << llvm::format("%e", value) << " : f32\n";
  return name;
}

std::string Program::index(const Dim &dim) {
  if (dim.isDynamic())
    return dim.value;
  std::string name = newName();
  prologue += "  " + name + " = arith.constant " + dim.text() + " : index\n";
  return name;
}

Dim Program::compute(const std::string &operation, const Dim &a, const Dim &b, int64_t size) {
  if (!a.isDynamic() && !b.isDynamic())
    return size;
  std::string name = newName(), operands = index(a) + ", " + index(b);
  prologue += "  " + name + " = arith." + operation + " " + operands + " : index\n";
  return {size, name};
}

io::Tensor Program::randomTensor(const Shape &shape, double scale, double zeros) {
  auto sizes = llvm::map_to_vector(shape, [](const Dim &dim) { return dim.size; });
  io::Tensor tensor = llvm::cantFail(io::Tensor::create(io::f32Type, sizes));
  auto uniform = [&] { return static_cast<double>(random()) / std::mt19937::max(); };
  for (float &element : tensor.elements<float>())
    element = uniform() < zeros ? 0 : static_cast<float>((2 * uniform() - 1) * scale);
  return tensor;
}

Value Program::input(Shape shape, double scale, double zeros, const std::string &encoding) {
  Value value{newName(), std::move(shape), encoding};
  arguments += (inputs.empty() ? "" : ", ") + value.name + ": " + value.type();
  inputs.push_back(randomTensor(value.shape, scale, zeros));
  for (auto [number, dim] : llvm::enumerate(value.shape)) {
    if (dim.value != "?")
      continue;
    std::string which = index(static_cast<int64_t>(number));
    dim.value = newName();
    prologue += "  " + dim.value + " = tensor.dim " + value.name + ", " + which + " : " +
                value.type() + "\n";
  }
  return value;
}

Value Program::weight(const Shape &shape, double scale, double zeros) {
  if (llvm::any_of(shape, [](const Dim &dim) { return dim.isDynamic() || dim.size == 0; }))
    return input(shape, scale, zeros);
  io::Tensor elements = randomTensor(shape, scale, zeros);
  // Some are as a model trained in bf16 has them, which the compiler can store in half the space.
  if (random() % 3 == 0)
    for (uint32_t &bits : elements.elements<uint32_t>())
      bits &= 0xffff0000;
  Value value{"", shape};
  value.name = emit("$ = arith.constant dense<\"0x" + llvm::toHex(elements.bytes()) +
                    "\"> : " + value.type());
  return value;
}

Value Program::bytes(const Shape &shape, int least, int most) {
  std::string elements(countElements(shape), 0);
  for (char &element : elements)
    element = static_cast<char>(std::uniform_int_distribution(least, most)(random));
  Value value{"", shape, "", "i8"};
  value.name =
      emit("$ = arith.constant dense<\"0x" + llvm::toHex(elements) + "\"> : " + value.type());
  return value;
}

Value Program::empty(const Shape &shape, const std::string &element) {
  Shape dynamic = shape;
  std::erase_if(dynamic, [](const Dim &dim) { return !dim.isDynamic(); });
  Value value{"", shape, "", element};
  value.name = emit("$ = tensor.empty(" + joinDims(dynamic) + ") : " + value.type());
  return value;
}

Value Program::filled(const Shape &shape, double value) {
  Value output = empty(shape);
  return {emit("$ = linalg.fill ins(" + number(value) + " : f32) outs(" + namesAndTypes({output}) +
               ") -> " + output.type()),
          shape};
}

Value Program::generic(const std::vector<Indexed> &operands, const Indexed &output,
                       const std::string &statements) {
  std::string loops = output.letters, formals;
  std::vector<Value> values;
  for (const Indexed &operand : operands) {
    for (char letter : operand.letters)
      if (!llvm::is_contained(loops, letter))
        loops += letter;
    formals += std::string("%") + static_cast<char>('a' + values.size()) + ": " +
               operand.value.element + ", ";
    values.push_back(operand.value);
  }
  std::vector<Indexed> all = operands;
  all.push_back(output);
  std::string maps = joinMapped(all, [&](const Indexed &operand) {
    return "affine_map<(" + withCommas(loops) + ") -> (" + withCommas(operand.letters) + ")>";
  });
  std::string kinds = joinMapped(loops, [&](char loop) {
    return std::string(llvm::is_contained(output.letters, loop) ? "\"parallel\"" : "\"reduction\"");
  });
  Value result = output.value;
  result.name =
      emit("$ = linalg.generic {indexing_maps = [" + maps + "], iterator_types = [" + kinds +
           "]}\n      " + (values.empty() ? "" : "ins(" + namesAndTypes(values) + ") ") + "outs(" +
           namesAndTypes({output.value}) + ") {\n  ^bb0(" + formals + "%out: " + result.element +
           "):\n    " + statements + "\n    linalg.yield %r : " + result.element + "\n  } -> " +
           result.type());
  return result;
}

Value Program::generic(const std::vector<Indexed> &operands, const std::string &letters,
                       const std::string &statements, double initial) {
  std::map<char, Dim> sizes;
  for (const Indexed &operand : operands)
    for (auto [letter, dim] : llvm::zip(operand.letters, operand.value.shape))
      sizes.emplace(letter, dim);
  Shape shape;
  for (char letter : letters)
    shape.push_back(sizes.at(letter));
  bool readsOutput = statements.find("%out") != std::string::npos;
  return generic(operands, {readsOutput ? filled(shape, initial) : empty(shape), letters},
                 statements);
}

Value Program::cast(const Value &value, const std::string &operation, const std::string &element) {
  return generic({{value, lettersOf(value)}}, {empty(value.shape, element), lettersOf(value)},
                 "%r = arith." + operation + " %a : " + value.element + " to " + element);
}

Value Program::named(const std::string &operation, const std::vector<Value> &operands,
                     const Value &output) {
  return {emit("$ = linalg." + operation + " ins(" + namesAndTypes(operands) + ") outs(" +
               namesAndTypes({output}) + ") -> " + output.type()),
          output.shape, "", output.element};
}

std::string Program::finish(const std::vector<Value> &results) const {
  return declarations + "func.func @main(" + arguments + ") -> (" +
         joinMapped(results, [](const Value &value) { return value.type(); }) + ") {\n" + prologue +
         body + "  return " + (results.empty() ? "" : namesAndTypes(results)) + "\n}\n";
}

} // namespace mlc::fuzz
