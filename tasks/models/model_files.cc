#include "tasks/models/model_files.h"

#include "io/error.h"
#include "io/files.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace mlc::tasks {
namespace {

// Optimum's names. What follows them, such as "_quantized.onnx", is the same for all parts.
constexpr StringLiteral merged = "decoder_model_merged", withPast = "decoder_with_past_model",
                        withoutPast = "decoder_model", encoder = "encoder_model";

ModelFiles withOtherParts(ArrayRef<std::string> names, StringRef wanted) {
  StringRef ending = sys::path::filename(wanted);
  StringRef folder = wanted.drop_back(ending.size());
  StringRef part;
  for (StringRef name : {merged, withPast, withoutPast, encoder})
    if (part.empty() && ending.consume_front(name))
      part = name;
  if (part.empty())
    return {wanted.str()};
  auto find = [&](StringRef name) {
    std::string path = (folder + name + ending).str();
    return is_contained(names, path) ? path : "";
  };
  if (part == merged || (part == encoder && !find(merged).empty()))
    return {.main = find(merged), .encoder = find(encoder)};
  if (!find(withPast).empty() && !find(withoutPast).empty())
    return {find(withPast), find(withoutPast), find(encoder)};
  return {.main = wanted.str(), .encoder = part == encoder ? "" : find(encoder)};
}

} // namespace

bool isOnnxFile(StringRef name) { return io::extensionOf(name) == ".onnx"; }

Expected<ModelFiles> chooseModelFiles(ArrayRef<std::string> names, StringRef wanted) {
  if (!wanted.empty())
    return withOtherParts(names, wanted);
  for (StringRef folder : {"", "onnx/"})
    for (StringRef stem : {StringLiteral("model"), merged, withPast, withoutPast})
      if (std::string name = (folder + stem + ".onnx").str(); is_contained(names, name))
        return withOtherParts(names, name);
  auto models = to_vector(make_filter_range(names, isOnnxFile));
  if (models.size() == 1)
    return ModelFiles{.main = models.front(), .isGuess = true};
  if (models.empty())
    return io::failure("has no ONNX file");
  constexpr size_t shown = 8;
  sort(models);
  return io::failure("has no model.onnx, so name one of its files: {0}{1}",
                     join(ArrayRef(models).take_front(shown), ", "),
                     models.size() > shown ? ", ..." : "");
}

} // namespace mlc::tasks
