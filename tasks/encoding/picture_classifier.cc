#include "tasks/encoding/picture_classifier.h"

#include "io/error.h"

using namespace llvm;

namespace mlc::tasks {

Expected<PictureClassifier> PictureClassifier::load(const Folder &folder,
                                                    const MlcOptions *options) {
  PictureClassifier classifier;
  Expected<ModelFiles> files = folder.findModel();
  if (!files)
    return files.takeError();
  auto config = folder.requireJson("preprocessor_config.json");
  if (!config)
    return config.takeError();
  if (Error error = io::about(config->second, PicturePreprocessor::create(config->first))
                        .moveInto(classifier.preprocessor))
    return error;
  if (Error error = Classes::read(folder).moveInto(classifier.classes))
    return error;
  auto size = classifier.preprocessor.fixedSize().value_or(PicturePreprocessor::Size{-1, -1});
  auto pin = [&](MlcOptions *adjusted) {
    return mlcOptionsPinShape(adjusted, "pixel_values", 4,
                              std::array<int64_t, 4>{1, 3, size.height, size.width}.data());
  };
  if (Error error = loadModel(files->main, options, pin).moveInto(classifier.model))
    return error;
  const MlcModel *model = classifier.model.get();
  classifier.logits = mlcModelResultCount(model, 0) == 1 ? 0 : findResult(model, "logits");
  if (mlcModelInputCount(model, 0) != 1 || classifier.logits < 0 ||
      mlcModelResult(model, 0, classifier.logits)->rank != 2)
    return io::failure("a classifier of pictures takes pixel_values, and gives a row of logits; "
                       "export it with --task image-classification");
  if (Error error = Caller::create(model).moveInto(classifier.caller))
    return error;
  return classifier;
}

Expected<std::vector<float>> PictureClassifier::classify(StringRef bytes) {
  if (Error error = caller.call([&](const MlcTensorInfo &) { return preprocessor.apply(bytes); }))
    return error;
  Expected<ArrayRef<float>> values = caller.floats(logits);
  return values ? classes.score(*values) : values.takeError();
}

} // namespace mlc::tasks
