#include "cli/inputs.h"

#include "cli/sparse_io/sparse_io.h"
#include "cli/stopwatch.h"
#include "cli/text_inputs.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using llvm::Error;
using llvm::Expected;

namespace mlc::cli {

Error Workload::checkInputs() const {
  std::vector<std::string> missing;
  for (auto [info, input] : llvm::zip_equal(signature.inputs, inputs))
    if (!input)
      missing.push_back("'" + std::string(info->name) + "' (" + describe(*info) + ")");
  if (missing.empty())
    return Error::success();
  return fail("no --input is given for " + llvm::join(missing, ", "));
}

Expected<std::vector<std::string>> Workload::fillInputs() {
  std::vector<std::string> filled;
  for (auto [info, input] : llvm::zip_equal(signature.inputs, inputs)) {
    if (input || info->sparse)
      continue;
    io::TensorSpec spec = specOf(*info);
    llvm::replace(spec.shape, int64_t{-1}, int64_t{1});
    if (Error error = io::Tensor::create(spec.type, spec.shape).moveInto(input))
      return within("input '" + spec.name + "'", std::move(error));
    filled.push_back(spec.name + "=" + io::describe(spec.shape, spec.type) + "=0");
  }
  return filled;
}

std::optional<int64_t> Workload::stepsIn(size_t index) const {
  const std::optional<io::Tensor> &input = inputs[index];
  int32_t rank = signature.inputs[index]->rank;
  if (!input || rank < 0 || input->rank() != rank + 1)
    return std::nullopt;
  return input->shape().front();
}

Expected<Session> Workload::startSession() const {
  Expected<Session> session = createSession(model.get());
  for (auto [index, value] : llvm::enumerate(initialState)) {
    if (!session || !value)
      continue;
    DLTensor view = value->view();
    if (Error error =
            check(mlcSessionWriteState(session->get(), static_cast<int32_t>(index), &view)))
      return error;
  }
  if (!session)
    return session.takeError();
  return session;
}

Error Workload::call(MlcSession *session, llvm::ArrayRef<DLTensor> views) const {
  return check(mlcSessionCall(session, signature.function, views.data(),
                              static_cast<int32_t>(views.size()), nullptr, 0));
}

std::vector<DLTensor> Workload::views() const {
  std::vector<DLTensor> views;
  views.reserve(inputs.size());
  for (const std::optional<io::Tensor> &input : inputs)
    views.push_back(input ? input->view() : DLTensor{});
  return views;
}

Expected<io::Tensor> InputReader::readOne(const std::string &value, const MlcTensorInfo &info) {
  auto key = std::pair(std::string(info.name), value);
  if (auto found = known.find(key); found != known.end())
    return found->second;
  io::ReadOptions options = flags.read;
  if (info.rank >= 0 && !info.sparse)
    options.wanted = specOf(info);
  Expected<io::Tensor> tensor = info.sparse ? io::readSparseValue(value, info.sparse, options)
                                : io::isSparseFile(value)
                                    ? io::readSparseFileAsDense(value, options)
                                    : io::readValue(value, options);
  if (!tensor)
    return within("input '" + key.first + "'", tensor.takeError());
  return known[key] = *tensor;
}

// Where the arguments are too few, an archive that is given with no name stands for the inputs that
// it names.
static Expected<std::vector<std::optional<std::string>>>
assignInputs(llvm::ArrayRef<std::string> arguments, llvm::ArrayRef<std::string> names,
             size_t inputCount) {
  auto values = assign(arguments, names, inputCount, "input");
  if (!values || !llvm::is_contained(llvm::ArrayRef(*values).take_front(inputCount), std::nullopt))
    return values;
  llvm::StringSet<> named;
  for (const std::string &argument : arguments)
    named.insert(io::splitName(argument).name);
  std::vector<std::string> expanded;
  for (const std::string &argument : arguments) {
    Expected<std::vector<std::string>> members = io::listArchive(argument);
    if (!members)
      return members.takeError();
    size_t before = expanded.size();
    for (const std::string &name : names.take_front(inputCount))
      if (llvm::is_contained(*members, name) && named.insert(name).second)
        expanded.push_back((name + llvm::Twine("=") + argument).str());
    if (expanded.size() == before)
      expanded.push_back(argument);
  }
  return assign(expanded, names, inputCount, "input");
}

Expected<bool> InputReader::supply(const MlcNeededInput &need, MlcOptions *options) {
  std::vector<std::string> names;
  for (const char *const *name = need.inputNames; *name; ++name)
    names.emplace_back(*name);
  // Names of state are not known yet, and a wrong name is reported once they are.
  std::vector<std::string> arguments = flags.values;
  llvm::erase_if(arguments, [&](const std::string &argument) {
    std::string name = io::splitName(argument).name;
    return !name.empty() && !llvm::is_contained(names, name);
  });
  auto values = assignInputs(arguments, names, names.size());
  if (!values)
    return values.takeError();
  const std::optional<std::string> &value = (*values)[need.position];
  if (!value)
    return false;
  // Sound is laid out for an input of any sizes, since the sizes are what is asked for.
  std::vector<int64_t> open(std::max(need.rank, 0), -1);
  Expected<io::Tensor> tensor = readOne(*value, {need.name, io::f32Type, need.rank, open.data()});
  if (!tensor)
    return tensor.takeError();
  // The first step stands for all.
  if (need.rank >= 0 && tensor->rank() == need.rank + 1 && tensor->shape().front() > 0)
    *tensor = tensor->slice(0);
  DLTensor view = tensor->view();
  if (Error error =
          check(need.needsValue ? mlcOptionsBindInput(options, need.name, &view)
                                : mlcOptionsPinShape(options, need.name, view.ndim, view.shape)))
    return error;
  return true;
}

Expected<Workload> InputReader::load(const ModelFlags &model) {
  bool specialized = false;
  double milliseconds = 0;
  Expected<Model> loaded = timed(milliseconds, [&] {
    return loadModel(model, [&](const MlcNeededInput &need, MlcOptions *options) {
      specialized = true;
      return supply(need, options);
    });
  });
  if (!loaded)
    return loaded.takeError();
  Expected<Signature> signature = Signature::find(loaded->get(), flags.function, flags.anyFunction);
  if (!signature)
    return signature.takeError();
  Workload workload{std::move(*loaded), *signature, milliseconds, specialized};
  if (Error error = read(workload, model.path))
    return error;
  return workload;
}

Error InputReader::compile(const ModelFlags &model, Attempt attempt) {
  return compileWithInputs(
      model, [&](const MlcNeededInput &need, MlcOptions *options) { return supply(need, options); },
      attempt);
}

Error InputReader::read(Workload &workload, llvm::StringRef modelPath) {
  const Signature &signature = workload.signature;
  std::map<std::string, io::Tensor> encoded;
  if (!flags.texts.empty()) {
    std::vector<io::TensorSpec> specs;
    for (const MlcTensorInfo *info : signature.inputs)
      specs.push_back(specOf(*info));
    if (Error error = encodeInputs(modelPath, flags.texts, specs).moveInto(encoded))
      return error;
  }

  Infos infos = signature.inputs;
  llvm::append_range(infos, signature.state);
  auto values = assignInputs(flags.values, namesOf(infos), signature.inputs.size());
  if (!values)
    return values.takeError();
  std::vector<std::optional<io::Tensor>> tensors(infos.size());
  for (auto [info, value, tensor] : llvm::zip_equal(infos, *values, tensors)) {
    if (value) {
      if (Error error = readOne(*value, *info).moveInto(tensor))
        return error;
    } else if (auto found = encoded.find(info->name); found != encoded.end()) {
      tensor = found->second;
    }
  }
  workload.inputs = llvm::ArrayRef(tensors).take_front(signature.inputs.size());
  workload.initialState = llvm::ArrayRef(tensors).drop_front(signature.inputs.size());
  return Error::success();
}

} // namespace mlc::cli
