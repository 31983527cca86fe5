#include "tests/fuzz/runner.h"

#include "cli/sparse_io/sparse_io.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/raw_ostream.h"

namespace mlc::fuzz {
namespace {

template <typename T>
using Owner = std::unique_ptr<T, void (*)(T *)>;

llvm::Error lastError() { return llvm::createStringError(llvm::Twine(mlcLastError())); }

llvm::Expected<Owner<MlcModel>> load(const std::string &text, const Setup &setup) {
  llvm::SmallString<128> path;
  int file = -1;
  if (std::error_code error = llvm::sys::fs::createTemporaryFile("model", "mlir", file, path))
    return llvm::errorCodeToError(error);
  llvm::FileRemover remover(path);
  llvm::raw_fd_ostream(file, /*shouldClose=*/true) << text;

  MlcOptions *options = nullptr;
  if (mlcOptionsCreate(&options) != MLC_OK)
    return lastError();
  Owner<MlcOptions> owner(options, mlcOptionsFree);
  MlcModel *model = nullptr;
  if (mlcOptionsSetCache(options, false) != MLC_OK ||
      mlcOptionsSetOptimize(options, setup.optimize) != MLC_OK ||
      mlcOptionsSetSeparateTemporaries(options, setup.separateTemporaries) != MLC_OK ||
      mlcOptionsSetPrecision(options, setup.precision) != MLC_OK ||
      mlcOptionsSetStrictMath(options, setup.strictMath) != MLC_OK ||
      mlcOptionsSetThreads(options, setup.threads) != MLC_OK ||
      mlcOptionsSetTargetCores(options, setup.cores) != MLC_OK ||
      (!setup.cpu.empty() && mlcOptionsSetTargetCpu(options, setup.cpu.c_str()) != MLC_OK) ||
      mlcModelLoad(path.c_str(), options, &model) != MLC_OK)
    return lastError();
  return Owner<MlcModel>(model, mlcModelFree);
}

io::Tensor negate(const io::Tensor &tensor) {
  io::Tensor negated = llvm::cantFail(io::Tensor::copyOf(tensor.view()));
  for (float &element : negated.elements<float>())
    element = 0 - element;
  return negated;
}

llvm::Error call(const MlcModel *model, MlcSession *session, std::vector<io::Tensor> arguments) {
  std::vector<DLTensor> views;
  for (io::Tensor &argument : arguments) {
    const MlcTensorInfo *info = mlcModelInput(model, 0, static_cast<int32_t>(views.size()));
    if (info && info->sparse)
      if (llvm::Error error = io::toSparse(argument, info->sparse).moveInto(argument))
        return error;
    views.push_back(argument.view());
  }
  if (mlcSessionCall(session, 0, views.data(), static_cast<int32_t>(views.size()), nullptr, 0) !=
      MLC_OK)
    return lastError();
  return llvm::Error::success();
}

llvm::Error collectResults(const MlcModel *model, const MlcSession *session, Outcome &outcome) {
  for (int32_t i = 0; i < mlcModelResultCount(model, 0); ++i) {
    llvm::Expected<io::Tensor> result = io::Tensor::copyOf(*mlcSessionResult(session, i));
    if (result && mlcModelResult(model, 0, i)->sparse)
      result = io::toDense(*result);
    if (!result)
      return result.takeError();
    outcome.results.push_back(*result);
  }
  return llvm::Error::success();
}

} // namespace

llvm::Expected<Outcome> run(const std::string &text, const std::vector<io::Tensor> &inputs,
                            const Setup &setup) {
  llvm::Expected<Owner<MlcModel>> model = load(text, setup);
  if (!model)
    return model.takeError();
  MlcSession *session = nullptr;
  if (mlcSessionCreate(model->get(), &session) != MLC_OK)
    return lastError();
  Owner<MlcSession> owner(session, mlcSessionFree);
  if (setup.guarded && mlcSessionGuard(session) != MLC_OK)
    return lastError();
  mlcSessionSetProfiling(session, true);
  Outcome outcome;
  std::vector<io::Tensor> arguments = inputs;
  for (int number = 0; number < setup.calls; ++number) {
    if (number > 0)
      llvm::transform(arguments, arguments.begin(), negate);
    if (llvm::Error error = call(model->get(), session, arguments))
      return error;
    if (llvm::Error error = collectResults(model->get(), session, outcome))
      return error;
  }
  if (int64_t leaked = mlcSessionStat(session, MLC_STAT_LEAKED_BYTES))
    return llvm::createStringError(llvm::Twine(leaked) + " bytes were not released");
  for (int32_t i = 0; i < mlcModelKernelCount(model->get()); ++i)
    outcome.kernels += mlcSessionProfile(session, i)->name + std::string(" ");
  return outcome;
}

std::vector<std::string> getRunnableCpus() {
  std::vector<std::string> cpus = {"", "emulate:neoverse-v1", "emulate:neoverse-n1"};
#ifdef __x86_64__
  cpus.emplace_back("x86-64");
  if (__builtin_cpu_supports("x86-64-v3"))
    cpus.emplace_back("x86-64-v3");
  if (__builtin_cpu_supports("x86-64-v4"))
    cpus.emplace_back("x86-64-v4");
#endif
  return cpus;
}

} // namespace mlc::fuzz
