// The steps that programs are made of. Every step keeps its values near 1 and is continuous in
// those of earlier steps, so one tolerance serves them all.
#ifndef MLC_TESTS_FUZZ_STEPS_H
#define MLC_TESTS_FUZZ_STEPS_H

#include "tests/fuzz/generator.h"
#include "tests/fuzz/program.h"

#include "llvm/ADT/STLExtras.h"

#include <set>

namespace mlc::fuzz {

constexpr int64_t maxElements = 40000, maxWork = 12000000, maxRank = 5;

// The body of a generic that yields one operation on two floats.
inline std::string binary(const std::string &operation, const std::string &a = "%a",
                          const std::string &b = "%b") {
  return "%r = arith." + operation + " " + a + ", " + b + " : f32";
}

class Generator {
public:
  Case run(Recipe &recipe);

private:
  // generator.cc: choices, and the values to choose from.
  int64_t choose(size_t count);
  bool chance(size_t oneIn) { return choose(oneIn) == static_cast<int64_t>(oneIn) - 1; }
  template <typename T>
  T oneOf(std::initializer_list<T> options) {
    return options.begin()[choose(options.size())];
  }
  int64_t size(int64_t most);
  // The size of a new dimension that multiplies `others` elements, each of which takes `work`.
  int64_t sizeBeside(int64_t others, int64_t work = 1);
  Value freshInput(const std::vector<int64_t> &most, bool mayBeEmpty = true);
  // Mostly the latest value, which makes chains; else an earlier one, which makes diamonds.
  std::optional<Value> pickWhere(llvm::function_ref<bool(const Value &)> fits);
  Value pick(int64_t leastRank = 1, int64_t mostRank = maxRank);
  Value operandOf(const Shape &shape, double scale = 1);
  std::string shuffled(std::string letters);
  static Shape shapeOf(const Value &value, const std::string &letters);
  Dim add(const Dim &a, const Dim &b);

  // arithmetic.cc: elementwise operations, reductions and norms.
  Value activate(const Value &x);
  // With an operand that may be broadcast or transposed, or is an earlier value.
  Value combine(const Value &x);
  Value elementwise();
  Value withEpilogue(Value x);
  Value softmax(const Value &x, int64_t axis);
  Value mean(const Value &x, const std::string &kept);
  Value norm();
  Value reduction();

  // products.cc: matrix products, attention, convolutions and poolings.
  Value initial(const Shape &shape);
  Value linear(const Value &x, const Dim &columns);
  Value matmul();
  // In another element type. Rounding is not continuous, so what is rounded is a fresh input.
  Value typedMatmul();
  // Each dimension is kept, shared with the other factor, or summed over.
  Value contraction();
  Value sparseProduct();
  Value attention();
  // Fresh queries that share long keys, of which a window or padding may hide some.
  Value maskedAttention();
  // A weight of bytes, with a scale and perhaps a zero point for each block.
  Value blockMatmul();
  // One weight is both a table that is looked up in and the factor of a product.
  Value tiedEmbedding();
  // Cuts a product into gates, and combines them with the state that it was made from.
  Value cell(const Value &state);
  Value recurrence();
  enum class Window : uint8_t { Convolution, Depthwise, Max, Sum };
  Value window(Value x, Window kind, int64_t height, int64_t width, int64_t stride,
               int64_t channels);
  Value pickImage();
  int64_t channelsFor(const Value &x, int64_t taps);
  Value convolution();
  Value invertedResidual();

  // corners.cc: steps that magnify small faults.
  // Rounds or compares what is exact only if every operation is rounded as written.
  Value exactArithmetic();
  // The mean of many equal terms.
  Value longSum();
  // A convolution of a map with a few huge elements, which must not reach other windows.
  Value outlier();

  // shapes.cc: steps that only move elements.
  Value transposed(const Value &x, const std::string &letters);
  // Dimensions `first` and `first + 1` of the longer shape form one group.
  static std::string grouping(int64_t rank, int64_t first);
  Value collapsed(const Value &x, int64_t dim);
  Value expanded(const Value &x, int64_t dim, int64_t inner);
  Value reshape();
  Value padded(const Value &x, const std::vector<int64_t> &low, const std::vector<int64_t> &high,
               double value);
  Value slice();
  Value concat();
  // Reads one axis at scattered places, as an embedding or a resize does.
  Value gather();

  // control.cc: loops, branches and globals.
  Value keepingShape(const Value &x);
  // Carries two values that change places, so that neither can simply be updated where it stands.
  Value loop();
  Value branch();
  // Gives either the old or the new value, so the old must survive the store.
  Value global();

  Program p;
  std::vector<Value> pool;
  std::set<std::string> used, returned;
  bool channelsFirst = false, needsStrictMath = false;
  std::vector<uint32_t> choices, *made = nullptr;
};

} // namespace mlc::fuzz

#endif // MLC_TESTS_FUZZ_STEPS_H
