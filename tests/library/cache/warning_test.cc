#include "tests/runtime/api.h"

#include <algorithm>

namespace fs = std::filesystem;

namespace mlc::test {
namespace {

TEST_CASE("the command says why a large model was not cached") {
  fs::path folder = makeFolder();
  // What `mlc inspect` prints on standard error for a model with that many weights.
  auto warning = [&](int64_t bytes, const std::string &setup, const std::string &flags = "") {
    writeFile(folder / "m.onnxtxt",
              R"(<ir_version: 10, opset_import: ["" : 21]> main (int64 i) => (int8 y) <int8[)" +
                  std::to_string(bytes) + R"(] w = ["location": "w"]> { y = Gather(w, i) })");
    writeFile(folder / "w", "");
    fs::resize_file(folder / "w", bytes);
    std::string script = "ROOT=$PWD; cd '" + folder.native() + "'; rm -rf mlc; " + setup +
                         "; XDG_CACHE_HOME=$PWD $ROOT/mlc inspect m.onnxtxt " + flags +
                         " >/dev/null 2>err";
    CHECK(std::system(script.c_str()) == 0);
    return readFile(folder / "err");
  };
  constexpr int64_t large = 64 << 20;
  CHECK(warning(large, "true").empty());
  // The command waits for its entry, which it writes in the background.
  CHECK(std::ranges::any_of(
      fs::directory_iterator(folder / "mlc"),
      [](const fs::directory_entry &file) { return file.file_size() > large; }));
  CHECK_THAT(warning(large, "ulimit -f 4096"),
             ContainsSubstring("mlc: 'm.onnxtxt' was not cached") &&
                 ContainsSubstring("File too large"));
  CHECK_THAT(warning(large, "touch mlc"), ContainsSubstring("cannot write in"));
  CHECK(warning(large, "touch mlc", "--no-cache").empty());
  CHECK(warning(1000, "touch mlc").empty());
  fs::remove_all(folder);
}

} // namespace
} // namespace mlc::test
