// Writes small linalg programs in index notation.
#ifndef MLC_TESTS_KERNELS_PROGRAM_H
#define MLC_TESTS_KERNELS_PROGRAM_H

#include <cstdint>
#include <map>
#include <random>
#include <string>
#include <vector>

namespace mlc::test {

class Program {
public:
  // A value, and the letter that names each of its axes.
  struct Tensor {
    std::string name, axes, element;
    // Letters whose sizes only this tensor's type leaves out.
    std::string open;
  };
  // A tensor and its indices, such as "n, 2*y+i, c". Without indices, the letters of its axes.
  struct Operand {
    Operand(Tensor tensor, std::string indices = "")
        : tensor(std::move(tensor)), indices(std::move(indices)) {}
    Tensor tensor;
    std::string indices;
  };

  // The sizes of the letters in `open` are left out of the types.
  explicit Program(std::map<char, int64_t> sizes, std::string open = "");

  Tensor input(const std::string &axes, const std::string &element = "f32",
               const std::string &ownOpen = "");
  Tensor weight(const std::string &axes, const std::string &element = "f32");
  // `body` computes %r from %a, %b, %c and so on.
  Tensor map(const std::string &axes, const std::vector<Operand> &operands, const std::string &body,
             const std::string &element = "f32");
  // The same over the letters `reduced` too, with the accumulator as %s.
  Tensor reduce(const std::string &axes, const std::string &reduced,
                const std::vector<Operand> &operands, const std::string &body,
                const std::string &initial = "0.0", const std::string &element = "f32");
  Tensor contract(const std::string &axes, const std::string &reduced, const Operand &left,
                  const Operand &right);
  // Grows each axis to the size of its new letter, with `low` elements in front.
  Tensor pad(const Tensor &source, const std::string &axes, int64_t low,
             const std::string &value = "0.0");
  Tensor concat(const std::string &axes, int axis, const std::vector<Tensor> &parts);
  Tensor softmax(const Tensor &x);

  std::string finish(const Tensor &result) const;

  // The shape and the element type of each.
  std::vector<std::pair<std::vector<int64_t>, std::string>> inputs;

private:
  std::string typeOf(const Tensor &tensor) const;
  Tensor fresh(const std::string &axes, const std::string &element);
  std::string empty(const Tensor &like);

  std::map<char, int64_t> sizes;
  std::string open, arguments, body;
  int values = 0;
  std::mt19937 random{1};
};

} // namespace mlc::test

#endif // MLC_TESTS_KERNELS_PROGRAM_H
