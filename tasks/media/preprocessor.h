// What a preprocessor_config.json does to a picture.
#ifndef MLC_TASKS_MEDIA_PREPROCESSOR_H
#define MLC_TASKS_MEDIA_PREPROCESSOR_H

#include "io/fields.h"
#include "tasks/media/resample.h"

#include <array>

namespace mlc::tasks {

class PicturePreprocessor {
public:
  struct Size {
    int64_t height = 0, width = 0;
  };

  // Refuses by name a kind whose steps it does not know.
  static llvm::Expected<PicturePreprocessor> create(const io::Fields &config);

  // From a file's bytes to 1 x 3 x height x width floats.
  llvm::Expected<io::Tensor> apply(llvm::StringRef bytes) const;

  // Of the results, if all have the same.
  std::optional<Size> fixedSize() const { return crop ? crop : exact; }

private:
  llvm::Error readSizes(const io::Fields &config, llvm::StringRef kind, bool numberIsEdge);
  Size scale(Size size) const;

  // A picture is scaled to a size, or until its shorter edge has a length, or not at all.
  std::optional<Size> exact;
  int64_t shortestEdge = 0;
  std::optional<Size> crop;
  Filter filter = Filter::Bilinear;

  // A sample becomes (sample * factor - mean) / deviation.
  double factor = 1;
  std::array<double, 3> mean = {0, 0, 0}, deviation = {1, 1, 1};
  bool isBgr = false;
};

} // namespace mlc::tasks

#endif // MLC_TASKS_MEDIA_PREPROCESSOR_H
