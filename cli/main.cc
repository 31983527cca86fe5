// The flags of `mlc`.
#include "cli/commands.h"
#include "cli/crash.h"
#include "cli/io/print.h"
#include "cli/text/generate.h"
#include "library/stages.h"
#include "library/uncached.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/FileSystem.h"
#include <CLI/CLI.hpp>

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
  text::GenerateFlags generate;
  std::vector<std::string> folders;
  InspectFlags inspect;
  bool clearCache = false;
};

// A flag that may be given many times, with one value each time.
CLI::Option *addEach(CLI::App &command, const std::string &name, const std::string &type,
                     const std::string &help,
                     const std::function<void(const std::string &)> &take) {
  return command.add_option(name, help)->type_name(type)->take_all()->each(take);
}

CLI::Option *addList(CLI::App &command, const std::string &name, const std::string &type,
                     const std::string &help, std::vector<std::string> &list) {
  return addEach(command, name, type, help,
                 [&list](const std::string &value) { list.push_back(value); });
}

// CLI11 would read "010" as 8.
template <typename Number>
CLI::Option *addNumber(CLI::App &command, const std::string &name, const std::string &help,
                       Number &number, int64_t least, int64_t most = INT32_MAX) {
  return command.add_option(name, help)
      ->type_name("N")
      ->each([=, &number](const std::string &text) {
        int64_t value = 0;
        if (llvm::StringRef(text).getAsInteger(10, value) || value < least || value > most)
          throw CLI::ValidationError("'" + text + "' is not a whole number from " +
                                     std::to_string(least) + " to " + std::to_string(most));
        number = value;
      });
}

CLI::Option *addReal(CLI::App &command, const std::string &name, const std::string &help,
                     double &number, int least, int most) {
  return command.add_option(name, help)
      ->type_name("X")
      ->each([=, &number](const std::string &text) {
        if (!llvm::to_float(text, number) || text.empty() || !(number >= least && number <= most))
          throw CLI::ValidationError("'" + text + "' is not a number from " +
                                     std::to_string(least) + " to " + std::to_string(most));
      });
}

void pinShape(const std::string &text, ModelFlags &flags) {
  auto [name, sizes] = llvm::StringRef(text).rsplit('=');
  llvm::SmallVector<llvm::StringRef> words;
  if (!sizes.empty())
    sizes.split(words, 'x');
  std::vector<int64_t> shape;
  bool valid = !name.empty() && name != text;
  for (llvm::StringRef word : words) {
    int64_t &size = shape.emplace_back(-1);
    valid &= word == "?" || (!word.getAsInteger(10, size) && size >= 0);
  }
  if (!valid)
    throw CLI::ValidationError("'" + text + "' is not NAME=SIZES, such as input_ids=1x128");
  if (!flags.shapes.emplace(name, shape).second)
    throw CLI::ValidationError("'" + name.str() + "' is given twice");
}

bool parseIntegers(llvm::StringRef text, std::vector<int64_t> &numbers) {
  return llvm::none_of(llvm::split(text, ','), [&](llvm::StringRef word) {
    return word.trim().getAsInteger(10, numbers.emplace_back());
  });
}

void addSlice(const std::string &text, ModelFlags &flags) {
  auto [name, range] = llvm::StringRef(text).rsplit('=');
  std::vector<int64_t> numbers;
  if (name.empty() || !parseIntegers(range, numbers) || numbers.size() != 3 ||
      !llvm::isInt<32>(numbers[0]))
    throw CLI::ValidationError("'" + text + "' is not NAME=AXIS,START,SIZE, such as logits=1,-1,1");
  flags.slices.push_back({name.str(), static_cast<int32_t>(numbers[0]), numbers[1], numbers[2]});
}

void addState(const std::string &text, ModelFlags &flags) {
  auto [output, input] = llvm::StringRef(text).split('=');
  if (output.empty() || input.empty())
    throw CLI::ValidationError("'" + text + "' is not OUTPUT=INPUT");
  flags.states.push_back({output.str(), input.str()});
}

void addCompilationFlags(CLI::App &command, ModelFlags &flags) {
  const std::string group = "Compilation";
  addNumber(command, "--threads", "How many threads run the model (default: all that it may use)",
            flags.threads, 1, 1024)
      ->group(group);
  command.add_option("-O", "-O0 compiles plain serial loops; any other level is the default")
      ->type_name("LEVEL")
      ->check(CLI::IsMember({"0", "1", "2", "3"}))
      ->each([&](const std::string &level) { flags.optimize = level != "0"; })
      ->group(group);
  command
      .add_option("--target-cpu", flags.targetCpu,
                  "One of LLVM's names for a CPU (default: this one)")
      ->type_name("NAME")
      ->group(group);
  static const std::map<std::string, MlcPrecision> precisions = {{"f32", MLC_PRECISION_F32},
                                                                 {"bf16", MLC_PRECISION_BF16},
                                                                 {"int8", MLC_PRECISION_INT8},
                                                                 {"int4", MLC_PRECISION_INT4}};
  command.add_option("--precision", "The numbers that weights are multiplied in (default: f32)")
      ->type_name("TYPE")
      ->transform(CLI::IsMember(precisions, CLI::ignore_case))
      ->each([&](const std::string &name) { flags.precision = precisions.at(name); })
      ->group(group);
  command
      .add_flag("--strict-math", flags.strictMath,
                "Leave out rewrites whose error can exceed a plain sum's, such as Winograd's")
      ->group(group);
  addEach(command, "--shape", "NAME=1x128", "Fix the sizes of an input; ? leaves one open",
          [&](const std::string &text) { pinShape(text, flags); })
      ->group(group);
  addEach(command, "--state", "OUTPUT=INPUT",
          "Feed a result to the next call; * matches in both names",
          [&](const std::string &text) { addState(text, flags); })
      ->group(group);
  addEach(command, "--slice", "NAME=AXIS,START,SIZE", "Compute only a part of a result",
          [&](const std::string &text) { addSlice(text, flags); })
      ->group(group);
  command
      .add_flag_callback(
          "--no-cache", [&] { flags.cache = false; }, "Neither read nor write the cache")
      ->group(group);
}

CLI::App &addModelCommand(CLI::App &app, const std::string &name, const std::string &help,
                          ModelFlags &flags) {
  CLI::App &command = *app.add_subcommand(name, help);
  command.add_option("MODEL", flags.path, "An .onnx or .mlir file, or what `mlc compile` wrote")
      ->type_name("")
      ->required();
  addCompilationFlags(command, flags);
  return command;
}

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
  addNumber(command, "--sample-rate", "Resample sound to this many hertz", flags.read.sampleRate, 1)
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

// An empty name, as an unset shell variable gives, must not pass for no flag at all.
CLI::Option *addFile(CLI::App &command, const std::string &name, const std::string &help,
                     std::string &path) {
  return command.add_option(name, path, help)
      ->type_name("FILE")
      ->check([](const std::string &text) {
        return std::string(text.empty() ? "the file's name is empty" : "");
      });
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
  command.add_flag("--json", flags.bench.json, "Print one JSON object");
}

void addGenerate(CLI::App &app, Flags &flags) {
  CLI::App &command = addModelCommand(app, "generate", "Generate text with a decoder", flags.model);
  text::GenerateFlags &generate = flags.generate;
  command.add_option("--prompt", "The text to continue")
      ->type_name("TEXT")
      ->each([&](const std::string &text) { generate.prompt = text; });
  command.add_option("--prompt-ids", "The same as token ids")
      ->type_name("1,2,3")
      ->each([&](const std::string &text) {
        if (!parseIntegers(text, generate.promptIds))
          throw CLI::ValidationError("'" + text + "' is not a list of ids, such as 1,2,3");
      });
  addNumber(command, "--max-tokens", "The most tokens to add (default: 128)", generate.maxTokens,
            1);
  addReal(command, "--temperature", "Sample at this temperature (default: 0, the likeliest token)",
          generate.temperature, 0, 1000);
  addReal(command, "--top-p", "Sample among the likeliest tokens with this much probability",
          generate.topP, 0, 1);
  addNumber(command, "--seed", "Make sampling repeatable", generate.seed, 0, INT64_MAX);
  command.add_flag("--warmup", generate.warmup, "Run once untimed first");
  command.add_flag("--json", generate.json, "Print the tokens and the speed as JSON");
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

llvm::Error dispatch(const std::string &command, const Flags &flags) {
  if (command == "run")
    return run(flags.model, flags.inputs, flags.results, flags.run);
  if (command == "bench")
    return bench(flags.model, flags.inputs, flags.bench);
  if (command == "generate")
    return text::generate(flags.model, flags.generate);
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
  for (auto add : {addRun, addBench, addGenerate, addTest, addInspect, addCompile, addCache})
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
  return dispatch(app.get_subcommands().front()->get_name(), flags);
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
  uncachedListener = warnUncached;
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
