#include "cli/io/table.h"

#include "cli/io/literal.h"
#include "cli/io/print.h"
#include "tests/io/support.h"

#include <catch2/matchers/catch_matchers_string.hpp>

using namespace mlc::io;
using namespace mlc::testing;
using Catch::Matchers::ContainsSubstring;

namespace {

// The table, or the message that refuses it.
std::string shown(const std::string &text, const TensorSpec &wanted = {.shape = {-1, -1}},
                  const std::string &column = "") {
  llvm::Expected<Tensor> table = parseTable(text, column, wanted);
  return table ? formatTensor(*table) : toString(table.takeError());
}

} // namespace

TEST_CASE("a table reads the same however it was saved") {
  for (const char *text :
       {"1.5,2\n,4\n", "a,b\r\n1.5, 2\r\n\r\nNA,\"4\"", "\"a;\",\"b\"\n1.5,2\nNaN,4",
        "a;b\n1,5;2\n;4\n", "1.5\t2\n?\t4\n\n", ",a,b\n0,1.5,2\n1,#N/A,4\n"}) {
    CAPTURE(text);
    CHECK(shown(text) == "2x2xf32=[1.5 2][nan 4]");
  }
  CHECK(shown("a,b\n") == "0x2xf32=");
}

TEST_CASE("a header names the column of an input") {
  const std::string text = "town,age,member\nOslo,31,True\nLima,9007199254740993,false\n";
  CHECK(shown(text, {"age", i64Type, {-1, 1}}) == "2x1xi64=[31][9007199254740993]");
  CHECK(shown(text, {"x", f32Type, {-1}}, "member") == "2xf32=1 0");
  CHECK_THAT(shown(text, {}, "height"), ContainsSubstring("no column named 'height'"));
  CHECK_THAT(shown(text), ContainsSubstring("row 2, column 1: 'Oslo' is not a number"));
}

TEST_CASE("a table that is damaged or ambiguous is refused") {
  CHECK_THAT(shown(""), ContainsSubstring("no rows"));
  CHECK_THAT(shown("1,2\n3\n"), ContainsSubstring("row 2 has 1 columns"));
  CHECK_THAT(shown("1,\"2\n"), ContainsSubstring("quotation mark"));
  CHECK_THAT(shown("1,x\n3,4\n"), ContainsSubstring("'x' is not a number"));
  CHECK_THAT(shown("1,500;2\n"), ContainsSubstring("may group thousands"));
  CHECK_THAT(shown("1.500;2,5\n"), ContainsSubstring("has a point"));
  CHECK_THAT(shown("a\r\n1\r\n\r\n3\r\n"), ContainsSubstring("may be a missing value"));
  CHECK_THAT(shown("0,1\n5.0,6.5\n"), ContainsSubstring("the columns' numbers"));
  CHECK(shown("0,1\n5,6.5\n") == "2x2xf32=[0 1][5 6.5]");
  CHECK_THAT(shown("1,\n", {.type = i64Type}), ContainsSubstring("no missing value"));
}
