// --text: an encoder's inputs, made with the tokenizer.json beside it.
#ifndef MLC_CLI_TEXT_INPUTS_H
#define MLC_CLI_TEXT_INPUTS_H

#include "io/tensor.h"

#include <map>
#include <string>

namespace mlc::cli {

// Fills those of input_ids, attention_mask, token_type_ids and position_ids that `inputs` has. Each
// text is one row of the batch, padded on the right. Nothing is truncated: too long a text fails.
llvm::Expected<std::map<std::string, io::Tensor>>
encodeInputs(llvm::StringRef modelPath, llvm::ArrayRef<std::string> texts,
             llvm::ArrayRef<io::TensorSpec> inputs);

} // namespace mlc::cli

#endif // MLC_CLI_TEXT_INPUTS_H
