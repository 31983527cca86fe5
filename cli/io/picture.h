// Pictures as a model's input.
#ifndef MLC_CLI_IO_PICTURE_H
#define MLC_CLI_IO_PICTURE_H

#include "io/tensor.h"

namespace mlc::io {

// Turns the picture upright, scales it to cover the wanted size and keeps the centre. The shape
// tells channels-first from channels-last. `normalize` is as in ReadOptions.
llvm::Expected<Tensor> parsePicture(llvm::StringRef bytes, const TensorSpec &wanted,
                                    llvm::StringRef normalize);

} // namespace mlc::io

#endif // MLC_CLI_IO_PICTURE_H
