#include "cli/io/compare.h"
#include "cli/io/labels.h"
#include "cli/io/output_file.h"
#include "cli/io/print.h"
#include "cli/io/values.h"
#include "io/error.h"
#include "io/json.h"
#include "tests/io/support.h"

#include <filesystem>

using namespace mlc::io;
using namespace mlc::testing;

namespace {

Tensor tensor(const std::string &literal) { return valueOf(readValue(literal)); }

std::string difference(const std::string &actual, const std::string &expected) {
  return findDifference(tensor(actual), tensor(expected)).value_or("none");
}

std::string writeText(const std::string &path, const std::string &text, bool fails = false) {
  return llvm::toString(writeFile(path, [&](llvm::raw_ostream &out) {
    out << text;
    return fails ? failure("interrupted") : llvm::Error::success();
  }));
}

} // namespace

TEST_CASE("a large result is summarised") {
  CHECK(formatTensor(tensor("2x5xf32=1,2,3,nan,9,-4,0,0,1,6"), 8) ==
        "2x5xf32=1 2 3 nan ... 0 0 1 6 (min -4, max 9 at 4, mean 2, 1 nan)");
}

TEST_CASE("JSON holds any name and any number") {
  CHECK(formatJson("a\"\n", tensor("1x3xf32=0.1,-inf,nan")) ==
        R"({"name":"a\"\n","type":"f32","shape":[1,3],"data":[0.1,"-inf","nan"]})");
}

TEST_CASE("control characters do not reach the terminal") {
  CHECK(printable("é\x1b[2J\xC2\x9B\xFF\n") == "é\\x1b[2J\\xc2\\x9b\\xff\n");
}

TEST_CASE("comparison finds every kind of difference") {
  CHECK(difference("3xf32=1.0005,inf,nan", "3xf32=1,inf,nan") == "none");
  CHECK(difference("2x2xf32=1.01,2,3.5,4", "2x2xf32=1,2,3,4") ==
        "2 of 4 elements differ, most at [1, 0]: it is 3.5, but 3 was expected");
  CHECK(difference("2xf32=1", "1x2xf32=1") == "it is 2xf32, but 1x2xf32 was expected");
  CHECK(difference("f32=nan", "f32=1") != "none");
  CHECK(difference("f32=1", "f32=nan") != "none");
  CHECK(difference("f32=1e38", "f32=inf") != "none");
  CHECK(difference("i64=9007199254740993", "i64=9007199254740992") != "none");
  CHECK(difference("complex<f32>=1,2", "complex<f32>=1,3") != "none");
}

TEST_CASE("a step is a slice along the first axis") {
  CHECK(formatTensor(tensor("2x2xi32=1,2,3,4").slice(1)) == "2xi32=3 4");
}

TEST_CASE("labels read the same however they were saved") {
  auto [name, bytes] = GENERATE(table<std::string, std::string>({
      {"a.txt", "é b\nc"},
      {"a.txt", "\xEF\xBB\xBFé b \r\n\r\nc\r\n\r\n"},
      {"a.txt", "é b\rc\r"},
      {"a.txt", std::string("\xFF\xFE\xE9\0 \0b\0\n\0c\0", 12)},
      {"a.JSON", R"(["é b", "c"])"},
      {"a.json", R"({"id2label": {"1": "c", "0": "\u00e9 b"}})"},
  }));
  CHECK(valueOf(readLabels(scratchFile(name, bytes))) == std::vector<std::string>{"é b", "c"});
}

TEST_CASE("damaged labels are refused by their file's name, or are all text") {
  auto [name, bytes] = GENERATE(table<std::string, std::string>({
      {"a.txt", std::string("\xFF\xFE\xE9\0\r\0\n\0=\xD8\0\xDE", 12)},
      {"a.json", R"({"id2label": {"1": "c\\", "0": "\ud840\udc00 b"}})"},
  }));
  for (int seed = 0; seed < fuzzRounds(); ++seed) {
    CAPTURE(name, seed);
    auto labels = readLabels(scratchFile(name, mutate(bytes, seed)));
    if (labels)
      REQUIRE(
          llvm::all_of(*labels, [](llvm::StringRef label) { return llvm::json::isUTF8(label); }));
    else
      REQUIRE_THAT(errorOf(std::move(labels)), ContainsSubstring(name));
  }
}

TEST_CASE("JSON escapes are read in every plane") {
  CHECK(valueOf(parseJson(R"("\ud83d\ude00\ud840\udc00\udb40\udc01\u00e9\u00e9\\ud840\"[")"))
            .getAsString()
            ->str() == "\U0001F600\U00020000\U000E0001éé\\ud840\"[");
}

TEST_CASE("unreadable text is refused with its cause") {
  CHECK_THAT(errorOf(readLabels(scratchFile("a.txt", "a\n\xE9\n"))),
             ContainsSubstring("a.txt:2: this is not UTF-8"));
  CHECK_THAT(errorOf(parseJson(std::string(1000000, '['))), ContainsSubstring("nested"));
  CHECK_THAT(errorOf(readFile(scratchFile("a.npy", "version https://git-lfs.github.com/spec/v1"))),
             ContainsSubstring("Git LFS pointer"));
}

TEST_CASE("the highest scores of each row are named") {
  Tensor scores = tensor("2x3x1xf32=1,3,2,5,5,-1");
  CHECK(valueOf(formatTop(scores, 2, {"a", "b", "c"})) ==
        "    1     3.0000  b\n    2     2.0000  c\n\n    0     5.0000  a\n    1     5.0000  b\n");
  CHECK_THAT(errorOf(formatTop(scores, 2, {"a", "b"})), ContainsSubstring("2 labels"));
}

TEST_CASE("a failed write leaves the earlier file, and nothing else") {
  namespace fs = std::filesystem;
  std::string folder = scratchPath("100%");
  fs::create_directory(folder);
  CHECK(writeText(folder + "/a", "old").empty());
  CHECK_THAT(writeText(folder + "/a", "new", /*fails=*/true), ContainsSubstring("interrupted"));
  CHECK(contentsOf(folder + "/a") == "old");
  CHECK(std::distance(fs::directory_iterator(folder), {}) == 1);
}

TEST_CASE("a write follows a link and keeps the permissions") {
  namespace fs = std::filesystem;
  std::string target = scratchFile("target", "old");
  fs::permissions(target, fs::perms::owner_all);
  fs::create_symlink(target, scratchPath("link"));
  CHECK(writeText(scratchPath("link"), "new").empty());
  CHECK(contentsOf(target) == "new");
  CHECK(fs::status(target).permissions() == fs::perms::owner_all);
}
