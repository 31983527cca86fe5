// Writes an MLIR function on tensors, one operation after another.
#ifndef MLC_TESTS_FUZZ_PROGRAM_H
#define MLC_TESTS_FUZZ_PROGRAM_H

#include "io/tensor.h"

#include <functional>
#include <random>
#include <string>
#include <vector>

namespace mlc::fuzz {

struct Dim {
  Dim(int64_t size = 1, std::string value = "") : size(size), value(std::move(value)) {}
  bool isDynamic() const { return !value.empty(); }
  bool operator==(const Dim &) const = default;
  // The SSA value, or the number.
  std::string text() const { return isDynamic() ? value : std::to_string(size); }

  int64_t size;
  std::string value;
};

using Shape = std::vector<Dim>;

int64_t countElements(const Shape &shape);

struct Value {
  std::string type() const;
  int64_t rank() const { return std::ssize(shape); }

  std::string name;
  Shape shape;
  std::string encoding;
  std::string element = "f32";
};

// A tensor with a letter for each dimension, as in an einsum.
struct Indexed {
  Value value;
  std::string letters;
};

// "abc" for rank 3.
std::string lettersOf(const Value &value);

class Program {
public:
  // Each line may use `$` for a new SSA name, which is returned.
  std::string emit(const std::string &line);
  void declare(const std::string &line) { declarations += line + "\n"; }
  std::string newName() { return "%v" + std::to_string(names++); }
  std::string number(double value);
  std::string index(const Dim &dim);
  // `operation` is an arith operation on indices, such as "addi".
  Dim compute(const std::string &operation, const Dim &a, const Dim &b, int64_t size);

  // Elements lie within `scale` of 0, and a share of `zeros` are 0. A dimension whose value is "?"
  // becomes a new dynamic one.
  Value input(Shape shape, double scale = 1, double zeros = 0, const std::string &encoding = "");
  // A constant, unless the shape is dynamic.
  Value weight(const Shape &shape, double scale = 1, double zeros = 0);
  // A constant of i8, from `least` to `most`.
  Value bytes(const Shape &shape, int least, int most);
  Value empty(const Shape &shape, const std::string &element = "f32");
  Value filled(const Shape &shape, double value);
  // `operation` is an arith cast, such as "extf".
  Value cast(const Value &value, const std::string &operation, const std::string &element);

  // In the body, %a, %b, ... are the inputs' elements, %out the output's, and %r is yielded.
  Value generic(const std::vector<Indexed> &inputs, const Indexed &output, const std::string &body);
  // The same with a new output, whose sizes the letters give; a reduction starts from `initial`.
  Value generic(const std::vector<Indexed> &inputs, const std::string &letters,
                const std::string &body, double initial = 0);
  Value named(const std::string &operation, const std::vector<Value> &inputs, const Value &output);

  std::string finish(const std::vector<Value> &results) const;
  const std::vector<io::Tensor> &getInputs() const { return inputs; }

private:
  io::Tensor randomTensor(const Shape &shape, double scale, double zeros);

  std::string declarations, arguments, prologue, body;
  std::vector<io::Tensor> inputs;
  std::mt19937 random;
  int names = 0;
};

template <typename Range, typename Function>
std::string joinMapped(const Range &range, Function text) {
  std::string joined;
  for (const auto &element : range)
    joined += (joined.empty() ? "" : ", ") + text(element);
  return joined;
}

std::string joinNumbers(const std::vector<int64_t> &numbers);
std::string joinDims(const Shape &dims);

} // namespace mlc::fuzz

#endif // MLC_TESTS_FUZZ_PROGRAM_H
