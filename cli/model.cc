#include "cli/model.h"

#include "cli/progress.h"
#include "cli/task_results.h"

#include <set>

using llvm::Error;
using llvm::Expected;

namespace mlc::cli {

Expected<Options> createOptions(const ModelFlags &flags) {
  MlcOptions *options = nullptr;
  if (Error error = check(mlcOptionsCreate(&options)))
    return error;
  Options owner(options);
  MlcStatus status = MLC_OK;
  auto note = [&](MlcStatus next) { status = next == MLC_OK ? status : next; };
  note(mlcOptionsSetThreads(options, flags.threads));
  note(mlcOptionsSetCache(options, flags.cache));
  note(mlcOptionsSetOptimize(options, flags.optimize));
  note(mlcOptionsSetSeparateTemporaries(options, flags.separateTemporaries));
  note(mlcOptionsSetPrecision(options, flags.precision));
  note(mlcOptionsSetStrictMath(options, flags.strictMath));
  note(mlcOptionsSetTargetCores(options, flags.targetCores));
  if (!flags.targetCpu.empty())
    note(mlcOptionsSetTargetCpu(options, flags.targetCpu.c_str()));
  for (const auto &[name, shape] : flags.shapes)
    note(mlcOptionsPinShape(options, name.c_str(), static_cast<int32_t>(shape.size()),
                            shape.data()));
  for (const ModelFlags::State &pair : flags.states)
    note(mlcOptionsAddState(options, pair.output.c_str(), pair.input.c_str()));
  for (const ModelFlags::Slice &slice : flags.slices)
    note(mlcOptionsSliceResult(options, slice.output.c_str(), slice.axis, slice.start, slice.size));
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

Error compileWithInputs(const ModelFlags &flags, InputSupplier supply, Attempt attempt) {
  Expected<Options> options = createOptions(flags);
  if (!options)
    return options.takeError();
  Progress progress;
  progress.follow(options->get());
  std::set<std::pair<std::string, bool>> given;
  for (;;) {
    MlcStatus status = attempt(options->get());
    if (status == MLC_OK)
      return Error::success();
    Failure failure = describeFailure(check(status));
    Expected<bool> retry = supply ? supplyNeeded(supply, options->get(), given) : false;
    if (!retry)
      return retry.takeError();
    if (!*retry)
      return fail(failure.text, failure.exit);
  }
}

Expected<Model> loadModel(const ModelFlags &flags, InputSupplier supply) {
  MlcModel *model = nullptr;
  if (Error error = compileWithInputs(flags, supply, [&](const MlcOptions *options) {
        return mlcModelLoad(flags.path.c_str(), options, &model);
      }))
    return error;
  return Model(model);
}

Error compileToFile(const ModelFlags &flags, const std::string &output) {
  Expected<Options> options = createOptions(flags);
  if (!options)
    return options.takeError();
  Progress progress;
  progress.follow(options->get());
  return check(mlcCompileToFile(flags.path.c_str(), options->get(), output.c_str()));
}

Error fetch(ModelFlags &flags, bool asOneFile) {
  Progress progress;
  Expected<Owned<char>> path = take<char>([&](char **out) {
    return mlcFetchModel(flags.path.c_str(), Progress::showDownload, &progress, out);
  });
  if (path && asOneFile)
    path = take<char>([&](char **out) { return mlcFindModelFile(path->get(), out); });
  if (path)
    flags.path = path->get();
  return path.takeError();
}

Expected<Session> createSession(const MlcModel *model) {
  MlcSession *session = nullptr;
  if (Error error = check(mlcSessionCreate(model, &session)))
    return error;
  return Session(session);
}

} // namespace mlc::cli
