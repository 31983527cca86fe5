#include "cli/commands.h"
#include "cli/explanation.h"
#include "cli/report.h"
#include "library/stages.h"

#include "llvm/ADT/StringExtras.h"

using llvm::Error;
using llvm::Expected;
namespace json = llvm::json;

namespace mlc::cli {
namespace {

// FLOPs and memory depend on the inputs' sizes, so they come from making a call.
struct Measurement {
  std::vector<std::string> madeUpInputs;
  std::string failure;
  int64_t flops = 0;
  int64_t arenaBytes = 0;
  std::vector<MlcKernelProfile> kernels;
};

Expected<Measurement> measure(Workload &workload) {
  Measurement result;
  Expected<Session> session = workload.startSession();
  if (!session)
    return session.takeError();
  mlcSessionSetProfiling(session->get(), true);
  Error error = workload.fillInputs().moveInto(result.madeUpInputs);
  if (!error)
    error = workload.checkInputs();
  if (!error)
    error = workload.call(session->get(), workload.views());
  result.failure = toString(std::move(error));
  result.arenaBytes = mlcSessionStat(session->get(), MLC_STAT_ARENA_BYTES);
  result.kernels = profileOf(session->get());
  for (const MlcKernelProfile &kernel : result.kernels)
    result.flops += kernel.flops;
  return result;
}

json::Array toJson(const Infos &infos) {
  json::Array values;
  for (const MlcTensorInfo *info : infos) {
    json::Object value{
        {"name", jsonText(info->name)}, {"type", io::typeName(info->dtype)}, {"shape", nullptr}};
    if (info->rank >= 0)
      value["shape"] = json::Array(specOf(*info).shape);
    json::Array names;
    for (int32_t i = 0; i < info->rank; ++i)
      names.push_back(jsonText(info->dimNames[i]));
    value["dim_names"] = std::move(names);
    if (info->sparse)
      value["sparse"] = jsonText(info->sparse);
    values.push_back(std::move(value));
  }
  return values;
}

json::Object toJson(const Workload &workload, llvm::ArrayRef<Signature> signatures,
                    const Measurement &measured) {
  json::Array functions, kernels;
  for (const Signature &signature : signatures)
    functions.push_back(json::Object{{"name", jsonText(signature.name)},
                                     {"inputs", toJson(signature.inputs)},
                                     {"results", toJson(signature.results)}});
  for (const MlcKernelProfile &kernel : measured.kernels)
    kernels.push_back(
        json::Object{{"name", jsonText(kernel.name)}, {"detail", jsonText(kernel.detail)}});
  bool ran = measured.failure.empty();
  return json::Object{{"functions", std::move(functions)},
                      {"state", toJson(workload.signature.state)},
                      {"weight_bytes", mlcModelWeightBytes(workload.model.get())},
                      {"flops", ran ? json::Value(measured.flops) : nullptr},
                      {"arena_bytes", ran ? json::Value(measured.arenaBytes) : nullptr},
                      {"kernels", std::move(kernels)}};
}

void printValues(llvm::StringRef kind, const Infos &infos) {
  for (const MlcTensorInfo *info : infos)
    llvm::outs() << kind << lineText(info->name) << ": " << lineText(describe(*info)) << '\n';
}

void printText(const Workload &workload, llvm::ArrayRef<Signature> signatures,
               const Measurement &measured) {
  llvm::raw_ostream &out = llvm::outs();
  for (const Signature &signature : signatures) {
    out << "function " << lineText(signature.name) << '\n';
    printValues("  input  ", signature.inputs);
    printValues("  result ", signature.results);
  }
  printValues("state    ", workload.signature.state);
  out << "weights  "
      << withUnit(static_cast<double>(mlcModelWeightBytes(workload.model.get())), "B") << '\n';
  out << "a call   ";
  if (measured.failure.empty())
    out << withUnit(static_cast<double>(measured.flops), "FLOP") << ", arena "
        << withUnit(static_cast<double>(measured.arenaBytes), "B");
  else
    out << "not measured: " << lineText(measured.failure);
  if (!measured.madeUpInputs.empty())
    out << " (with " << lineText(llvm::join(measured.madeUpInputs, " ")) << ')';
  out << "\nkernels  " << measured.kernels.size() << '\n';
  for (const MlcKernelProfile &kernel : measured.kernels)
    out << "  " << lineText(kernel.name) << "  " << lineText(kernel.detail) << '\n';
}

} // namespace

Error inspect(const ModelFlags &model, const InputFlags &inputs, const InspectFlags &flags) {
  InputFlags anyFunction = inputs;
  anyFunction.anyFunction = true;
  InputReader reader(anyFunction);
  std::vector<Remark> remarks;
  if (flags.explain)
    if (Error error = reader.compile(model, [&](const MlcOptions *options) {
          return explainModel(model.path, options, remarks);
        }))
      return error;
  Expected<Workload> workload = reader.load(model);
  if (!workload)
    return workload.takeError();
  Expected<Measurement> measured = measure(*workload);
  if (!measured)
    return measured.takeError();
  std::vector<Signature> signatures;
  for (int32_t i = 0; i < mlcModelFunctionCount(workload->model.get()); ++i)
    signatures.emplace_back(workload->model.get(), i);
  if (flags.json) {
    json::Object report = toJson(*workload, signatures, *measured);
    if (flags.explain)
      report["explanation"] = cli::toJson(remarks);
    llvm::outs() << json::Value(std::move(report)) << '\n';
    return Error::success();
  }
  printText(*workload, signatures, *measured);
  if (flags.explain)
    printExplanation(remarks, llvm::outs());
  return Error::success();
}

} // namespace mlc::cli
