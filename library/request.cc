#include "library/request.h"

#include "runtime/host.h"
#include "runtime/options.h"

namespace mlc {

static Precision precisionOf(MlcPrecision precision) {
  switch (precision) {
  case MLC_PRECISION_BF16:
    return Precision::BF16;
  case MLC_PRECISION_INT8:
    return Precision::Int8;
  case MLC_PRECISION_INT4:
    return Precision::Int4;
  default:
    return Precision::F32;
  }
}

// Not the threads that were asked for, on which a result's bits must not depend.
static int chooseCores(const MlcOptions &options, int defaultThreads) {
  bool isNamed =
      options.targetCpu && !llvm::is_contained({"", "native"}, llvm::StringRef(options.targetCpu));
  unsigned cores = options.targetCores ? options.targetCores : isNamed ? 0 : defaultThreads;
  return static_cast<int>(std::bit_floor(std::max(cores, 2U)));
}

ModelRequest::ModelRequest(std::string path, const MlcOptions *options) : path(std::move(path)) {
  options = mlcOrDefaults(options);
  int defaultThreads = mlcDefaultThreadCount();
  threads = options->threads ? options->threads : defaultThreads;
  cache = options->cache;
  onStage = [report = options->report, user = options->reportUser](llvm::StringRef stage) {
    if (report)
      report(user, stage.str().c_str());
  };
  compile.optimize = options->optimize;
  compile.planArena = !options->separateTemporaries;
  compile.precision = precisionOf(options->precision);
  compile.strictMath = options->strictMath;
  compile.targetCpu = options->targetCpu ? options->targetCpu : "";
  compile.targetCores = chooseCores(*options, defaultThreads);
  for (const MlcSetting *setting = options->settings; setting; setting = setting->next) {
    std::vector<int64_t> shape(setting->value.shape, setting->value.shape + setting->value.rank);
    switch (setting->kind) {
    case MLC_PIN_SHAPE:
      compile.shapes[setting->name] = shape;
      break;
    case MLC_ADD_STATE:
      compile.states.push_back({setting->name, setting->stateInput});
      break;
    case MLC_SLICE_RESULT:
      compile.slices.push_back(
          {setting->name, setting->slice.axis, setting->slice.start, setting->slice.size});
      break;
    case MLC_BIND_INPUT:
      load.values[setting->name] = {
          shape, std::string(static_cast<const char *>(setting->value.data), setting->valueBytes)};
      break;
    }
  }
  load.shapes = compile.shapes;
}

std::string ModelRequest::describe() const {
  // Naming every field makes this fail to compile when the options gain one.
  const auto &[optimize, targetCpu, targetCores, precision, strictMath, shapes, states, slices,
               planArena] = compile;
  std::string text;
  llvm::raw_string_ostream out(text);
  auto word = [&](llvm::StringRef bytes) { out << bytes.size() << ':' << bytes << ' '; };
  auto numbers = [&](llvm::ArrayRef<int64_t> values) {
    llvm::interleaveComma(values, out);
    out << '\n';
  };
  word(targetCpu);
  numbers({optimize, targetCores, planArena, strictMath, static_cast<int64_t>(precision)});
  for (const auto &[name, shape] : shapes) {
    word("shape");
    word(name);
    numbers(shape);
  }
  for (const auto &[output, input] : states) {
    word("state");
    word(output);
    word(input);
  }
  for (const auto &[output, axis, start, size] : slices) {
    word("slice");
    word(output);
    numbers({axis, start, size});
  }
  for (const auto &[name, value] : load.values) {
    word("value");
    word(name);
    word(value.bytes);
    numbers(value.shape);
  }
  return text;
}

} // namespace mlc
