// MatMulNBits and GatherBlockQuantized. A byte holds two 4-bit codes, the first in its low half,
// so 152, which is 0x98, is 8 and then 9.
#include "tests/frontend/files.h"
#include "tests/frontend/operator_check.h"
#include "tests/support/model.h"

#include "llvm/ADT/StringExtras.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

namespace mlc::test {
namespace {

using Catch::Matchers::ContainsSubstring;

// Two columns of three blocks, the last of them short: 8 9 | 10 7 | 0, and 15 1 | 2 3 | 12.
const Named kProduct{"a=2x5xf32=1,2,3,4,5,0,0,0,0,1", "b=2x3x1xui8=152,122,240,31,50,12",
                     "s=2x3xf32=1,2,0.5,0.25,1,2"};

std::string product(const std::string &inputs, const std::string &attributes = "") {
  return "y = com.microsoft.MatMulNBits<K = 5, N = 2, block_size = 2" + attributes + ">(" + inputs +
         ")";
}

Named operator+(Named inputs, const std::string &another) {
  inputs.push_back(another);
  return inputs;
}

TEST_CASE("MatMulNBits takes its zero points in every form") {
  expect(21, product("a, b, s"), kProduct, {"y=2x2xf32=-14,0.25,-4,8"});
  // 1 2 3, and 4 5 6. Each column starts a new byte.
  for (const char *zeros : {"z=2x2xui8=33,243,84,246", "z=4xui8=33,3,84,6", "z=2x3xf32=1,2,3,4,5,6",
                            "z=6xf32=1,2,3,4,5,6"})
    expect(21, product("a, b, s, z"), kProduct + zeros, {"y=2x2xf32=103.5,44.25,-1.5,12"});
  expect(21, product("a, b, s, z"), kProduct + "z=6xf32=7.5", {"y=2x2xf32=-4.25,9.125,-3.75,9"});
}

TEST_CASE("MatMulNBits has a bias, reordered blocks, flat scales and other widths") {
  expect(21, product("a, b, s, , , c"), kProduct + "c=2xf32=10,20", {"y=2x2xf32=-4,20.25,6,28"});
  expect(21, product("a, b, s, , g"), kProduct + "g=5xi32=2,1,1,0,0", {"y=2x2xf32=-28,-18,-8,1"});
  expect(21, product("a, b, s"), {"a=5xf16=1,2,3,4,5", kProduct[1], "s=6xf16=1,2,0.5,0.25,1,2"},
         {"y=2xf16=-14,0.25"});
  expect(21, "y = com.microsoft.MatMulNBits<K = 3, N = 1, block_size = 2, bits = 8>(a, b, s)",
         {"a=1x1x3xf32=1,2,3", "b=1x2x2xui8=255,0,130,77", "s=1x2xf32=1,10"}, {"y=1x1x1xf32=-69"});
  // 228 holds 0, 1, 2 and 3.
  expect(21, "y = com.microsoft.MatMulNBits<K = 4, N = 1, block_size = 4, bits = 2>(a, b, s)",
         {"a=1x4xf32=1,10,100,1000", "b=1x1x1xui8=228", "s=1x1xf32=1"}, {"y=1x1xf32=988"});
}

TEST_CASE("GatherBlockQuantized reads codes in bytes, and 4-bit tensors") {
  const std::string gather = "y = com.microsoft.GatherBlockQuantized<block_size = 2";
  const Named table{"d=2x3xui8=152,122,240,31,50,12", "i=2xi64=-1,0", kProduct[2]};
  expect(21, gather + ">(d, i, s)", table, {"y=2x6xf32=1.75,-1.75,-6,-5,8,-16,0,1,4,-2,-4,3.5"});
  expect(21, gather + ">(d, i, s, z)", table + "z=2x2xui8=33,3,84,6",
         {"y=2x6xf32=2.75,-0.75,-3,-2,12,-12,7,8,16,10,-1.5,6"});
  expect(21, gather + ", bits = 8>(d, i, s)", {table[0], "i=i32=0", "s=2x2xf16=1,2,3,4"},
         {"y=3xf16=24,-6,224"});
  // A table that is also the weight of a product.
  expect(21, "d = Flatten(b) " + gather + ">(d, i, s)", kProduct + "i=1xi64=0",
         {"y=1x6xf32=0,1,4,-2,-4,3.5"});
  const Named wide{"w=3x2xi8=1,2,3,4,5,7", "i=1xi64=1", "s=2x2xf32=1,2,3,4", "v=2x2xi8=0,7,0,1"};
  const std::string byColumn = gather + ", gather_axis = 1, quantize_axis = 0>";
  expect(21, "d = Cast<to = 21>(w) " + byColumn + "(d, i, s)", wide, {"y=3x1xf32=4,8,28"});
  expect(21, "d = Cast<to = 22>(w) z = Cast<to = 22>(v) " + byColumn + "(d, i, s, z)", wide,
         {"y=3x1xf32=-10,-6,24"});
}

std::string list(int count, int period) {
  return llvm::join(
      llvm::map_range(llvm::seq(count), [&](int i) { return std::to_string(i * 37 % period); }),
      ",");
}

// A tied table and weight of 24 columns and a depth of 64.
std::string tiedModel(const std::string &accuracy) {
  return importText(21, "(int64[S] i) => (float[S,24] y) <uint8[24,2,16] b = {" + list(768, 251) +
                            "}, float[24,2] s = {" + list(48, 5) + "}, uint8[24,1] z = {" +
                            list(24, 256) + R"(}> {
    d = Flatten(b)
    x = com.microsoft.GatherBlockQuantized<block_size = 32>(d, i, s, z)
    y = com.microsoft.MatMulNBits<K = 64, N = 24, block_size = 32, accuracy_level = )" +
                            accuracy + ">(x, b, s, z) }");
}

TEST_CASE("a quantised weight is its own bytes, and says whether activations may be rounded") {
  std::string exact = tiedModel("0");
  CHECK_THAT(exact, ContainsSubstring("dense_resource<weight_0> : tensor<24x2x16xi8>"));
  CHECK_THAT(exact, !ContainsSubstring("mlc.int8_activations"));
  CHECK(llvm::StringRef(tiedModel("4")).count("mlc.int8_activations") == 1);
  requireSameAsPlain(exact, {}, {1, 7});
}

TEST_CASE("accuracy level 4 gets a dot instruction, unless the math is strict") {
  auto usesDot = [](const std::string &accuracy, bool strictMath) {
    return llvm::StringRef(
               plansOf(tiedModel(accuracy), {.targetCpu = "znver4", .strictMath = strictMath}))
        .contains("vpdpbusd");
  };
  CHECK(usesDot("4", false));
  CHECK(!usesDot("4", true));
  CHECK(!usesDot("0", false));
}

TEST_CASE("every form of a weight in blocks stays as narrow as in the file") {
  // Each has 48 columns and a depth of 96.
  auto constant = [](const std::string &declaration, int count, int period) {
    return declaration + " = {" + list(count, period) + "}";
  };
  auto nBits = [](const std::string &attributes, const std::string &inputs) {
    return "y = com.microsoft.MatMulNBits<K = 96, N = 48, " + attributes + ">(" + inputs + ")";
  };
  auto linear = [](const std::string &casts, const std::string &inputs) {
    return casts + " w = DequantizeLinear<axis = 0, block_size = 32>(" + inputs +
           ") y = MatMul(a, w)";
  };
  const std::string halves =
      constant("uint8[48,3,16] b", 2304, 251) + "," + constant("float[144] s", 144, 5);
  const std::string bytes = constant("int8[96,48] b", 4608, 127) + "," +
                            constant("float[3,48] s", 144, 5) + "," +
                            constant("int8[3,48] z", 144, 7);
  auto [constants, nodes, plan] = GENERATE_REF(table<std::string, std::string, std::string>({
      {halves, nBits("block_size = 32", "a, b, s"), "4 bits in blocks of 32"},
      {halves + "," + constant("uint8[96] z", 96, 256), nBits("block_size = 32", "a, b, s, z"),
       "4 bits in blocks of 32"},
      {halves + "," + constant("float[144] z", 144, 16), nBits("block_size = 32", "a, b, s, z"),
       "4 bits in blocks of 32"},
      {constant("uint8[48,6,8] b", 2304, 251) + "," + constant("float[48,6] s", 288, 5),
       nBits("block_size = 16", "a, b, s"), "4 bits in blocks of 16"},
      {constant("uint8[48,2,32] b", 3072, 251) + "," + constant("float[48,2] s", 96, 5),
       nBits("block_size = 64", "a, b, s"), "4 bits in blocks of 64"},
      {constant("uint8[48,3,32] b", 4608, 251) + "," + constant("float[144] s", 144, 5),
       nBits("block_size = 32, bits = 8", "a, b, s"), "8 bits in blocks of 32"},
      {bytes, linear("", "b, s, z"), "8 bits in blocks of 32"},
      {bytes, linear("q = Cast<to = 22>(b) p = Cast<to = 22>(z)", "q, s, p"),
       "4 bits in blocks of 32"},
  }));
  CAPTURE(nodes);
  std::string text =
      importText(21, "(float[B,S,96] a) => (float[B,S,48] y) <" + constants + "> {" + nodes + "}");
  CHECK_THAT(plansOf(text, {}), ContainsSubstring(plan));
  requireSameAsPlain(text, {}, {1, 3}, {.ofLargest = 1e-5});
}

TEST_CASE("block-quantised operators refuse inputs that do not fit") {
  auto error = [](const std::string &node) {
    return importError(21, "(float[2,5] a, uint8[2,3,1] b, float[2,3] s, float16[2,3] h, "
                           "int64[2] i) => (float[] y) {" +
                               node + "}");
  };
  CHECK_THAT(error(product("a, b")), ContainsSubstring("input size 2"));
  CHECK_THAT(error(product("a, , s")), ContainsSubstring("marked single"));
  CHECK_THAT(error(product("a, s, s")), ContainsSubstring("its input B cannot be a tensor(float)"));
  CHECK_THAT(error(product("a, b, h")), ContainsSubstring("mix the types"));
  CHECK_THAT(error(product("a, b, a")), ContainsSubstring("[2, 5] where [2, 3] is needed"));
  CHECK_THAT(error(product("s, b, s")), ContainsSubstring("cannot be multiplied"));
  CHECK_THAT(error(product("a, b, s", ", bits = 3")), ContainsSubstring("must be 2, 4 or 8"));
  CHECK_THAT(error(product("a, b, s", ", bits = 4.0")), ContainsSubstring("Mismatched attribute"));
  CHECK_THAT(error(product("a, b, s", ", novel = 1")), ContainsSubstring("attribute: novel"));
  CHECK_THAT(error(product("a, b, s", ", weight_prepacked = 1")), ContainsSubstring("prepacked"));
  CHECK_THAT(error("y = com.microsoft.MatMulNBits<K = 5, N = 2>(a, b, s)"),
             ContainsSubstring("'block_size' is missing"));
  CHECK_THAT(error("y = com.microsoft.GatherBlockQuantized(b, i, s)"),
             ContainsSubstring("quantize_axis must be the last"));
  CHECK_THAT(callError(21, product("a, b, s, , g"), kProduct + "g=5xi32=3"),
             ContainsSubstring("out of range"));
  CHECK_THAT(callError(21, "y = com.microsoft.GatherBlockQuantized(d, i, s)",
                       {"d=2x3xui8=0", "i=1xi64=2", "s=2x1xf32=1"}),
             ContainsSubstring("out of range"));
}

} // namespace
} // namespace mlc::test
