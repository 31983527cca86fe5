// Operators on weights that have a scale for each block. Each dequantises its whole weight by
// operations on constants, from which the compiler can recover the codes and the scales.
#include "frontend/builder/broadcast.h"
#include "frontend/builder/contraction.h"
#include "frontend/builder/layout.h"
#include "frontend/builder/packed.h"
#include "frontend/onnx/operators/quantization.h"
#include "frontend/onnx/operators/table.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlc::importer {
namespace {

int64_t bitsPerCode(const Node &n) {
  int64_t bits = n.integer("bits");
  if (bits != 2 && bits != 4 && bits != 8)
    refuse("its bits must be 2, 4 or 8");
  return bits;
}

// The zero point of codes in bytes, where a node gives none.
Access middleCode(Builder &b, int64_t bits) {
  return whole(b, b.fromElements(Element::U8, {}, {1 << (bits - 1)}));
}

// The integers of `shape`, from rows that are each padded to whole bytes.
Tensor unpackRows(Builder &b, const Tensor &bytes, int64_t bits, const Shape &shape) {
  int64_t last = shape.size() - 1;
  Tensor rows = b.withShape(bytes, shape.with(last, ceilDiv(shape[last], 8 / bits)));
  return sliceAxis(b, unpack(b, rows, bits), last, 0, shape[last]);
}

namespace product_inputs {
enum : uint8_t { Activations, Codes, Scales, ZeroPoints, BlockIndices, Bias };
} // namespace product_inputs

// [N, K]. It is not rounded to a 16-bit type.
Tensor weightOf(const Node &n) {
  using namespace product_inputs;
  Builder &b = n.b;
  int64_t bits = bitsPerCode(n);
  int64_t blockSize = n.count("block_size");
  if (blockSize * bits % 8 != 0)
    refuse("its block_size does not fill whole bytes");
  if (n.flag("weight_prepacked"))
    refuse("its weight is prepacked for a GPU");
  Dim columns = n.count("N");
  Dim depth = n.count("K");
  Dim blocks = ceilDiv(depth, blockSize);
  Dim bytesPerBlock = blockSize * bits / 8;
  Tensor bytes = reshape(b, b.withShape(n[Codes], {columns, blocks, bytesPerBlock}),
                         {columns, blocks * bytesPerBlock});
  Tensor codes = sliceAxis(b, unpack(b, bytes, bits), 1, 0, depth);

  // Older models have their scales and zero points in one row.
  auto byColumn = [&](const Tensor &values, Dim length) {
    return values.rank() == 1 ? reshape(b, values, {columns, length})
                              : b.withShape(values, {columns, length});
  };
  auto spread = [&](const Tensor &values) {
    if (!n.has(BlockIndices))
      return whole(b, spreadOverBlocks(b, values, codes.shape, 1, blockSize));
    // There may be an index for the padding of the last block too.
    expectRank(n[BlockIndices], 1, "g_idx");
    Dim given = n[BlockIndices].shape[0];
    b.check(lessEqual(depth, given), "its g_idx has {} entries, but K is {}", {given, depth});
    return whole(b, gather(b, values, sliceAxis(b, n[BlockIndices], 0, 0, depth), 1));
  };
  List<Access> inputs{whole(b, codes), spread(byColumn(n[Scales], blocks))};
  if (!n.has(ZeroPoints))
    inputs.push_back(middleCode(b, bits));
  else if (isFloat(n[ZeroPoints].type))
    inputs.push_back(spread(byColumn(n[ZeroPoints], blocks)));
  else
    inputs.push_back(spread(unpackRows(b, byColumn(n[ZeroPoints], ceilDiv(blocks, 8 / bits)), bits,
                                       {columns, blocks})));
  return dequantize(b, Element::F32, inputs);
}

Results matMulNBits(const Node &n) {
  using namespace product_inputs;
  constexpr int64_t kInt8Accuracy = 4;
  constexpr int64_t kColumn = -1;
  constexpr int64_t kDepth = -2;
  Builder &b = n.b;
  const Tensor &x = n[Activations];
  if (x.rank() == 0)
    mismatch("a scalar cannot be multiplied as a matrix");
  Tensor weight = weightOf(n);
  if (auto scaling = weight.value.getDefiningOp<mlir::linalg::GenericOp>();
      scaling && n.integer("accuracy_level") == kInt8Accuracy)
    scaling->setAttr("mlc.int8_activations", b.ir.getUnitAttr());
  Integers rows = iota(0, x.rank() - 1);
  Tensor y = contract(b, {{x, rows + Integers{kDepth}}, {weight, {kColumn, kDepth}}},
                      rows + Integers{kColumn});
  if (!n.has(Bias))
    return convert(b, y, x.type);
  return generate(b, x.type, y.shape, {whole(b, y), along(b, n[Bias], {y.rank() - 1})},
                  [](const Point &p) { return p[0] + p[1]; });
}

Results gatherBlockQuantized(const Node &n) {
  enum : uint8_t { Codes, Indices, Scales, ZeroPoints };
  Builder &b = n.b;
  int64_t rank = n[Codes].rank();
  int64_t axis = checkedAxis(n.integer("quantize_axis"), rank);
  int64_t bits = bitsPerCode(n);
  bool isInBytes = n[Codes].type == Element::U8;
  if (!isInBytes && bits != 4)
    refuse("its bits must be 4 for " + nameOf(n[Codes].type));
  if (isInBytes && axis != rank - 1)
    refuse("its quantize_axis must be the last for uint8");
  Tensor codes = isInBytes ? unpack(b, n[Codes], bits) : n[Codes];

  auto spread = [&](const Tensor &values) {
    return whole(b, spreadOverBlocks(b, values, codes.shape, axis, n.count("block_size")));
  };
  List<Access> inputs{whole(b, codes), spread(n[Scales])};
  if (n.has(ZeroPoints))
    inputs.push_back(
        spread(isInBytes ? unpackRows(b, n[ZeroPoints], bits, n[Scales].shape) : n[ZeroPoints]));
  else if (isInBytes)
    inputs.push_back(middleCode(b, bits));
  Tensor table = dequantize(b, Element::F32, inputs);
  return convert(b, gather(b, table, n[Indices], checkedAxis(n.integer("gather_axis"), rank)),
                 n[Scales].type);
}

} // namespace

Family blockQuantizedOperators() {
  using S = Signature;
  using enum Element;
  S product{.inputs = {{"A", S::floats()},
                       {"B", S::only(U8)},
                       {"scales", S::floats()},
                       {"zero_points", {"Z", {U8, F32, F16, BF16}}, S::Optional},
                       {"g_idx", S::only(I32), S::Optional},
                       {"bias", S::floats(), S::Optional}},
            .attributes = {{"K", S::RequiredInteger()},
                           {"N", S::RequiredInteger()},
                           {"accuracy_level", 0},
                           {"bits", 4},
                           {"block_size", S::RequiredInteger()},
                           {"weight_prepacked", 0}}};
  S::Types codes{"C", {U8, U4, I4}};
  S lookup{
      .inputs = {{"data", codes},
                 {"indices", {"I", {I32, I64}}},
                 {"scales", S::floats()},
                 {"zero_points", codes, S::Optional}},
      .attributes = {{"bits", 4}, {"block_size", 128}, {"gather_axis", 0}, {"quantize_axis", 1}}};
  return {"ONNX Runtime's block quantisation",
          {foreignOperator(kMicrosoft, "GatherBlockQuantized", gatherBlockQuantized, lookup,
                           "Integer data. An index out of range is an error, as in `Gather`."),
           foreignOperator(kMicrosoft, "MatMulNBits", matMulNBits, product,
                           "2, 4 or 8 bits. No empty or prepacked weight.")}};
}

} // namespace mlc::importer
