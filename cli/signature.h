// One function of a model, as the commands see it.
#ifndef MLC_CLI_SIGNATURE_H
#define MLC_CLI_SIGNATURE_H

#include "io/tensor.h"
#include "runtime/mlc.h"

#include <vector>

namespace mlc::cli {

using Infos = std::vector<const MlcTensorInfo *>;

struct Signature {
  Signature(const MlcModel *model, int32_t function);

  // The function called `name`. An empty name means the only one, or else "main", or else,
  // if `any` will do, the first.
  static llvm::Expected<Signature> find(const MlcModel *model, llvm::StringRef name, bool any);

  int32_t function;
  std::string name;
  Infos inputs;
  Infos results;
  Infos state;
  std::vector<std::string> scoreNames;
};

std::vector<std::string> namesOf(const Infos &infos);
io::TensorSpec specOf(const MlcTensorInfo &info);
// "batch x 128 x f32" has names, and "?x128xf32" has none.
std::string describe(const MlcTensorInfo &info);

// Gives the VALUE of each "[NAME=]VALUE" to one of `names`. Those without a NAME go, in order, to
// what remains of the first `positional` names. `kind` is such as "input".
llvm::Expected<std::vector<std::optional<std::string>>>
assign(llvm::ArrayRef<std::string> arguments, llvm::ArrayRef<std::string> names, size_t positional,
       llvm::StringRef kind);

} // namespace mlc::cli

#endif // MLC_CLI_SIGNATURE_H
