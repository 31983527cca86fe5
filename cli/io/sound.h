// Recordings as a model's input and result.
#ifndef MLC_CLI_IO_SOUND_H
#define MLC_CLI_IO_SOUND_H

#include "cli/io/values.h"

namespace mlc::io {

// Mixes the channels to one, of samples from -1 to 1, and lays it along the last axis of `wanted`.
// Silence fills the last frame and precedes the first.
llvm::Expected<Tensor> readSound(llvm::StringRef path, const TensorSpec &wanted,
                                 const ReadOptions &options);

// Keeps the samples as f32. Axes of size 1 do not count.
llvm::Error writeWav(llvm::raw_ostream &out, const Tensor &sound, int rate);

} // namespace mlc::io

#endif // MLC_CLI_IO_SOUND_H
