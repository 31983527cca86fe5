// The end of docs/operators.md is generated from the table of operators.
#include "frontend/onnx/operators/table.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"

#include <catch2/catch_test_macros.hpp>
#include <fstream>
#include <onnx/defs/schema.h>

namespace mlc::importer {
namespace {

constexpr const char *kPage = "docs/operators.md";
constexpr llvm::StringLiteral kMarker =
    "<!-- The rest is generated: tools/bazel run //tests/frontend -- '[update]' -->\n";

std::string generatedPart() {
  std::map<std::string, std::set<int>> versions;
  for (const onnx::OpSchema &schema : onnx::OpSchemaRegistry::get_all_schemas_with_history())
    if (schema.domain().empty() || schema.domain() == kMachineLearning)
      versions[schema.Name()].insert(schema.SinceVersion());
  std::string text;
  for (const Family &family : operatorTable()) {
    if (const Operator &first = family.operators.front(); !first.domain.empty() || first.schema) {
      text += "\n### " + family.title.str() +
              "\n\n| Operator | Domain | Notes |\n| --- | --- | --- |\n";
      for (const Operator &row : family.operators) {
        text += llvm::formatv("| {0} | {1} | {2} |\n", row.name,
                              row.domain.empty() ? "the default" : row.domain, row.note);
        if (row.domain == kMachineLearning)
          versions.erase(row.name.str());
      }
      continue;
    }
    text += "\n### " + family.title.str() +
            "\n\n| Operator | From opset | Notes |\n| --- | --- | --- |\n";
    for (const Operator &row : family.operators) {
      auto schema = versions.extract(row.name.str());
      INFO(row.name.str() << " must be an operator of ONNX, with one row");
      REQUIRE(schema);
      text += llvm::formatv(
          "| {0} | {1} | {2} |\n", row.name, std::max(*schema.mapped().begin(), 6),
          row.import == byFunctionBody ? "Expands to ONNX's own definition." : row.note);
    }
  }
  return text + "\n### Not supported\n\n" + llvm::join(llvm::make_first_range(versions), ", ") +
         ".\n";
}

std::string read(const std::string &path) {
  auto file = llvm::MemoryBuffer::getFile(path);
  REQUIRE(file);
  return (*file)->getBuffer().str();
}

std::string updated(llvm::StringRef page) {
  return (page.split(kMarker).first + kMarker + generatedPart()).str();
}

TEST_CASE("the support page is current") {
  INFO(kMarker.str());
  CHECK((read(kPage) == updated(read(kPage))));
}

TEST_CASE("rewrite the support page", "[.update]") {
  const char *root = std::getenv("BUILD_WORKSPACE_DIRECTORY");
  REQUIRE(root);
  std::string path = std::string(root) + "/" + kPage;
  std::string page = updated(read(path));
  REQUIRE((std::ofstream(path) << page).good());
}

} // namespace
} // namespace mlc::importer
