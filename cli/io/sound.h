// Recordings as a model's input.
#ifndef MLC_CLI_IO_SOUND_H
#define MLC_CLI_IO_SOUND_H

#include "cli/io/values.h"

namespace mlc::io {

// Mixes the channels to one, of samples from -1 to 1, and lays it along the last axis of `wanted`.
// Silence fills the last frame and precedes the first.
llvm::Expected<Tensor> readSound(llvm::StringRef path, const TensorSpec &wanted,
                                 const ReadOptions &options);

} // namespace mlc::io

#endif // MLC_CLI_IO_SOUND_H
