#include "cli/model.h"

#include "cli/progress.h"

#include <set>

using llvm::Error;
using llvm::Expected;

namespace mlc::cli {

static MlcPrecision precisionOf(Precision precision) {
  if (precision == Precision::F32)
    return MLC_PRECISION_F32;
  return precision == Precision::BF16 ? MLC_PRECISION_BF16 : MLC_PRECISION_INT8;
}

Expected<Options> createOptions(const ModelFlags &flags) {
  MlcOptions *options = nullptr;
  if (Error error = check(mlcOptionsCreate(&options)))
    return error;
  Options owner(options);
  MlcStatus status = MLC_OK;
  auto note = [&](MlcStatus next) { status = next == MLC_OK ? status : next; };
  const CompileOptions &compile = flags.compile;
  note(mlcOptionsSetThreads(options, flags.threads));
  note(mlcOptionsSetCache(options, flags.cache));
  note(mlcOptionsSetOptimize(options, compile.optimize));
  note(mlcOptionsSetSeparateTemporaries(options, !compile.planArena));
  note(mlcOptionsSetPrecision(options, precisionOf(compile.precision)));
  note(mlcOptionsSetStrictMath(options, compile.strictMath));
  if (!compile.targetCpu.empty())
    note(mlcOptionsSetTargetCpu(options, compile.targetCpu.c_str()));
  for (const auto &[name, shape] : compile.shapes)
    note(mlcOptionsPinShape(options, name.c_str(), static_cast<int32_t>(shape.size()),
                            shape.data()));
  for (const StatePair &pair : compile.states)
    note(mlcOptionsAddState(options, pair.output.c_str(), pair.input.c_str()));
  for (const ResultSlice &slice : compile.slices)
    note(mlcOptionsSliceResult(options, slice.output.c_str(), static_cast<int32_t>(slice.axis),
                               slice.start, slice.size));
  if (Error error = check(status))
    return error;
  return owner;
}

// Whether every input that the latest compilation needed has now been given, for the first time.
static Expected<bool> supplyNeeded(InputSupplier supply, MlcOptions *options,
                                   std::set<std::pair<std::string, bool>> &given) {
  size_t before = given.size();
  for (int32_t i = 0; const MlcNeededInput *need = mlcNeededInput(i); ++i) {
    Expected<bool> found = supply(*need, options);
    if (!found || !*found)
      return found;
    given.emplace(need->name, need->needsValue);
  }
  return given.size() > before;
}

Expected<Model> loadModel(const ModelFlags &flags, InputSupplier supply) {
  Expected<Options> options = createOptions(flags);
  if (!options)
    return options.takeError();
  Progress progress(options->get());
  std::set<std::pair<std::string, bool>> given;
  for (;;) {
    MlcModel *model = nullptr;
    MlcStatus status = mlcModelLoad(flags.path.c_str(), options->get(), &model);
    if (status == MLC_OK)
      return Model(model);
    Failure failure = describeFailure(check(status));
    Expected<bool> retry = supply ? supplyNeeded(supply, options->get(), given) : false;
    if (!retry)
      return retry.takeError();
    if (!*retry)
      return fail(failure.text, failure.exit);
  }
}

Error compileToFile(const ModelFlags &flags, const std::string &output) {
  Expected<Options> options = createOptions(flags);
  if (!options)
    return options.takeError();
  Progress progress(options->get());
  return check(mlcCompileToFile(flags.path.c_str(), options->get(), output.c_str()));
}

Expected<Session> createSession(const MlcModel *model) {
  MlcSession *session = nullptr;
  if (Error error = check(mlcSessionCreate(model, &session)))
    return error;
  return Session(session);
}

} // namespace mlc::cli
