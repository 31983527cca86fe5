// A host may have any locale when it loads a model.
#include "tests/frontend/files.h"
#include "tests/support/model.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

#include <catch2/catch_test_macros.hpp>
#include <clocale>

namespace mlc::test {
namespace {

// Few machines have such a locale installed, but glibc comes with the program that makes one.
locale_t withDecimalComma() {
  Folder folder;
  std::string characters = folder.write("characters", "CHARMAP\n<U002C> \\x2c\nEND CHARMAP\n");
  std::string source = folder.write("source", "LC_NUMERIC\ndecimal_point \"<U002C>\"\n"
                                              "thousands_sep \"\"\ngrouping -1\nEND LC_NUMERIC\n");
  std::string root = llvm::sys::path::parent_path(source).str();
  llvm::ErrorOr<std::string> program = llvm::sys::findProgramByName("localedef");
  REQUIRE(program);
  llvm::sys::ExecuteAndWait(*program, {*program, "--force", "--quiet", "--charmap=" + characters,
                                       "--inputfile=" + source, root + "/comma"});
  setenv("LOCPATH", root.c_str(), 1);
  const char *name = std::setlocale(LC_NUMERIC, "comma");
  unsetenv("LOCPATH");
  REQUIRE(name);
  locale_t locale = duplocale(LC_GLOBAL_LOCALE);
  std::setlocale(LC_NUMERIC, "C");
  return locale;
}

TEST_CASE("a text model keeps its fractions under a decimal comma, and the host its locale") {
  std::string text;
  {
    locale_t comma = withDecimalComma();
    locale_t previous = uselocale(comma);
    llvm::scope_exit restore([&] { freelocale(uselocale(previous)); });
    REQUIRE(std::strtod("0,5", nullptr) == 0.5);
    text = importText(18, "(float[1] x) => (float[] y) <float c = {2.5}> "
                          "{ r = LeakyRelu<alpha = 0.25>(x) y = Mul(r, c) }");
    CHECK(uselocale(nullptr) == comma);
  }
  requireClose(Model(text, plain).call(tensors({"1xf32=-8"})), tensors({"1xf32=-5"}));
}

} // namespace
} // namespace mlc::test
