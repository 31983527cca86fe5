#include "tests/simplify/simplify_text.h"

#include "compiler/compiler.h"

#include "mlir/Parser/Parser.h"

#include <catch2/catch_test_macros.hpp>

namespace mlc::test {

std::string simplifyText(const std::string &text, const CompileOptions &options) {
  std::unique_ptr<mlir::MLIRContext> context = createContext();
  auto module = mlir::parseSourceString<mlir::ModuleOp>(text, context.get());
  REQUIRE(module);
  REQUIRE(llvm::toString(emitStage(*module, options, "simplify", llvm::nulls())).empty());
  std::string printed;
  llvm::raw_string_ostream out(printed);
  module->print(out);
  return printed;
}

} // namespace mlc::test
