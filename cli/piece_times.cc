#include "cli/piece_times.h"

#include "cli/report.h"
#include "runtime/host.h"

#include <chrono>

namespace mlc::cli {
namespace {

using Clock = std::chrono::steady_clock;

struct Log {
  static void hear(void *user, const MlcTimedKernel *kernel) {
    Clock::time_point start = Clock::now();
    auto &log = *static_cast<Log *>(user);
    log.kernels.push_back(*kernel);
    log.times.insert(log.times.end(), kernel->nanoseconds, kernel->nanoseconds + kernel->pieces);
    log.spent += Clock::now() - start;
  }

  llvm::json::Array toJson(const MlcSession *session) const {
    llvm::json::Array array;
    llvm::ArrayRef<int64_t> rest = times;
    for (const MlcTimedKernel &kernel : kernels) {
      const MlcKernelProfile *profile =
          mlcSessionProfile(session, static_cast<int32_t>(kernel.index));
      array.push_back(
          llvm::json::Object{{"name", profile ? jsonText(profile->name) : ""},
                             {"threads", kernel.threads},
                             {"bytes", kernel.bytes},
                             {"ns", llvm::json::Array(rest.take_front(kernel.pieces))}});
      rest = rest.drop_front(kernel.pieces);
    }
    return array;
  }

  std::vector<MlcTimedKernel> kernels;
  std::vector<int64_t> times;
  // On hearing, which is no part of a call.
  std::chrono::nanoseconds spent{};
};

} // namespace

llvm::Error printPieceTimes(const Workload &workload, MlcSession *session) {
  constexpr int warmCalls = 2, printedCalls = 7;
  std::vector<DLTensor> views = workload.views();
  Log log;
  mlcTimePieces(session, {Log::hear, &log});
  for (int call = -warmCalls; call < printedCalls; ++call) {
    log.kernels.clear();
    log.times.clear();
    log.spent = {};
    Clock::time_point start = Clock::now();
    if (llvm::Error error = workload.call(session, views))
      return error;
    std::chrono::nanoseconds spent = Clock::now() - start - log.spent;
    if (call >= 0)
      llvm::outs() << llvm::json::Value(llvm::json::Object{{"ns", spent.count()},
                                                           {"kernels", log.toJson(session)}})
                   << '\n';
  }
  return llvm::Error::success();
}

} // namespace mlc::cli
