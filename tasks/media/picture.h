// JPEG and PNG pictures, as tensors of height x width x channels.
#ifndef MLC_TASKS_MEDIA_PICTURE_H
#define MLC_TASKS_MEDIA_PICTURE_H

#include "io/tensor.h"

namespace mlc::tasks {

inline constexpr int64_t maxPixels = 1 << 28;

// Samples have 8 bits or 16, as in the file.
llvm::Expected<io::Tensor> decodeUpright(llvm::StringRef bytes, int channels);

// Scales a picture to cover a size, and keeps the centre. A negative size follows the other in
// proportion, or stays as it is.
llvm::Expected<io::Tensor> cover(const io::Tensor &pixels, int64_t height, int64_t width);

} // namespace mlc::tasks

#endif // MLC_TASKS_MEDIA_PICTURE_H
