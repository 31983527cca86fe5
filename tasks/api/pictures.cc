#include "io/error.h"
#include "tasks/api/boundary.h"
#include "tasks/encoding/picture_classifier.h"
#include "tasks/media/picture.h"

using namespace llvm;
using namespace mlc;
using namespace mlc::tasks;

struct MlcPictureClassifier : PictureClassifier {};

MlcStatus mlcPictureDecode(const void *bytes, size_t size, int32_t channels, int64_t height,
                           int64_t width, DLTensor **pixels) {
  return serveTensor({arrayOf(bytes, size > 0)}, pixels, [&]() -> Expected<io::Tensor> {
    if (channels != 1 && channels != 3)
      return io::failure("a picture has 1 or 3 channels, not {0}", channels);
    Expected<io::Tensor> whole = decodeUpright({static_cast<const char *>(bytes), size}, channels);
    return whole ? cover(*whole, height, width) : std::move(whole);
  });
}

MlcStatus mlcPictureClassifierLoad(const char *name, const MlcOptions *options,
                                   MlcPictureClassifier **classifier) {
  return serveLoaded(name, classifier, [&](const Folder &folder) {
    return PictureClassifier::load(folder, options);
  });
}

void mlcPictureClassifierFree(MlcPictureClassifier *classifier) { delete classifier; }

void mlcPictureClassifierSetCancelled(MlcPictureClassifier *classifier, bool cancelled) {
  if (classifier)
    classifier->setCancelled(cancelled);
}

MlcStatus mlcPictureClassifierRun(MlcPictureClassifier *classifier, const void *bytes, size_t size,
                                  DLTensor **scores) {
  return serveTensor({classifier, arrayOf(bytes, size > 0)}, scores, [&]() -> Expected<io::Tensor> {
    Expected<std::vector<float>> row =
        classifier->classify({static_cast<const char *>(bytes), size});
    return row ? createFloats({1, std::ssize(*row)}, *row) : row.takeError();
  });
}

const char *mlcPictureClassifierLabel(const MlcPictureClassifier *classifier, int64_t index) {
  return classifier ? classifier->classes.labelOf(index) : nullptr;
}
