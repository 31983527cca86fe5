#include "tests/frontend/files.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <catch2/catch_test_macros.hpp>
#include <fstream>

namespace mlc::test {

namespace fs = llvm::sys::fs;
using llvm::StringRef;

Folder::Folder() {
  llvm::SmallString<128> path;
  REQUIRE_FALSE(fs::createUniqueDirectory("mlc-frontend", path));
  root = path.str();
}

Folder::~Folder() { std::ignore = fs::remove_directories(root); }

std::string Folder::prepare(StringRef name) const {
  std::string path = root + "/" + name.str();
  REQUIRE_FALSE(fs::create_directories(llvm::sys::path::parent_path(path)));
  REQUIRE_FALSE(fs::remove(path));
  return path;
}

std::string Folder::write(StringRef name, StringRef bytes) const {
  std::string path = prepare(name);
  REQUIRE((std::ofstream(path, std::ios::binary) << std::string_view(bytes)).good());
  return path;
}

std::string Folder::link(StringRef name, StringRef target) const {
  std::string path = prepare(name);
  REQUIRE_FALSE(fs::create_link(target, path));
  return path;
}

llvm::Expected<std::string> tryLoad(StringRef path, const LoadOptions &options) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  llvm::Expected<LoadedModel> model = loadModel(context, path, options);
  if (!model)
    return model.takeError();
  std::string text;
  llvm::raw_string_ostream stream(text);
  model->module->print(stream);
  return text;
}

std::string load(StringRef path, const LoadOptions &options) {
  llvm::Expected<std::string> text = tryLoad(path, options);
  if (!text)
    FAIL(llvm::toString(text.takeError()));
  return *text;
}

std::string loadError(StringRef path, const LoadOptions &options) {
  llvm::Expected<std::string> text = tryLoad(path, options);
  if (text)
    FAIL("it loaded as " << *text);
  return llvm::toString(text.takeError());
}

std::string onnxText(int opset, StringRef graph) {
  return R"(<ir_version: 10, opset_import: ["local" : 1, "ai.onnx.ml" : 3, "" : )" +
         std::to_string(opset) + "]>\nmain " + graph.str();
}

std::string importText(int opset, StringRef graph, const LoadOptions &options) {
  return load(Folder().write("model.onnxtxt", onnxText(opset, graph)), options);
}

std::string importError(int opset, StringRef graph, const LoadOptions &options) {
  return loadError(Folder().write("model.onnxtxt", onnxText(opset, graph)), options);
}

} // namespace mlc::test
