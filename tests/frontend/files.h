// Puts models in files and loads them, for Catch2 tests.
#ifndef MLC_TESTS_FRONTEND_FILES_H
#define MLC_TESTS_FRONTEND_FILES_H

#include "frontend/frontend.h"

namespace mlc::test {

// A temporary folder.
class Folder {
public:
  Folder();
  ~Folder();
  Folder(const Folder &) = delete;
  Folder &operator=(const Folder &) = delete;

  // Both return the file's path, and make the folders that it needs.
  std::string write(llvm::StringRef name, llvm::StringRef bytes) const;
  std::string link(llvm::StringRef name, llvm::StringRef target) const;

private:
  [[nodiscard]] std::string prepare(llvm::StringRef name) const;

  std::string root;
};

// The module's text.
llvm::Expected<std::string> tryLoad(llvm::StringRef path, const LoadOptions &options = {});
std::string load(llvm::StringRef path, const LoadOptions &options = {});
// The message with which loading must fail.
std::string loadError(llvm::StringRef path, const LoadOptions &options = {});

// A model in ONNX's text syntax, from its graph and any functions.
std::string onnxText(int opset, llvm::StringRef graph);
std::string importText(int opset, llvm::StringRef graph, const LoadOptions &options = {});
std::string importError(int opset, llvm::StringRef graph, const LoadOptions &options = {});

} // namespace mlc::test

#endif // MLC_TESTS_FRONTEND_FILES_H
