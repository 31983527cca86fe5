#include "compiler/plan/blocks.h"

#include "compiler/constants/lookups.h"
#include "compiler/plan/numbers.h"
#include "compiler/quantized/view.h"
#include "compiler/weights/block_search.h"
#include "compiler/weights/scan.h"

#include <numeric>

using namespace mlir;

namespace mlc {
namespace {

// As many products of a 4-bit code and a signed byte as two sums of 16 bits can take between them.
constexpr int64_t mostActivationTerms = 32;
// A longer block is cut, so that the error of its sum in f32 stays small.
constexpr int64_t longestBlock = 512;

Blocks chooseRounding(const MatrixProduct &layer, Precision precision) {
  Builder b(layer.op);
  // A tied embedding is read an element at a time.
  bool isTable = !getOnlyOtherLookups(*layer.right.operand).empty();
  Type byte = b.getIntegerType(8, /*isSigned=*/false);
  if (precision == Precision::Int4 && !isTable && !hasManyScores(layer))
    return {
        .bits = 4, .terms = mostActivationTerms, .scale = byte, .zero = byte, .isRotated = true};
  Blocks blocks{.bits = 8,
                .terms = mostActivationTerms,
                .scale = b.getBF16Type(),
                .fixedZero = middleOfByte,
                .isRotated = !isTable};
  // Without outliers, a longer block is hardly coarser, and it has half the scales to apply.
  if (blocks.isRotated && layer.count(layer.depth()) % mostSearchedTerms == 0)
    blocks.terms = mostSearchedTerms;
  return blocks;
}

int64_t chooseBlockTerms(const QuantizedMatrix &matrix) {
  int64_t whole =
      matrix.block ? matrix.block : llvm::alignTo(matrix.codes.depth.size(), mostActivationTerms);
  int64_t step = std::gcd(whole, mostActivationTerms), terms = std::min(whole, longestBlock);
  for (terms = terms / step * step; whole % terms != 0;)
    terms -= step;
  return terms;
}

// The narrowest types that hold the model's own numbers.
Blocks describeStored(const QuantizedMatrix &matrix, Builder b) {
  const BitTable &codes = matrix.codes;
  bool isSigned = codes.kind == NumberKind::Signed;
  Blocks blocks{.bits = 4, .terms = chooseBlockTerms(matrix), .leastCode = isSigned ? -8 : 0};
  if (codes.bits > 4) {
    auto [least, greatest] = findCodeRange(codes, /*enough=*/15);
    blocks.leastCode = least < 0 ? -8 : 0;
    if (least < blocks.leastCode || greatest > blocks.leastCode + 15) {
      blocks.bits = 8;
      blocks.leastCode = isSigned ? INT8_MIN : 0;
    }
  }

  blocks.scale = b.getF16Type();
  if (matrix.scales.kind != NumberKind::F16)
    blocks.scale = scanParameters(matrix.scales, blocks.terms).fitBf16 ? b.getBF16Type()
                                                                       : Type(b.getF32Type());

  BlockParameters zeros = scanParameters(matrix.zeros, blocks.terms);
  auto leastCode = static_cast<float>(blocks.leastCode);
  if (zeros.areIntegers && zeros.least == zeros.greatest)
    blocks.fixedZero = static_cast<int64_t>(zeros.least - leastCode);
  else if ((blocks.bits == 4 ? zeros.areSixteenths : zeros.areIntegers) &&
           zeros.least >= leastCode &&
           zeros.greatest < leastCode + static_cast<float>(1 << blocks.bits))
    blocks.zero = b.getIntegerType(8, /*isSigned=*/false);
  else
    blocks.zero = b.getF32Type();
  return blocks;
}

} // namespace

std::optional<Plan> planBlocks(const MatrixProduct &layer, const Rows &rows, bool isDecoder,
                               const Machine &machine, const CompileOptions &options) {
  bool roundsActivation =
      options.precision == Precision::Int8 || options.precision == Precision::Int4;
  Blocks blocks;
  auto stored = layer.right.tensor().getDefiningOp<QuantizedOp>();
  if (std::optional<QuantizedMatrix> matrix = viewQuantized(layer)) {
    blocks = describeStored(*matrix, Builder(layer.op));
    releaseMappedPages(*matrix);
    roundsActivation |= stored.getInt8Activations() && !options.strictMath;
  } else if (!stored && roundsActivation && (isDecoder || options.precision == Precision::Int4) &&
             suitsBlocks(layer) && isWorthNarrowing(layer)) {
    blocks = chooseRounding(layer, options.precision);
  } else {
    return std::nullopt;
  }

  Plan plan{
      .numbers = Numbers::Blocks, .rows = rows, .blocks = blocks, .activationTerms = blocks.terms};
  const DotInstruction *dot = findDot(machine, [](const DotInstruction &row) {
    return row.isInteger() && row.terms == BlockLayout::wordBytes;
  });
  if (roundsActivation && dot) {
    plan.dot = dot->name;
    if (stored)
      plan.activationTerms = std::gcd(blocks.terms, mostActivationTerms);
  }
  return plan;
}

} // namespace mlc
