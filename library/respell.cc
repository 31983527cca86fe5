#include "library/respell.h"

#include "runtime/handles.h"
#include "runtime/host.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Twine.h"

#include <string>
#include <vector>

namespace mlc {
namespace {

// The original's code and weights, under a module with other messages.
struct Respelled {
  Model original;
  MlcModule module;
  std::vector<std::string> texts;
  std::vector<const char *> errors;
};

} // namespace

MlcModel *respellErrors(MlcModel *model, llvm::StringRef from, llvm::StringRef to) {
  MlcModelParts parts = *mlcPartsOf(model);
  auto respelled = std::make_unique<Respelled>(Model(model), *parts.module);
  for (llvm::StringRef text : llvm::ArrayRef(parts.module->errors, parts.module->errorCount)) {
    bool isInFile = text.starts_with((from + ":").str());
    respelled->texts.push_back(isInFile ? (to + text.drop_front(from.size())).str() : text.str());
  }
  for (const std::string &text : respelled->texts)
    respelled->errors.push_back(text.c_str());
  respelled->module.errors = respelled->errors.data();

  parts.module = &respelled->module;
  parts.release = [](void *owner) { delete static_cast<Respelled *>(owner); };
  parts.owner = respelled.release();
  mlcAdoptModel(&parts, &model);
  return model;
}

} // namespace mlc
