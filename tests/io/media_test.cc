// Pictures and recordings that are put together byte by byte.
#include "cli/io/print.h"
#include "cli/io/values.h"
#include "tests/io/support.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CRC.h"

#include <filesystem>

using namespace mlc::io;
using namespace mlc::testing;
using namespace std::string_literals;

namespace {

std::string little(uint64_t number, int bytes) {
  std::string text;
  for (int i = 0; i < bytes; ++i)
    text += static_cast<char>(number >> 8 * i);
  return text;
}

std::string big(uint64_t number, int bytes) {
  std::string text = little(number, bytes);
  return {text.rbegin(), text.rend()};
}

std::string chunk(const std::string &type, const std::string &data) {
  std::string checked = type + data;
  return big(data.size(), 4) + checked + big(llvm::crc32(llvm::arrayRefFromStringRef(checked)), 4);
}

// A zlib stream of one stored block.
std::string deflate(const std::string &bytes) {
  uint32_t low = 1, high = 0;
  for (unsigned char byte : bytes) {
    low = (low + byte) % 65521;
    high = (high + low) % 65521;
  }
  return "\x78\x01\x01" + little(bytes.size(), 2) + little(~bytes.size(), 2) + bytes +
         big(high << 16 | low, 4);
}

enum Colours : uint8_t { Grey = 0, Rgb = 2, GreyAlpha = 4, RgbAlpha = 6 };

// Of 16 bits a sample.
struct Png {
  int64_t width, height;
  Colours colours;
  std::vector<int> samples;
  std::string beforeData, afterData;

  std::string bytes() const {
    std::string rows;
    for (size_t i = 0; i < samples.size(); ++i)
      rows += (i % (samples.size() / height) == 0 ? "\0"s : "") + big(samples[i], 2);
    return "\x89PNG\r\n\x1A\n" +
           chunk("IHDR",
                 big(width, 4) + big(height, 4) + big(16, 1) + big(colours, 1) + big(0, 3)) +
           beforeData + chunk("IDAT", deflate(rows)) + afterData + chunk("IEND", "");
  }
};

std::string exifOf(int orientation) {
  return "MM\0*"s + big(8, 4) + big(1, 2) + big(0x0112, 2) + big(3, 2) + big(1, 4) +
         big(orientation, 2) + big(0, 6);
}

llvm::Expected<Tensor> readPicture(const std::string &bytes, const std::string &type,
                                   const std::string &normalize = "unit") {
  return readValue(type + "=@" + scratchFile("picture.png", bytes), {.normalize = normalize});
}

std::string shown(const Png &png, const std::string &type) {
  return formatTensor(valueOf(readPicture(png.bytes(), type)));
}

// Of one channel of 8 bits.
std::string wavHeader(int rate, int64_t samples) {
  return "RIFF" + little(36 + samples, 4) + "WAVEfmt " + little(16, 4) + little(1, 2) +
         little(1, 2) + little(rate, 4) + little(rate, 4) + little(1, 2) + little(8, 2) + "data" +
         little(samples, 4);
}

} // namespace

TEST_CASE("a 16-bit PNG keeps every bit") {
  CHECK(shown({2, 1, Grey, {1, 0x1234}}, "?x?xui16") == "1x2xui16=[1 4660]");
  CHECK(shown({2, 1, GreyAlpha, {1, 9, 65535, 0}}, "?x?xi32") == "1x2xi32=[1 65535]");
  CHECK(shown({1, 1, Grey, {258}}, "?x?x3xui16") == "1x1x3xui16=[[258 258 258]]");
  CHECK(shown({1, 1, Rgb, {1, 2, 259}}, "?x?x3xui16") == "1x1x3xui16=[[1 2 259]]");
  CHECK(shown({1, 1, RgbAlpha, {1, 2, 259, 7}}, "?x?x3xui16") == "1x1x3xui16=[[1 2 259]]");
  CHECK(shown({3, 1, Grey, {128, 129, 65535}}, "?x?xui8") == "1x3xui8=[0 1 255]");
  // Scaled, and cropped at the centre.
  CHECK(shown({2, 2, Grey, {259, 259, 259, 259}}, "1x1xui16") == "1x1xui16=[259]");
  CHECK(shown({3, 1, Grey, {1, 2, 3}}, "1x1xui16") == "1x1xui16=[2]");

  std::string dim = Png{2, 1, Grey, {1, 65535}}.bytes();
  Tensor unit = valueOf(readPicture(dim, "?x?xf32")),
         none = valueOf(readPicture(dim, "?x?xf32", "none"));
  CHECK(unit.number(0) == 1.0F / 65535);
  CHECK(unit.number(1) == 1);
  CHECK(none.number(0) == 1.0F / 257);
  CHECK(none.number(1) == 255);
}

TEST_CASE("a PNG is turned upright by its eXIf chunk") {
  auto [orientation, upright] = GENERATE(table<int, std::string>({
      {1, "2x3xui16=[1 2 3][4 5 6]"},
      {2, "2x3xui16=[3 2 1][6 5 4]"},
      {3, "2x3xui16=[6 5 4][3 2 1]"},
      {4, "2x3xui16=[4 5 6][1 2 3]"},
      {5, "3x2xui16=[1 4][2 5][3 6]"},
      {6, "3x2xui16=[4 1][5 2][6 3]"},
      {7, "3x2xui16=[6 3][5 2][4 1]"},
      {8, "3x2xui16=[3 6][2 5][1 4]"},
  }));
  std::vector<int> samples = {1, 2, 3, 4, 5, 6};
  std::string exif = chunk("eXIf", exifOf(orientation));
  CHECK(shown({3, 2, Grey, samples, exif}, "?x?xui16") == upright);
  CHECK(shown({3, 2, Grey, samples, "", exif}, "?x?xui16") == upright);
}

TEST_CASE("a JPEG's orientation is found behind any segment") {
  auto segment = [](char marker, const std::string &content) {
    return "\xFF"s + marker + big(content.size() + 2, 2) + content;
  };
  std::string decoy = segment('\xE1', "Exif\0\0"s + exifOf(1));
  std::string first = GENERATE_COPY(
      segment('\xFE', "a comment"), segment('\xFE', decoy), "\xFF\xFF" + segment('\xFE', ""),
      segment('\xE1', "http://ns.adobe.com/xap/1.0/\0<x/>"s), segment('\xDD', big(0, 2)),
      segment('\xDB', '\3' + std::string(64, '\1')),
      segment('\xE2', std::string(65000, '\xFF')) + segment('\xED', std::string(65000, 'x')));
  std::string photo = contentsOf("tests/io/data/orientation_6.jpg");
  Tensor upright = valueOf(readPicture(photo, "?x?xui8"));
  Tensor found = valueOf(readPicture(photo.insert(2, first), "?x?xui8"));
  CHECK(found.describe() == "16x24xui8");
  CHECK(found.bytes() == upright.bytes());
}

TEST_CASE("a picture past the limit is refused by its header") {
  int64_t side = GENERATE(as<int64_t>(), 16385, 100000, 0xFFFFFFFF);
  CHECK_THAT(errorOf(readPicture(Png{side, side, RgbAlpha}.bytes(), "?x?xf32")),
             ContainsSubstring(std::to_string(side) + ", but must have 1 to 268435456 pixels"));
}

TEST_CASE("a damaged 16-bit PNG with an orientation gives a picture or an error") {
  std::string bytes = Png{1, 2, Rgb, {1, 2, 3, 4, 5, 6}, chunk("eXIf", exifOf(7))}.bytes();
  for (int seed = 0; seed < fuzzRounds(); ++seed) {
    CAPTURE(seed);
    if (llvm::Expected<Tensor> picture = readPicture(mutate(bytes, seed), "3x4x4xf32"))
      REQUIRE(picture->describe() == "3x4x4xf32");
    else
      REQUIRE_THAT(errorOf(std::move(picture)), ContainsSubstring("picture.png"));
  }
}

TEST_CASE("resampling keeps a recording's duration, to its last sample") {
  int from = GENERATE(8000, 11025, 44100, 48000);
  int to = GENERATE(16000, 22050, 48000, 96000);
  int length = GENERATE_COPY(from, 147, 1000);
  CAPTURE(from, to, length);
  std::string path =
      scratchFile("level.wav", wavHeader(from, length) + std::string(length, '\xC0'));
  Tensor sound = valueOf(readValue("@" + path, {.sampleRate = to}));
  CHECK(sound.elementCount() == (int64_t{length} * to + from - 1) / from);
  CHECK(sound.number(sound.elementCount() - 1) > 0.01);
}

TEST_CASE("a recording past the limit is refused, but not one whose header only says so") {
  auto [samples, rate] = GENERATE(table<int64_t, int>({{(1LL << 31) + 2, 0}, {1LL << 30, 48000}}));
  std::string path = scratchFile("long.wav", wavHeader(8000, samples) + std::string(10, '\x80'));
  CHECK(valueOf(readValue("@" + path, {.sampleRate = rate})).elementCount() == (rate ? 60 : 10));
  // The hole takes no room on the disk.
  std::filesystem::resize_file(path, 44 + samples);
  CHECK_THAT(errorOf(readValue("@" + path, {.sampleRate = rate})),
             ContainsSubstring(rate ? "longer than 44739 s" : "longer than 268435 s"));
  std::filesystem::remove(path);
}
