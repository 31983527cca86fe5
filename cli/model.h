// The C API as the commands use it: owning pointers, and errors that carry an exit status.
#ifndef MLC_CLI_MODEL_H
#define MLC_CLI_MODEL_H

#include "compiler/options.h"
#include "runtime/mlc.h"

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

#include <memory>
#include <string>

namespace mlc::cli {

enum class Exit : uint8_t { Success = 0, Differs = 1, BadInput = 2, RunFailed = 3, Bug = 70 };

// Any other kind of error ends mlc with Exit::BadInput.
class Failure : public llvm::ErrorInfo<Failure> {
public:
  Failure(Exit exit, std::string text) : exit(exit), text(std::move(text)) {}

  void log(llvm::raw_ostream &out) const override { out << text; }
  std::error_code convertToErrorCode() const override { return llvm::inconvertibleErrorCode(); }

  static char ID; // NOLINT(readability-identifier-naming): llvm::ErrorInfo fixes the name.

  Exit exit;
  std::string text;
};

llvm::Error fail(const llvm::Twine &text, Exit exit = Exit::BadInput);
// Any error as a Failure.
Failure describeFailure(llvm::Error error);
// Puts "`context`: " before an error's text.
llvm::Error within(const llvm::Twine &context, llvm::Error error);

// Success, or a Failure with the text of mlcLastError.
llvm::Error check(MlcStatus status);

// Fails if standard output could not take all that was printed.
llvm::Error flushOutput();

struct Deleter {
  void operator()(MlcOptions *options) const { mlcOptionsFree(options); }
  void operator()(MlcModel *model) const { mlcModelFree(model); }
  void operator()(MlcSession *session) const { mlcSessionFree(session); }
};
using Options = std::unique_ptr<MlcOptions, Deleter>;
using Model = std::unique_ptr<MlcModel, Deleter>;
using Session = std::unique_ptr<MlcSession, Deleter>;

// The flags of every command that loads a model.
struct ModelFlags {
  std::string path;
  CompileOptions compile;
  int threads = 0;
  bool cache = true;
};

llvm::Expected<Options> createOptions(const ModelFlags &flags);

// Adds an input that compilation needs to the options. Returns false if there is no such input.
using InputSupplier =
    llvm::function_ref<llvm::Expected<bool>(const MlcNeededInput &, MlcOptions *)>;

// Shows the progress of a long compilation, if standard error is a terminal.
llvm::Expected<Model> loadModel(const ModelFlags &flags, InputSupplier supply = nullptr);
llvm::Error compileToFile(const ModelFlags &flags, const std::string &output);

llvm::Expected<Session> createSession(const MlcModel *model);

} // namespace mlc::cli

#endif // MLC_CLI_MODEL_H
