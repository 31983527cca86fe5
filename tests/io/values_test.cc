#include "cli/io/values.h"

#include "cli/io/compare.h"
#include "cli/io/literal.h"
#include "cli/io/print.h"
#include "tests/io/support.h"

#include <cmath>
#include <numbers>

using namespace mlc::io;
using namespace mlc::testing;

namespace {

const std::string data = "tests/io/data/";
const std::string counts =
    "2x3x4xf32=[[0 1 2 3][4 5 6 7][8 9 10 11]][[12 13 14 15][16 17 18 19][20 21 22 23]]";

ReadOptions wanting(const std::string &type, const std::string &name = "") {
  ReadOptions options{.wanted = parseTensorType(type)};
  options.wanted->name = name;
  return options;
}

std::string shown(const std::string &value, const ReadOptions &options = {}) {
  return formatTensor(valueOf(readValue(value, options)));
}

} // namespace

TEST_CASE("literals are read as iree-run-module spells them") {
  CHECK(shown("2x2xf32=1,2,3,4") == "2x2xf32=[1 2][3 4]");
  CHECK(shown("2X2XF32= [[1, 2], [+3, 4e0]]") == "2x2xf32=[1 2][3 4]");
  CHECK(shown("5xi8=-2") == "5xi8=-2 -2 -2 -2 -2");
  CHECK(shown("2xindex") == "2xi64=0 0");
  CHECK(shown("f32=0.1") == "f32=0.1");
  CHECK(shown("0x3xf32=") == "0x3xf32=");
  CHECK(shown("3xf16=inf,-inf,NaN") == "3xf16=inf -inf nan");
  CHECK(shown("bf16=1.004") == "bf16=1.008");
  CHECK(shown("2xbool=True,0") == "2xi1=1 0");
  CHECK(shown("3xi32=010,0x10,7.0") == "3xi32=10 16 7");
  CHECK(shown("i64=-9223372036854775808") == "i64=-9223372036854775808");
  CHECK(shown("u64=18446744073709551615") == "ui64=18446744073709551615");
  CHECK(shown("2xcomplex<f32>=(1,2)") == "2xcomplex<f32>=(1,2) (1,2)");
  CHECK(shown(counts) == counts);
}

TEST_CASE("a bad literal is refused with its cause") {
  auto [value, cause] = GENERATE(table<std::string, std::string>({
      {"2x2xf32=1,2,3", "takes 4 numbers"},
      {"2xf32=1,two", "'two' is not a number"},
      {"i8=128", "i8 cannot hold '128'"},
      {"ui8=-1", "ui8 cannot hold '-1'"},
      {"i32=1.5", "i32 cannot hold '1.5'"},
      {"f16=70000", "f16 cannot hold 70000"},
      {"?xf32=1", "needs every size"},
      {"input.npy", "@input.npy"},
      {"4294967296x4294967296xf32=0", "too large"},
      {"1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32=0", "limit of 16"},
  }));
  CHECK_THAT(errorOf(readValue(value)), ContainsSubstring(cause));
}

TEST_CASE("a name is told from a type") {
  auto [argument, name, value] = GENERATE(table<std::string, std::string, std::string>({
      {"f32=1", "", "f32=1"},
      {"f32=f32=1", "f32", "f32=1"},
      {"x=2xf32=1,2", "x", "2xf32=1,2"},
      {"index=@i.npy", "index", "@i.npy"},
      {"2xf32=@a.bin", "", "2xf32=@a.bin"},
      {"@a=b.npy", "", "@a=b.npy"},
      {"a=b=@c.npy", "a=b", "@c.npy"},
      {"0=@a.npy", "0", "@a.npy"},
      {"x=-", "x", "-"},
  }));
  CHECK(splitName(argument).name == name);
  CHECK(splitName(argument).value == value);
}

TEST_CASE("every way to store a tensor gives the same one") {
  std::string file = GENERATE("plain.npy", "big_endian.npy", "column_major.npy", "version_3.npy",
                              "raw.pb", "two.npz", "two.safetensors");
  CHECK(shown("@" + data + file, wanting("?x3x4xf32", "counts")) == counts);
}

TEST_CASE("narrow and complex elements keep their values") {
  CHECK(shown("@" + data + "typed_i8.pb") == "3xi8=-128 0 127");
  CHECK(shown("@" + data + "typed_f16.pb") == "2xf16=1.5 -2");
  CHECK(shown("@" + data + "complex_big_endian.npy") == "2xcomplex<f32>=(1,2) (-0,-3.5)");
  CHECK_THAT(errorOf(readValue("@" + data + "strings.npy")), ContainsSubstring("'<U3'"));
}

TEST_CASE("an archive's tensor is chosen by name") {
  std::string file = "@" + data + GENERATE("two.npz", "two.safetensors");
  CHECK(shown(file + ":flags") == "3xi1=1 0 1");
  CHECK_THAT(errorOf(readValue(file)), ContainsSubstring("among counts, flags"));
}

TEST_CASE("a file that is cut short is refused by name") {
  std::string file = GENERATE("plain.npy", "raw.pb", "two.npz", "two.safetensors", "counts.png",
                              "orientation_1.jpg");
  std::string bytes = contentsOf(data + file);
  std::string path = scratchFile(file, bytes.substr(0, bytes.size() - 24));
  CHECK_THAT(errorOf(readValue("@" + path, wanting("1x3x?x?xf32", "counts"))),
             ContainsSubstring(path));
}

TEST_CASE("raw bytes take the wanted or the given type") {
  std::string path = scratchFile("RAW.BIN", std::string("\1\0\2\0\3\0\4\0", 8));
  CHECK(shown("@" + path, wanting("?x2xi16")) == "2x2xi16=[1 2][3 4]");
  CHECK(shown("2xi32=@" + path) == "2xi32=131073 262147");
  CHECK_THAT(errorOf(readValue("@" + path, wanting("?x3xi16"))), ContainsSubstring("there are 8"));
  CHECK_THAT(errorOf(readValue("@" + path, wanting("?x?xi8"))), ContainsSubstring("2x3xf32=@FILE"));
}

TEST_CASE("a type before a file converts it") {
  CHECK(shown("?xf64=@" + data + "typed_i8.pb") == "3xf64=-128 0 127");
  CHECK_THAT(errorOf(readValue("2xi8=@" + data + "typed_f16.pb")),
             ContainsSubstring("i8 cannot hold 1.5"));
  CHECK_THAT(errorOf(readValue("4xi8=@" + data + "typed_i8.pb")), ContainsSubstring("holds 3xi8"));
}

TEST_CASE("what is written reads back") {
  std::string path = scratchPath(GENERATE("out.npy", "out.pb"));
  std::string literal = GENERATE("f64=0.1", "2x0xf32=", "2xf16=0.5 -7", "1x2xui16=[65535 1]",
                                 "2xi1=0 1", "1xcomplex<f64>=(1,-2)");
  CHECK(llvm::toString(writeTensor(path, valueOf(readValue(literal)))).empty());
  CHECK(shown("@" + path) == literal);
}

TEST_CASE("a picture is laid out as the model wants") {
  std::string file = "@" + data + "counts.png";
  CHECK(shown(file, wanting("?x3x?x?xui8")) == "1x3x2x4xui8=[[[0 30 60 90][120 150 180 210]]"
                                               "[[10 40 70 100][130 160 190 220]]"
                                               "[[20 50 80 110][140 170 200 230]]]");
  CHECK(shown(file, wanting("2x2x3xui8")) ==
        "2x2x3xui8=[[30 40 50][60 70 80]][[150 160 170][180 190 200]]");
  CHECK(valueOf(readValue(file, wanting("1x1x6x?xf16"))).describe() == "1x1x6x12xf16");
  CHECK_THAT(errorOf(readValue(file, wanting("1x5x8x8xf32"))),
             ContainsSubstring("1 or 3 channels"));

  ReadOptions options = wanting("1x?x?x3xf32");
  CHECK(valueOf(readValue(file, options)).number(1) == 10.0F / 255);
  options.normalize = "imagenet";
  CHECK(std::abs(valueOf(readValue(file, options)).number(1) + 1.860644) < 1e-6);
}

TEST_CASE("every scale keeps a picture's brightness") {
  for (int height = 2; height <= 40; ++height) {
    CAPTURE(height);
    Tensor grey = valueOf(
        readValue("@" + data + "orientation_1.jpg", wanting(std::to_string(height) + "x?xui8")));
    double sum = 0;
    for (uint8_t value : grey.elements<uint8_t>())
      sum += value;
    CHECK(std::abs(sum / static_cast<double>(grey.elementCount()) - 125) < 2);
  }
}

TEST_CASE("a picture of another format is refused, whatever its name") {
  CHECK_THAT(errorOf(readValue("@" + scratchFile("grey.png", "P5 2 2 255 ab"))),
             ContainsSubstring("not a JPEG or PNG"));
}

TEST_CASE("a photo is turned upright") {
  int orientation = GENERATE(1, 2, 3, 4, 5, 6, 7, 8);
  Tensor grey = valueOf(readValue(
      "@" + data + "orientation_" + std::to_string(orientation) + ".jpg", wanting("?x?xui8")));
  REQUIRE(grey.describe() == "16x24xui8");
  for (int64_t block = 0; block < 6; ++block)
    CHECK(grey.integer(block / 3 * 8 * 24 + block % 3 * 8) == 50 * block);
}

TEST_CASE("sound is mixed down and cut into frames") {
  std::string file = "@" + data + "ramp.wav";
  CHECK(shown(file, wanting("?x?xf32")) == "1x5xf32=[0.125 0.25 0.375 0.5 0.625]");
  ReadOptions options = wanting("3xf32");
  CHECK_THAT(errorOf(readValue(file, options)), ContainsSubstring("--frame"));
  options.frame = 2;
  options.frameContext = 1;
  CHECK(shown(file, options) == "3x3xf32=[0 0.125 0.25][0.25 0.375 0.5][0.5 0.625 0]");
}

TEST_CASE("resampling keeps a tone") {
  Tensor sound = valueOf(readValue("@" + data + "tone.wav", {.sampleRate = 16000}));
  REQUIRE(sound.describe() == "800xf32");
  double worst = 0;
  for (int index = 200; index < 600; ++index)
    worst = std::max(worst,
                     std::abs(sound.number(index) - std::sin(std::numbers::pi * index / 16) / 2));
  CHECK(worst < 1e-3);
}

TEST_CASE("a damaged file gives a usable tensor or an error") {
  std::string file =
      GENERATE("plain.npy", "column_major.npy", "complex_big_endian.npy", "raw.pb", "typed_i8.pb",
               "two.npz", "two.safetensors", "counts.png", "orientation_6.jpg", "ramp.wav");
  std::string bytes = contentsOf(data + file);
  for (int seed = 0; seed < fuzzRounds(); ++seed) {
    CAPTURE(file, seed);
    std::string path = scratchFile(file, mutate(bytes, seed));
    llvm::Expected<Tensor> tensor = readValue("@" + path, wanting("3x4x?xf32", "counts"));
    if (tensor)
      REQUIRE(findDifference(*tensor, *tensor) == std::nullopt);
    else
      REQUIRE_THAT(errorOf(std::move(tensor)), ContainsSubstring(path));
  }
}

TEST_CASE("a damaged literal is refused, or prints as one that reads back") {
  std::string literal = GENERATE("x=2x2xf32=[1 2.5][3e2 -4]", "3xi64=1,-20,0x30", "2xbf16=0.1");
  for (int seed = 0; seed < fuzzRounds(); ++seed) {
    std::string value = splitName(mutate(literal, seed)).value;
    CAPTURE(value);
    std::optional<TensorSpec> spec = parseTensorType(llvm::StringRef(value).split('=').first);
    if (value == "-" || (spec && llvm::any_of(spec->shape, [](int64_t size) { return size > 99; })))
      continue;
    if (std::optional<Tensor> tensor = llvm::expectedToOptional(readValue(value)))
      REQUIRE(findDifference(valueOf(readValue(formatTensor(*tensor, INT64_MAX))), *tensor,
                             {0, 0, 0}) == std::nullopt);
  }
}
