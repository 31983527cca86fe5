#include "cli/commands.h"
#include "cli/io/output_file.h"
#include "library/stages.h"

#include "llvm/Support/FileSystem.h"

using llvm::Error;

namespace mlc::cli {

static Error emit(const ModelFlags &model, const CompileFlags &flags) {
  std::string output = flags.output.empty() ? "-" : flags.output;
  if (Error error = io::checkWritable(output))
    return error;
  llvm::Expected<Options> options = createOptions(model);
  if (!options)
    return options.takeError();
  // A failure keeps its own exit status, and leaves no half of a file.
  std::string text;
  llvm::raw_string_ostream out(text);
  if (Error error = check(printStage(model.path, options->get(), flags.stage, out)))
    return error;
  return io::writeFile(output, [&](llvm::raw_ostream &file) {
    file << text;
    return Error::success();
  });
}

Error compile(const ModelFlags &model, const CompileFlags &flags) {
  if (llvm::sys::fs::equivalent(model.path, flags.output))
    return fail("'" + flags.output + "' is the model, and would be overwritten");
  if (!flags.stage.empty())
    return emit(model, flags);
  if (flags.output == "-" || (flags.output.empty() && !flags.timing))
    return fail("name the file to write with -o FILE, or print a stage with --emit=STAGE");
  if (!flags.timing)
    return compileToFile(model, flags.output);
  llvm::Expected<Options> options = createOptions(model);
  if (!options)
    return options.takeError();
  return check(compileWithTiming(model.path, options->get(), flags.output, llvm::errs()));
}

} // namespace mlc::cli
