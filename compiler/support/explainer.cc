#include "compiler/support/explainer.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace mlc {

static std::vector<std::string> findSources(Location loc) {
  std::vector<std::string> sources;
  loc->walk([&](Location part) {
    std::string source;
    if (auto named = dyn_cast<NameLoc>(part))
      source = named.getName().str();
    else if (auto place = dyn_cast<FileLineColLoc>(part); place && place.getLine() != 0)
      source = llvm::formatv("{0}:{1}", place.getFilename().getValue(), place.getLine());
    else
      return WalkResult::advance();
    if (!llvm::is_contained(sources, source))
      sources.push_back(source);
    return WalkResult::skip();
  });
  return sources;
}

void Explainer::explain(Remark::Topic topic, Location loc, const Twine &text) const {
  if (remarks)
    remarks->push_back({topic, findSources(loc), text.str()});
}

} // namespace mlc
