// Scaling a picture with the filters and the rounding of Pillow, which models are trained with.
#ifndef MLC_TASKS_MEDIA_RESAMPLE_H
#define MLC_TASKS_MEDIA_RESAMPLE_H

#include "io/tensor.h"

namespace mlc::tasks {

// By Pillow's numbers for them.
enum class Filter : uint8_t { Nearest, Lanczos, Bilinear, Bicubic, Box, Hamming };

// One axis of the work: the picture is scaled to `scaled` pixels, of which `size` from `start` on
// are kept. Those that lie outside it are black.
struct Extent {
  int64_t scaled;
  int64_t start;
  int64_t size;
};

// Takes and gives height x width x channels of 8 bits.
llvm::Expected<io::Tensor> resample(const io::Tensor &pixels, Extent rows, Extent columns,
                                    Filter filter);

} // namespace mlc::tasks

#endif // MLC_TASKS_MEDIA_RESAMPLE_H
