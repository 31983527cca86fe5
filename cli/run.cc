#include "cli/commands.h"
#include "cli/io/compare.h"
#include "io/files.h"
#include "runtime/file.h"

#include "llvm/Support/FormatVariadic.h"

#include <cstring>

using llvm::Error;
using llvm::Expected;

namespace mlc::cli {
namespace {

// Gathers one result of every step along a new leading axis.
Error stackInto(Result &stacked, const Result &result, int64_t step, int64_t steps) {
  Expected<io::Tensor> part = result.dense();
  if (!part)
    return part.takeError();
  if (step == 0) {
    std::vector<int64_t> shape = part->shape();
    shape.insert(shape.begin(), steps);
    if (Error error = io::Tensor::create(part->type(), shape).moveInto(stacked.tensor))
      return error;
  }
  io::Tensor slot = stacked.tensor.slice(step);
  if (slot.shape() != part->shape())
    return fail(
        llvm::formatv("it is {0} in step {1} but was {2} before, so the steps cannot be stacked",
                      part->describe(), step + 1, slot.describe()));
  std::memcpy(slot.data(), part->data(), part->byteSize());
  return Error::success();
}

Expected<std::vector<Result>> runSteps(const Workload &workload, MlcSession *session,
                                       int64_t steps) {
  const Signature &signature = workload.signature;
  for (auto [index, info] : llvm::enumerate(signature.inputs))
    if (int64_t held = workload.stepsIn(index).value_or(steps); held != steps)
      return fail(
          llvm::formatv("input '{0}' holds {1} steps along its extra axis, but --steps is {2}",
                        info->name, held, steps));

  std::vector<Result> stacked(signature.results.size());
  std::vector<DLTensor> views = workload.views();
  std::vector<io::Tensor> slices(views.size());
  for (int64_t step = 0; step < steps; ++step) {
    for (auto [index, input] : llvm::enumerate(workload.inputs)) {
      if (input && workload.stepsIn(index)) {
        slices[index] = input->slice(step);
        views[index] = slices[index].view();
      }
    }
    if (Error error = workload.call(session, views))
      return within("step " + llvm::Twine(step + 1), std::move(error));
    Expected<std::vector<Result>> results = takeResults(session, signature);
    if (!results)
      return results.takeError();
    for (auto [info, all, result] : llvm::zip_equal(signature.results, stacked, *results))
      if (Error error = stackInto(all, result, step, steps))
        return within("result '" + llvm::Twine(info->name) + "'", std::move(error));
  }
  return stacked;
}

Expected<std::vector<Result>> execute(const Workload &workload, const RunFlags &flags,
                                      Session &session) {
  if (Error error = workload.checkInputs())
    return error;
  if (Error error = workload.startSession().moveInto(session))
    return error;
  if (!flags.loadState.empty()) {
    for (auto [info, value] : llvm::zip_equal(workload.signature.state, workload.initialState))
      if (value)
        return fail("both --input and --load-state give state '" + llvm::Twine(info->name) + "'");
    if (Error error = check(mlcSessionLoadState(session.get(), flags.loadState.c_str())))
      return error;
  }
  if (flags.guard)
    if (Error error = check(mlcSessionGuardWith(session.get(), *flags.guard)))
      return error;
  if (flags.steps)
    return runSteps(workload, session.get(), *flags.steps);
  if (Error error = workload.call(session.get(), workload.views()))
    return error;
  return takeResults(session.get(), workload.signature);
}

// Sums in another order, and narrower numbers, move a result by a share of its largest element.
io::Tolerance toleranceFor(MlcPrecision precision) {
  switch (precision) {
  case MLC_PRECISION_BF16:
    return {.ofLargest = 0.05};
  case MLC_PRECISION_INT8:
    return {.ofLargest = 0.2};
  case MLC_PRECISION_INT4:
    return {.ofLargest = 0.5};
  default:
    return {.ofLargest = 2e-4};
  }
}

// Fails with Exit::Differs, and `how` after the name of the first result that differs.
Error compareResults(const Signature &signature, llvm::ArrayRef<Result> results,
                     llvm::ArrayRef<Result> references, const io::Tolerance &tolerance,
                     llvm::StringRef how) {
  for (auto [info, result, reference] : llvm::zip_equal(signature.results, results, references)) {
    io::Tensor actual, expected;
    if (Error error =
            joinErrors(result.dense().moveInto(actual), reference.dense().moveInto(expected)))
      return error;
    if (std::optional<std::string> difference = io::findDifference(actual, expected, tolerance))
      return fail("result '" + llvm::Twine(info->name) + "' " + how + ": " + *difference,
                  Exit::Differs);
  }
  return Error::success();
}

// -O0 runs guarded, which fills new memory. If it differs, a run without the guard tells
// whether that is the cause.
Error verify(ModelFlags model, InputReader &reader, RunFlags flags,
             llvm::ArrayRef<Result> results) {
  io::Tolerance tolerance = toleranceFor(model.precision);
  model.optimize = false;
  model.precision = MLC_PRECISION_F32;
  model.separateTemporaries = true;
  Expected<Workload> plain = reader.load(model);
  if (!plain)
    return plain.takeError();
  auto run = [&](std::optional<uint8_t> guard) {
    Session session;
    flags.guard = guard;
    return execute(*plain, flags, session);
  };
  // ONNX has no way to leave a tensor unfilled.
  constexpr uint8_t fills[] = {nanFill, highFill, lowFill};
  llvm::ArrayRef<uint8_t> all = fills;
  for (uint8_t fill : all.take_front(io::extensionOf(model.path) == ".onnx" ? 1 : all.size())) {
    Expected<std::vector<Result>> guarded = run(fill);
    if (!guarded)
      return guarded.takeError();
    Error difference =
        compareResults(plain->signature, results, *guarded, tolerance, "differs from -O0's");
    if (!difference)
      continue;
    Expected<std::vector<Result>> usual = run(std::nullopt);
    return joinErrors(
        std::move(difference),
        usual ? compareResults(
                    plain->signature, *usual, *guarded, tolerance,
                    "depends on memory that was never filled, such as a tensor.empty that is read")
              : usual.takeError());
  }
  llvm::errs() << "mlc: the results agree with -O0's\n";
  return Error::success();
}

void freeAndPrintStats(Session session) {
  auto stat = [&](MlcStat which) { return mlcSessionStat(session.get(), which); };
  llvm::errs() << llvm::formatv(R"({{"allocations":{0},"arena_bytes":{1},"copied_bytes":{2},)",
                                stat(MLC_STAT_ALLOCATIONS), stat(MLC_STAT_ARENA_BYTES),
                                stat(MLC_STAT_COPIED_BYTES));
  int64_t leaked = stat(MLC_STAT_LEAKED_BYTES);
  session.reset();
  llvm::errs() << R"("live_bytes_at_exit":)" << leaked + mlcLiveBytes() << "}\n";
}

// Sound that was cut into frames has as many steps as frames.
std::optional<int64_t> countFrames(const Workload &workload) {
  for (size_t index = 0; index < workload.inputs.size(); ++index)
    if (std::optional<int64_t> steps = workload.stepsIn(index))
      return steps;
  return std::nullopt;
}

} // namespace

Error run(const ModelFlags &model, const InputFlags &inputs, const ResultFlags &resultFlags,
          const RunFlags &given) {
  if (Error error = checkOutputs(resultFlags))
    return error;
  if (!given.saveState.empty())
    if (Error error = check(mlcCheckOutput(given.saveState.c_str())))
      return error;
  InputReader reader(inputs);
  Expected<Workload> workload = reader.load(model);
  if (!workload)
    return workload.takeError();
  Expected<ResultHandler> handler = ResultHandler::create(resultFlags, workload->signature);
  if (!handler)
    return handler.takeError();
  RunFlags flags = given;
  if (!flags.steps && inputs.read.frame > 0)
    flags.steps = countFrames(*workload);

  Session session;
  Expected<std::vector<Result>> results = execute(*workload, flags, session);
  if (!results)
    return results.takeError();
  if (Error error = handler->emit(*results))
    return error;
  // --verify reads the state file that the run began with, so it comes before that is replaced.
  Error outcome = handler->compare(*results);
  if (flags.verify)
    outcome =
        joinErrors(std::move(outcome), within("--verify", verify(model, reader, flags, *results)));
  // State moves on only once the results that led to it are safe.
  if (Error error = flushOutput())
    return joinErrors(std::move(outcome), std::move(error));
  if (!flags.saveState.empty())
    outcome = joinErrors(std::move(outcome),
                         check(mlcSessionSaveState(session.get(), flags.saveState.c_str())));
  if (flags.stats)
    freeAndPrintStats(std::move(session));
  return outcome;
}

} // namespace mlc::cli
