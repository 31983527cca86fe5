// What becomes of a call's results: they are compared, written and printed.
#ifndef MLC_CLI_RESULTS_H
#define MLC_CLI_RESULTS_H

#include "cli/signature.h"

namespace mlc::cli {

struct ResultFlags {
  std::vector<std::string> outputs;  // Each is "[NAME=]@FILE".
  std::vector<std::string> expected; // Each is "[NAME=]VALUE".
  int64_t top = 0;
  std::string labels;
  bool json = false;
  // Of a .wav file.
  int sampleRate = 0;
};

// Refuses files that cannot be written, which takes no model.
llvm::Error checkOutputs(const ResultFlags &flags);

struct Result {
  io::Tensor tensor;
  // Whether `tensor` holds the bytes of a sparse tensor.
  bool sparse = false;

  llvm::Expected<io::Tensor> dense() const;
};

// Copies the results of the session's latest call.
llvm::Expected<std::vector<Result>> takeResults(const MlcSession *session,
                                                const Signature &signature);

class ResultHandler {
public:
  // Finds what is wrong with the flags before a run is spent on them.
  static llvm::Expected<ResultHandler> create(const ResultFlags &flags, const Signature &signature);

  // Writes the results that have a file, and prints the others.
  llvm::Error emit(llvm::ArrayRef<Result> results) const;
  // Fails with Exit::Differs if a result is not the expected one.
  llvm::Error compare(llvm::ArrayRef<Result> results) const;

private:
  llvm::Expected<std::string> format(const std::string &name, const Result &result) const;

  ResultFlags flags;
  std::vector<std::string> names;
  std::vector<std::string> paths; // Empty for a result that is printed.
  std::vector<std::optional<io::Tensor>> expected;
  std::vector<std::string> labels;
  // The result that --top ranks.
  size_t ranked = 0;
};

} // namespace mlc::cli

#endif // MLC_CLI_RESULTS_H
