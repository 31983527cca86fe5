// The VALUE of --input, --output and --expected-output: a literal, or a file of any known format.
#ifndef MLC_CLI_IO_VALUES_H
#define MLC_CLI_IO_VALUES_H

#include "io/tensor.h"

#include <optional>
#include <string>

namespace mlc::io {

struct NamedValue {
  std::string name; // Empty if none was given.
  std::string value;
};

// Splits "[NAME=]VALUE". In "f32=1" the first word is a type, and in "f32=f32=1" a name.
NamedValue splitName(llvm::StringRef argument);

struct ReadOptions {
  // What the value is for. Pictures, sound, tables and raw bytes are fitted to it, and its name
  // chooses among the tensors of an archive. Other formats are returned as they are, for the caller
  // to check.
  std::optional<TensorSpec> wanted;
  // How a picture's values are scaled: "unit" (0 to 1), "imagenet", "signed" (-1 to 1) or "none".
  std::string normalize = "unit";
  // The rate that sound is resampled to; 0 keeps the file's.
  int sampleRate = 0;
  // If positive, sound is cut into frames of this many samples along a new leading axis, for
  // --steps.
  int64_t frame = 0;
  // How many samples from before each frame are put in front of it.
  int64_t frameContext = 0;
};

// Reads "2x2xf32=1,2,3,4", "@FILE", "@ARCHIVE:MEMBER" or "@-", which is a .npy on standard input.
llvm::Expected<Tensor> readValue(llvm::StringRef value, const ReadOptions &options = {});

// The names of the tensors of "@ARCHIVE". Any other value has none.
llvm::Expected<std::vector<std::string>> listArchive(llvm::StringRef value);

// Fails if `writeTensor` would not know the format, so that a run need not be wasted.
llvm::Error checkOutputPath(llvm::StringRef path, int sampleRate = 0);
// Writes .npy, .pb, .bin or .wav atomically; "-" is a .npy on standard output.
llvm::Error writeTensor(llvm::StringRef path, const Tensor &tensor, llvm::StringRef name = "",
                        int sampleRate = 0);

} // namespace mlc::io

#endif // MLC_CLI_IO_VALUES_H
