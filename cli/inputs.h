// From the flags that give inputs to the tensors of a call.
#ifndef MLC_CLI_INPUTS_H
#define MLC_CLI_INPUTS_H

#include "cli/io/values.h"
#include "cli/model.h"
#include "cli/signature.h"

#include <map>

namespace mlc::cli {

struct InputFlags {
  std::string function;
  std::vector<std::string> values; // Each is "[NAME=]VALUE".
  std::vector<std::string> texts;
  io::ReadOptions read;
  // Whether the first function will do when none is named and none stands out.
  bool anyFunction = false;
};

// A model, and what to call one of its functions with.
struct Workload {
  Model model;
  Signature signature;
  // How long opening the model took.
  double loadMilliseconds = 0;
  // Whether an input went into the compilation, so that the model serves no other.
  bool specialized = false;

  std::vector<std::optional<io::Tensor>> inputs;
  std::vector<std::optional<io::Tensor>> initialState;

  // Fails if an input has no value.
  llvm::Error checkInputs() const;
  // Gives zeros to the dense inputs that have no value, with 1 for each dynamic size, and returns
  // what it gave.
  llvm::Expected<std::vector<std::string>> fillInputs();
  // How many steps input `index` holds along an extra leading axis, if it has one.
  std::optional<int64_t> stepsIn(size_t index) const;

  llvm::Expected<Session> startSession() const;
  llvm::Error call(MlcSession *session, llvm::ArrayRef<DLTensor> views) const;
  std::vector<DLTensor> views() const;
};

class InputReader {
public:
  explicit InputReader(InputFlags flags) : flags(std::move(flags)) {}

  // Inputs that the compilation needs go into it.
  llvm::Expected<Workload> load(const ModelFlags &model);
  // The same for any other kind of compilation.
  llvm::Error compile(const ModelFlags &model, Attempt attempt);
  // Replaces the inputs and the initial state of a workload from the model at `modelPath`.
  llvm::Error read(Workload &workload, llvm::StringRef modelPath);

private:
  llvm::Expected<io::Tensor> readOne(const std::string &value, const MlcTensorInfo &info);
  llvm::Expected<bool> supply(const MlcNeededInput &need, MlcOptions *options);

  InputFlags flags;
  // Each value is read once, since a pipe cannot be read again. The key is its name and its text.
  std::map<std::pair<std::string, std::string>, io::Tensor> known;
};

} // namespace mlc::cli

#endif // MLC_CLI_INPUTS_H
