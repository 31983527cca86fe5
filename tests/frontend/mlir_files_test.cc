// MLIR text and bytecode as tools and people write them.
#include "tests/frontend/files.h"
#include "tests/io/support.h"
#include "tests/support/model.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "llvm/ADT/StringExtras.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

namespace mlc::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::EndsWith;
using llvm::StringRef;

std::string withResource(StringRef digits) {
  return R"(func.func @main() -> (tensor<2xf32>, tensor<2xf32>) {
  %a = arith.constant dense_resource<w> : tensor<2xf32>
  %b = arith.constant dense_resource<w> : tensor<2xf32>
  return %a, %b : tensor<2xf32>, tensor<2xf32>
}
{-#
  dialect_resources: { builtin: { unused: "0x0400000000", w: "0x04000000)" +
         digits.str() + "\" } }\n#-}\n";
}

std::string errorFor(StringRef text) { return loadError(Folder().write("model.mlir", text)); }

TEST_CASE("resources load from text, however it was saved, and from bytecode") {
  Folder folder;
  std::string text = withResource("0000803F000020c0");
  llvm::SmallVector<StringRef> lines;
  StringRef(text).split(lines, '\n');

  mlir::MLIRContext context;
  LoadedModel model = llvm::cantFail(loadModel(context, folder.write("first.mlir", text)));
  std::string bytecode;
  llvm::raw_string_ostream stream(bytecode);
  REQUIRE(succeeded(mlir::writeBytecodeToFile(*model.module, stream)));

  for (const std::string &saved :
       {text, "\xEF\xBB\xBF" + llvm::join(lines, "\r\n"), llvm::join(lines, "\n  "), bytecode})
    requireClose(Model(load(folder.write("model.mlir", saved)), plain).call({}),
                 tensors({"2xf32=1,-2.5", "2xf32=1,-2.5"}));
  CHECK_THAT(errorFor(bytecode.substr(0, bytecode.size() / 2)), ContainsSubstring("model.mlir"));
}

TEST_CASE("weights that are missing or damaged are refused by name") {
  CHECK_THAT(errorFor(withResource("0000803F")), ContainsSubstring("'w' has 4 bytes"));
  CHECK_THAT(errorFor(withResource("0000803F000020cg")),
             ContainsSubstring("'w' is not a string of hexadecimal"));
  CHECK_THAT(errorFor(StringRef(withResource("")).split("{-#").first),
             ContainsSubstring("model.mlir:2:8: the weight 'w' was elided"));
}

TEST_CASE("damaged text with resources is refused by its file's name, or loads") {
  Folder folder;
  for (int seed = 0; seed < testing::fuzzRounds(); ++seed) {
    CAPTURE(seed);
    std::string text = testing::mutate(withResource("0000803F000020c0"), seed);
    if (llvm::Expected<std::string> loaded = tryLoad(folder.write("model.mlir", text)); !loaded)
      REQUIRE_THAT(llvm::toString(loaded.takeError()), ContainsSubstring("model.mlir"));
  }
}

TEST_CASE("the parser's and the verifier's errors show their line") {
  CHECK_THAT(errorFor("func.func @f() {\r\n\tx.y\r\n}"),
             ContainsSubstring("model.mlir:2:2: ") && EndsWith("\n\tx.y\n\t^"));
  for (std::string given : {"", " loc(unknown)", " loc(#far)", R"( loc("a(b"("net.py":1:1)))"}) {
    std::string line = "  return %x : i32" + given;
    CHECK_THAT(
        errorFor("#far = loc(\"net.py\":9:9)\nfunc.func @f(%x: i32) -> f32 {\n" + line + "\n}"),
        ContainsSubstring("model.mlir:3:3: type of return") && EndsWith(line + "\n  ^"));
  }
  CHECK_THAT(errorFor("func.func @f() { return loc(7) }"), ContainsSubstring("model.mlir:1:29: "));
}

TEST_CASE("a quoted line is short, and safe for a terminal") {
  CHECK_THAT(errorFor("func.func @\"\x1b[2J\xff\u202e\u00e9\"() { x.y }"),
             EndsWith("\nfunc.func @\"\\x1b[2J\\xff\\xe2\\x80\\xae\u00e9\"() { x.y }\n" +
                      std::string(42, ' ') + "^"));
  std::string filler(1 << 20, ' ');
  std::string error = errorFor("func.func @f() {" + filler + "x.y" + filler + "}");
  CHECK(error.size() < 1000);
  CHECK_THAT(error, ContainsSubstring("\n..." + filler.substr(0, 200) + "x.y ") &&
                        EndsWith(" ...\n" + filler.substr(0, 203) + "^"));
}

TEST_CASE("damaged text with locations is refused at a place in its own file, or loads") {
  Folder folder;
  for (int seed = 0; seed < testing::fuzzRounds(); ++seed) {
    CAPTURE(seed);
    std::string text = testing::mutate(R"(func.func @f(%x: i32 loc("x")) -> i32 {
  %y = arith.addi %x, %x : i32 loc("net.py":1:2)
  return %y : i32 loc(unknown)
})",
                                       seed);
    llvm::Expected<std::string> loaded = tryLoad(folder.write("model.mlir", text));
    if (!loaded)
      REQUIRE_THAT(llvm::toString(loaded.takeError()),
                   ContainsSubstring("model.mlir:") || ContainsSubstring("is empty") ||
                       ContainsSubstring("no public func.func"));
  }
}

TEST_CASE("arguments keep the names that they have in the text") {
  CHECK_THAT(load(Folder().write("model.mlir", "func.func @f(%image: tensor<?xf32>) -> "
                                               "tensor<?xf32> { return %image : tensor<?xf32> }")),
             ContainsSubstring(R"({mlc.dim_names = [""], mlc.name = "image"})") &&
                 ContainsSubstring("result0"));
}

TEST_CASE("other dialects get advice on exporting") {
  CHECK_THAT(errorFor("func.func @f(%x: !torch.vtensor<[2],f32>) { return }"),
             ContainsSubstring("linalg-on-tensors"));
  CHECK_THAT(errorFor("func.func @f() { tm_tensor.scan }"), ContainsSubstring("torch.onnx.export"));
  CHECK_THAT(errorFor(R"(func.func @f() { "stablehlo.add"() : () -> () })"),
             ContainsSubstring("stablehlo-legalize-to-linalg"));
  CHECK_THAT(errorFor("util.func @f() { util.return }"), ContainsSubstring("IREE"));
}

TEST_CASE("text that cannot run says why") {
  CHECK_THAT(errorFor(""), ContainsSubstring("is empty"));
  CHECK_THAT(errorFor("module {}"), ContainsSubstring("no public func.func"));
  CHECK_THAT(errorFor(StringRef("\xFF\xFEm\0", 4)), ContainsSubstring("UTF-16"));
  CHECK_THAT(errorFor("func.func @f() attributes {a = " + std::string(100000, '[')),
             ContainsSubstring("model.mlir:1:231: ") && ContainsSubstring("limit of 200"));
}

} // namespace
} // namespace mlc::test
