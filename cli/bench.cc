#include "cli/commands.h"
#include "cli/piece_times.h"
#include "cli/report.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"

#include <chrono>
#include <cmath>
#include <numeric>

using llvm::Error;
using llvm::Expected;

namespace mlc::cli {
namespace {

// In milliseconds, sorted.
struct Times {
  std::vector<double> calls;

  double count() const { return static_cast<double>(calls.size()); }
  double quantile(double share) const {
    return calls[static_cast<size_t>(std::ceil(share * count())) - 1];
  }
  double total() const { return std::reduce(calls.begin(), calls.end()); }
};

Expected<Times> timeCalls(const Workload &workload, MlcSession *session, double seconds) {
  using Clock = std::chrono::steady_clock;
  constexpr size_t leastCalls = 3, mostCalls = 10'000'000;
  std::vector<DLTensor> views = workload.views();
  Times times;
  for (double spent = 0; times.calls.size() < leastCalls ||
                         (spent < 1e3 * seconds && times.calls.size() < mostCalls);) {
    Clock::time_point start = Clock::now();
    if (Error error = workload.call(session, views))
      return error;
    spent += times.calls.emplace_back(
        std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  llvm::sort(times.calls);
  return times;
}

// A kernel's part in one call of the model.
struct KernelRow {
  KernelRow(const MlcKernelProfile &kernel, const Times &times)
      : name(kernel.name), detail(kernel.detail),
        calls(static_cast<double>(kernel.calls) / times.count()) {
    double nanoseconds = std::max(1.0, static_cast<double>(kernel.nanoseconds));
    milliseconds = 1e-6 * nanoseconds / times.count();
    share = 1e-6 * nanoseconds / times.total();
    gflops = static_cast<double>(kernel.flops) / nanoseconds;
    gbytes = static_cast<double>(kernel.bytes) / nanoseconds;
  }

  llvm::StringRef name, detail;
  double calls, milliseconds, share, gflops, gbytes;
};

std::vector<KernelRow> rankKernels(const MlcSession *session, const Times &times) {
  std::vector<KernelRow> rows;
  for (const MlcKernelProfile &kernel : profileOf(session))
    if (kernel.calls > 0)
      rows.emplace_back(kernel, times);
  llvm::sort(rows, [](const KernelRow &a, const KernelRow &b) { return a.share > b.share; });
  return rows;
}

void printProfile(llvm::ArrayRef<KernelRow> rows, const Times &times) {
  llvm::raw_ostream &out = llvm::outs();
  out << "\n        ms  share  calls  GFLOP/s    GB/s  kernel\n";
  double rest = 1;
  for (const KernelRow &row : rows) {
    out << llvm::format("%10.4f %5.1f%% %6.4g %8.1f %7.1f  ", row.milliseconds, 100 * row.share,
                        row.calls, row.gflops, row.gbytes)
        << lineText(row.name) << "  " << lineText(row.detail) << '\n';
    rest -= row.share;
  }
  out << llvm::format("%10.4f %5.1f%%", rest * times.total() / times.count(), 100 * rest);
  out.indent(26) << "outside the kernels\n";
}

llvm::json::Array toJson(llvm::ArrayRef<KernelRow> rows) {
  llvm::json::Array kernels;
  for (const KernelRow &row : rows)
    kernels.push_back(llvm::json::Object{{"name", jsonText(row.name)},
                                         {"detail", jsonText(row.detail)},
                                         {"calls", row.calls},
                                         {"ms", row.milliseconds},
                                         {"share", row.share},
                                         {"gflop_per_s", row.gflops},
                                         {"gb_per_s", row.gbytes}});
  return kernels;
}

void report(const Workload &workload, const MlcSession *session, const Times &times,
            const BenchFlags &flags) {
  int64_t threads = mlcSessionStat(session, MLC_STAT_THREADS);
  int64_t arena = mlcSessionStat(session, MLC_STAT_ARENA_BYTES);
  if (flags.json) {
    llvm::json::Object object{{"median_ms", times.quantile(0.5)},
                              {"p99_ms", times.quantile(0.99)},
                              {"min_ms", times.calls.front()},
                              {"compile_ms", workload.loadMilliseconds},
                              {"calls", times.calls.size()},
                              {"threads", threads},
                              {"arena_bytes", arena}};
    if (flags.profile)
      object["kernels"] = toJson(rankKernels(session, times));
    llvm::outs() << llvm::json::Value(std::move(object)) << '\n';
    return;
  }
  llvm::outs() << llvm::format("median %.4g ms, min %.4g ms, p99 %.4g ms", times.quantile(0.5),
                               times.calls.front(), times.quantile(0.99))
               << " (" << times.calls.size() << " calls, " << threads
               << (threads == 1 ? " thread)\n" : " threads)\n")
               << llvm::format("ready in %.0f ms, arena ", workload.loadMilliseconds)
               << withUnit(static_cast<double>(arena), "B") << '\n';
  if (flags.profile)
    printProfile(rankKernels(session, times), times);
}

} // namespace

Error bench(const ModelFlags &model, const InputFlags &inputs, const BenchFlags &flags) {
  Expected<Workload> workload = InputReader(inputs).load(model);
  if (!workload)
    return workload.takeError();
  Expected<std::vector<std::string>> filled = workload->fillInputs();
  if (!filled)
    return filled.takeError();
  if (!filled->empty())
    llvm::errs() << "mlc: using " << lineText(llvm::join(*filled, " ")) << '\n';
  if (Error error = workload->checkInputs())
    return error;
  // One frame stands for a recording.
  for (auto [index, input] : llvm::enumerate(workload->inputs))
    if (input && inputs.read.frame > 0 && workload->stepsIn(index) > 0)
      input = input->slice(0);

  Expected<Session> session = workload->startSession();
  if (!session)
    return session.takeError();
  if (flags.timesPieces)
    return printPieceTimes(*workload, session->get());
  if (Error error = timeCalls(*workload, session->get(), flags.seconds / 10).takeError())
    return error;
  mlcSessionSetProfiling(session->get(), flags.profile);
  Expected<Times> times = timeCalls(*workload, session->get(), flags.seconds);
  if (!times)
    return times.takeError();
  report(*workload, session->get(), *times, flags);
  return Error::success();
}

} // namespace mlc::cli
