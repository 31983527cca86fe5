#include "cli/flags.h"

namespace mlc::cli {
namespace {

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

} // namespace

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

CLI::Option *addFile(CLI::App &command, const std::string &name, const std::string &help,
                     std::string &path) {
  return command.add_option(name, path, help)
      ->type_name("FILE")
      ->check([](const std::string &text) {
        return std::string(text.empty() ? "the file's name is empty" : "");
      });
}

bool parseIntegers(llvm::StringRef text, std::vector<int64_t> &numbers) {
  return llvm::none_of(llvm::split(text, ','), [&](llvm::StringRef word) {
    return word.trim().getAsInteger(10, numbers.emplace_back());
  });
}

void addCompilationFlags(CLI::App &command, ModelFlags &flags) {
  const std::string group = "Compilation";
  addNumber(command, "--threads",
            "How many threads run the model (default: one for each core that it may use)",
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
  addNumber(command, "--target-cores",
            "How many cores to plan for (default: this machine's, or 2 for a named CPU)",
            flags.targetCores, 1, 1024)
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
  command
      .add_option(
          "MODEL", flags.path,
          "An .onnx or .mlir file, what `mlc compile` wrote, a folder, or hf:OWNER/NAME[:FILE]")
      ->type_name("")
      ->required();
  addCompilationFlags(command, flags);
  return command;
}

} // namespace mlc::cli
