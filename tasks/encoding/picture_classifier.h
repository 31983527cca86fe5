// A model that tells what a picture shows.
#ifndef MLC_TASKS_ENCODING_PICTURE_CLASSIFIER_H
#define MLC_TASKS_ENCODING_PICTURE_CLASSIFIER_H

#include "tasks/encoding/classes.h"
#include "tasks/media/preprocessor.h"
#include "tasks/models/calls.h"

namespace mlc::tasks {

class PictureClassifier {
public:
  static llvm::Expected<PictureClassifier> load(const Folder &folder, const MlcOptions *options);

  // From a file's bytes to a score for each class.
  llvm::Expected<std::vector<float>> classify(llvm::StringRef bytes);
  void setCancelled(bool cancelled) const { caller.setCancelled(cancelled); }

  Classes classes;

private:
  PicturePreprocessor preprocessor;
  Model model;
  Caller caller;
  int32_t logits = 0;
};

} // namespace mlc::tasks

#endif // MLC_TASKS_ENCODING_PICTURE_CLASSIFIER_H
