// A classifier's answer in words: --top and --labels.
#ifndef MLC_CLI_IO_LABELS_H
#define MLC_CLI_IO_LABELS_H

#include "io/tensor.h"

#include <string>
#include <vector>

namespace mlc::io {

// One label a line, or a .json file: a list, or a Hugging Face config with "id2label".
llvm::Expected<std::vector<std::string>> readLabels(llvm::StringRef path);

// The indices of the `count` highest scores, best first. NaN ranks first, so that it is seen.
llvm::SmallVector<int64_t> findHighest(const Tensor &scores, int64_t count);

// For each row of the last axis, a line for each of its `count` highest scores: the index, the
// score and the label. `labels` is empty, or has one for each score.
llvm::Expected<std::string> formatTop(const Tensor &scores, int64_t count,
                                      llvm::ArrayRef<std::string> labels);

} // namespace mlc::io

#endif // MLC_CLI_IO_LABELS_H
