// The flags of `mlc`.
#include "cli/commands.h"
#include "cli/crash.h"
#include "cli/flags.h"
#include "cli/io/print.h"
#include "cli/serve.h"
#include "library/background_writer.h"
#include "library/stages.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/FileSystem.h"

#include <csignal>

using namespace mlc;
using namespace mlc::cli;

namespace {

struct Flags {
  ModelFlags model;
  InputFlags inputs;
  ResultFlags results;
  RunFlags run;
  BenchFlags bench;
  CompileFlags compile;
  std::vector<std::string> folders;
  InspectFlags inspect;
  ServeFlags serve;
  bool clearCache = false;
};

void addInputFlags(CLI::App &command, InputFlags &flags) {
  const std::string group = "Inputs";
  command
      .add_option("--function", flags.function,
                  "The function to call (default: the only one, or main)")
      ->type_name("NAME")
      ->group(group);
  addList(command, "--input", "[NAME=]VALUE",
          "2x2xf32=1,2,3,4 or 4xf32=0 or @FILE; without names, in order", flags.values)
      ->group(group);
  addList(command, "--text", "TEXT", "Tokenise text for an encoder; repeat it for a batch",
          flags.texts)
      ->group(group);
  command
      .add_option("--normalize", flags.read.normalize,
                  "How a picture's values are scaled (default: unit)")
      ->type_name("KIND")
      ->transform(CLI::IsMember({"unit", "imagenet", "signed", "none"}, CLI::ignore_case))
      ->group(group);
  addNumber(command, "--sample-rate", "The hertz that sound is resampled to, or written at",
            flags.read.sampleRate, 1)
      ->group(group);
  CLI::Option *frame =
      addNumber(command, "--frame", "Cut sound into frames of N samples, one a step",
                flags.read.frame, 1)
          ->group(group);
  addNumber(command, "--frame-context", "Put the N samples before each frame in front of it",
            flags.read.frameContext, 0)
      ->needs(frame)
      ->group(group);
}

void addRun(CLI::App &app, Flags &flags) {
  CLI::App &command =
      addModelCommand(app, "run", "Run a model, and print or write its results", flags.model);
  addInputFlags(command, flags.inputs);
  command.option_defaults()->group("Results");
  ResultFlags &results = flags.results;
  addList(command, "--output", "[NAME=]@FILE", "Write a result to a file; without names, in order",
          results.outputs);
  addList(command, "--expected-output", "[NAME=]VALUE", "Exit with 1 if a result is not this",
          results.expected);
  CLI::Option *json = command.add_flag("--json", results.json, "Print results as JSON");
  addNumber(command, "--top", "Print the N highest scores", results.top, 1)->excludes(json);
  addFile(command, "--labels", "Name those scores, from a file of one label a line", results.labels)
      ->excludes(json);
  command.add_flag("--verify", flags.run.verify, "Exit with 1 if -O0 gives other results");
  command.add_flag_callback(
      "--guard",
      [&] {
        flags.run.guard = nanFill;
        flags.model.separateTemporaries = true;
      },
      "Run between guard pages, to find a fault in generated code");
  command.add_flag("--stats", flags.run.stats,
                   "Print the runtime's memory counts on standard error");
  command.option_defaults()->group("State");
  addNumber(command, "--steps", "Make N calls on one session, and stack their results",
            flags.run.steps, 1);
  addFile(command, "--load-state", "Start from the state in a file", flags.run.loadState);
  addFile(command, "--save-state", "Save the state after the last call", flags.run.saveState);
}

void addBench(CLI::App &app, Flags &flags) {
  CLI::App &command = addModelCommand(app, "bench", "Time warm calls of a model", flags.model);
  addInputFlags(command, flags.inputs);
  addReal(command, "--seconds", "How long to go on (default: 1)", flags.bench.seconds, 0, 86400);
  command.add_flag("--profile", flags.bench.profile, "Show where the time goes, kernel by kernel");
  command.add_flag("--time-pieces", flags.bench.timesPieces,
                   "Run each kernel's pieces in turn, and print their times as JSON");
  command.add_flag("--json", flags.bench.json, "Print one JSON object");
}

void addTest(CLI::App &app, Flags &flags) {
  CLI::App &command = *app.add_subcommand("test", "Run ONNX's test folders");
  command
      .add_option("FOLDER", flags.folders,
                  "Holds model.onnx and test_data_set_N, or folders that do")
      ->type_name("")
      ->required();
  addCompilationFlags(command, flags.model);
}

void addInspect(CLI::App &app, Flags &flags) {
  CLI::App &command = addModelCommand(
      app, "inspect", "Show a model's signature, state, size and kernels", flags.model);
  addInputFlags(command, flags.inputs);
  command.add_flag("--explain", flags.inspect.explain,
                   "Also say how each product runs, and what stayed serial or unfused, and why");
  command.add_flag("--json", flags.inspect.json, "Print one JSON object");
}

void addCompile(CLI::App &app, Flags &flags) {
  CLI::App &command = addModelCommand(
      app, "compile", "Compile a model into one file, or print its IR", flags.model);
  addFile(command, "-o,--output", "The file to write, such as model.so", flags.compile.output);
  CLI::Option *emit =
      command.add_option("--emit", flags.compile.stage, "Print the IR after a stage instead")
          ->type_name("STAGE")
          ->check(CLI::IsMember(listStages()));
  command.add_flag("--timing", flags.compile.timing, "Print each pass's time on standard error")
      ->excludes(emit);
}

void addCache(CLI::App &app, Flags &flags) {
  app.add_subcommand("cache", "Show the folder, entries and size of the cache of compiled models")
      ->add_flag("--clear", flags.clearCache, "Remove the entries");
}

llvm::Error dispatch(const std::string &command, Flags &flags) {
  flags.results.sampleRate = flags.inputs.read.sampleRate;
  if (command == "run")
    return run(flags.model, flags.inputs, flags.results, flags.run);
  if (command == "bench")
    return bench(flags.model, flags.inputs, flags.bench);
  if (command == "test")
    return test(flags.model, flags.folders);
  if (command == "inspect")
    return inspect(flags.model, flags.inputs, flags.inspect);
  if (command == "cache")
    return cache(flags.clearCache);
  return compile(flags.model, flags.compile);
}

// CLI11 takes them last first. It would give "--name=" the next argument as its value.
std::vector<std::string> prepareArguments(llvm::ArrayRef<char *> arguments) {
  std::vector<std::string> prepared;
  for (llvm::StringRef argument : llvm::reverse(arguments)) {
    if (argument.starts_with("--") && argument.count('=') == 1 && argument.consume_back("="))
      prepared.emplace_back();
    prepared.emplace_back(argument);
  }
  return prepared;
}

llvm::Error parseAndRun(llvm::ArrayRef<char *> arguments) {
  CLI::App app("mlc compiles machine-learning models for this CPU, and runs them.", "mlc");
  app.set_version_flag("--version",
                       std::string("mlc ") + mlcVersion() + " (LLVM " LLVM_VERSION_STRING ")");
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(34);
  Flags flags;
  auto tasks = addTaskCommands(app, flags.model);
  addServe(app, flags.model, flags.serve);
  for (auto add : {addRun, addBench, addTest, addInspect, addCompile, addCache})
    add(app, flags);
  try {
    app.parse(prepareArguments(arguments));
  } catch (const CLI::Success &request) {
    std::ostringstream text;
    app.exit(request, text);
    llvm::outs() << text.str();
    return llvm::Error::success();
  } catch (const CLI::ParseError &error) {
    std::string command =
        app.get_subcommands().empty() ? "" : app.get_subcommands().front()->get_name() + " ";
    llvm::StringRef text = error.what();
    text.consume_front("mlc: ");
    return fail(text + "\nSee `mlc " + command + "--help`.");
  }
  if (app.get_subcommands().empty())
    return fail("name a command\n" + llvm::StringRef(app.help()).rtrim());
  std::string command = app.get_subcommands().front()->get_name();
  if (command == "serve")
    return runServer(flags.model, flags.serve);
  bool isTask = tasks.contains(command);
  if (llvm::Error error = fetch(flags.model, /*asOneFile=*/!isTask))
    return error;
  return isTask ? tasks.at(command)() : dispatch(command, flags);
}

// `bazel run` starts a program among its runfiles, but the user's paths start where they typed.
void returnToUsersFolder() {
  const char *folder = std::getenv("BUILD_WORKING_DIRECTORY");
  llvm::SmallString<128> current;
  if (folder && !llvm::sys::fs::current_path(current) && current.str().contains("/mlc.runfiles/"))
    std::ignore = llvm::sys::fs::set_current_path(folder);
}

} // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): it is then reported as a bug.
int main(int argc, char **argv) {
  returnToUsersFolder();
  llvm::ArrayRef arguments(argv, argc);
  handleCrashes(arguments);
  BackgroundWriter cacheWriter(warnUncached);
  // A file that outgrows its limit is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);

  llvm::Error error = parseAndRun(arguments.drop_front());
  error = joinErrors(std::move(error), flushOutput());
  Failure outcome = error ? describeFailure(std::move(error)) : Failure(Exit::Success, "");
  if (outcome.exit == Exit::Bug)
    reportBug(io::printable(outcome.text).c_str());
  if (outcome.exit != Exit::Success)
    llvm::errs() << "mlc: " << io::printable(outcome.text) << '\n';
  // LLVM aborts at exit over a stream that has failed.
  llvm::errs().clear_error();
  return static_cast<int>(outcome.exit);
}
