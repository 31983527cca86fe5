// The functions of the C API that need the compiler.
#include "compiler/compiler.h"
#include "library/cache.h"
#include "library/link.h"
#include "library/needed_inputs.h"
#include "library/request.h"
#include "library/sources.h"
#include "library/stages.h"
#include "runtime/compiled_file.h"
#include "runtime/error.h"
#include "runtime/file.h"
#include "runtime/host.h"

#include "llvm/Support/FileSystem.h"

#include <numeric>

using llvm::Error;
using llvm::Expected;

namespace mlc {
namespace {

// A model on its way from a file to machine code. Destroying it frees the code and the weights.
struct Compilation {
  std::unique_ptr<mlir::MLIRContext> context = createContext();
  LoadedModel loaded;
  Sources sources;
  CompiledModel compiled;

  uint64_t weightBytes() const {
    return std::reduce(compiled.weightSizes.begin(), compiled.weightSizes.end());
  }
};

MlcStatus blameModel(Error error) {
  if (!error)
    return MLC_OK;
  MlcStatus status = error.isA<CompilerBug>() ? MLC_INTERNAL_ERROR : MLC_INVALID_MODEL;
  std::string text = toString(std::move(error));
  return mlcFail(status, "%s", llvm::StringRef(text).rtrim().str().c_str());
}

MlcStatus import(const ModelRequest &request, Compilation &compilation) {
  forgetNeededInputs();
  if (mlcLooksCompiled(request.path.c_str()))
    return mlcFail(MLC_INVALID_MODEL, "'%s' is already compiled", request.path.c_str());
  if (!llvm::sys::fs::exists(request.path))
    return mlcFailOnFile("read", request.path.c_str());
  request.onStage("import");
  Expected<LoadedModel> loaded = loadModel(*compilation.context, request.path, request.load);
  if (!loaded)
    return blameModel(
        handleErrors(loaded.takeError(), [&](std::unique_ptr<InputsNeededError> needed) {
          recordNeededInputs(*needed, request.compile.states);
          return Error(std::move(needed));
        }));
  compilation.loaded = std::move(*loaded);
  return MLC_OK;
}

MlcStatus build(const ModelRequest &request, CompileRequest extras, Compilation &compilation) {
  MLC_TRY(import(request, compilation));
  compilation.sources = Sources(compilation.loaded.files, request.threads);
  extras.identity = compilation.sources.identity();
  extras.onStage = request.onStage;
  Expected<CompiledModel> compiled = compile(*compilation.loaded.module, request.compile, extras);
  compilation.loaded.module = nullptr;
  if (!compiled)
    return blameModel(compiled.takeError());
  compilation.compiled = std::move(*compiled);
  return MLC_OK;
}

MlcStatus write(const CompiledModel &compiled, llvm::StringRef notes, const char *path,
                bool durable) {
  Expected<std::string> code = linkSharedObject(compiled.objects);
  if (!code)
    return mlcFail(MLC_FILE_ERROR, "cannot link '%s': %s", path,
                   toString(code.takeError()).c_str());
  auto bytesOf = [](const void *data, uint64_t size) {
    return MlcBytes{data, static_cast<int64_t>(size)};
  };
  std::vector<MlcBytes> weights;
  for (auto [data, size] : llvm::zip_equal(compiled.weights, compiled.weightSizes))
    weights.push_back(bytesOf(data, size));
  MlcCompiledParts parts{bytesOf(code->data(), code->size()), weights.data(),
                         static_cast<int64_t>(weights.size()), bytesOf(notes.data(), notes.size())};
  return mlcWriteCompiled(path, &parts, durable);
}

MlcStatus compileToFile(const ModelRequest &request, const char *output,
                        llvm::raw_ostream *timing) {
  MLC_TRY(mlcCheckOutput(output));
  Compilation compilation;
  MLC_TRY(build(request, {.keepObjects = true, .timing = timing}, compilation));
  for (const std::string &source : compilation.loaded.files)
    if (llvm::sys::fs::equivalent(source, output))
      return mlcFail(MLC_INVALID_ARGUMENT, "'%s' is part of the model, and would be overwritten",
                     output);
  request.onStage("link");
  return write(compilation.compiled, "", output, /*durable=*/true);
}

MlcStatus loadOrCompile(const ModelRequest &request, MlcModel **model) {
  std::optional<CacheEntry> entry;
  if (request.cache)
    entry = CacheEntry::locate(request.path, request.describe());
  if (entry && (*model = entry->load(request.threads)))
    return MLC_OK;

  auto start = std::chrono::system_clock::now();
  auto compilation = std::make_unique<Compilation>();
  MLC_TRY(build(request, {.keepObjects = entry.has_value()}, *compilation));
  CompiledModel &compiled = compilation->compiled;
  if (entry && compilation->sources.untouchedSince(start)) {
    request.onStage("cache");
    entry->store(compilation->weightBytes(), [&](const std::string &path) {
      write(compiled, compilation->sources.serialize(), path.c_str(), /*durable=*/false);
    });
  }
  compiled.objects.clear();

  MlcModelParts parts{compiled.module, compiled.weights.data(),
                      static_cast<int64_t>(compilation->weightBytes()), request.threads};
  parts.release = [](void *owner) { delete static_cast<Compilation *>(owner); };
  parts.owner = compilation.release();
  return mlcAdoptModel(&parts, model);
}

} // namespace

std::vector<std::string> listStages() {
  std::vector<llvm::StringRef> names = stageNames();
  return {names.begin(), names.end()};
}

MlcStatus printStage(const std::string &path, const MlcOptions *options, llvm::StringRef stage,
                     llvm::raw_ostream &out) {
  ModelRequest request(path, options);
  Compilation compilation;
  MLC_TRY(import(request, compilation));
  return blameModel(emitStage(*compilation.loaded.module, request.compile, stage, out));
}

MlcStatus compileWithTiming(const std::string &path, const MlcOptions *options,
                            const std::string &output, llvm::raw_ostream &timing) {
  ModelRequest request(path, options);
  if (!output.empty())
    return compileToFile(request, output.c_str(), &timing);
  Compilation compilation;
  return build(request, {.timing = &timing}, compilation);
}

} // namespace mlc

MlcStatus mlcModelLoad(const char *path, const MlcOptions *options, MlcModel **model) {
  mlc::forgetNeededInputs();
  MLC_REQUIRE(model);
  *model = nullptr;
  MLC_REQUIRE(path);
  if (mlcLooksCompiled(path))
    return mlcLoadCompiled(path, options, nullptr, model);
  return mlc::loadOrCompile(mlc::ModelRequest(path, options), model);
}

MlcStatus mlcCompileToFile(const char *path, const MlcOptions *options, const char *output) {
  MLC_REQUIRE(path);
  MLC_REQUIRE(output);
  return mlc::compileToFile(mlc::ModelRequest(path, options), output, nullptr);
}
