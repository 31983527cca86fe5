// The functions of the C API that need the compiler.
#include "compiler/compiler.h"
#include "compiler/threads/isolation.h"
#include "compiler/threads/thread_pool.h"
#include "frontend/support/file_watch.h"
#include "library/adopt.h"
#include "library/background_writer.h"
#include "library/cache.h"
#include "library/compiled_output.h"
#include "library/link.h"
#include "library/needed_inputs.h"
#include "library/request.h"
#include "library/sources.h"
#include "library/stages.h"
#include "runtime/compiled_file.h"
#include "runtime/error.h"
#include "runtime/file.h"
#include "runtime/fork.h"
#include "runtime/thread.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"

using llvm::Error;
using llvm::Expected;

namespace mlc {
namespace {

// A model on its way from a file to machine code, with the threads and the files that only this
// needs.
struct Compilation {
  Compilation() {
    context->disableMultithreading();
    context->setThreadPool(threads);
  }

  ThreadPool threads;
  FileWatch watch;
  std::unique_ptr<mlir::MLIRContext> context = createContext();
  LoadedModel loaded;
};

// What is left of a compilation.
struct Built {
  // If not null, the sources' checksums pass through it.
  ChecksumMemo *memo = nullptr;
  CompiledModel compiled;
  std::vector<std::string> files;
  Sources sources;
};

// The host's callback belongs on the host's thread.
ModelRequest requestWithCheckpoints(const std::string &path, const MlcOptions *options) {
  ModelRequest request(path, options);
  request.onStage = [report = request.onStage](llvm::StringRef stage) {
    checkpoint([&] { report(stage); });
  };
  return request;
}

MlcStatus blameModel(Error error) {
  if (!error)
    return MLC_OK;
  MlcStatus status = error.isA<CompilerBug>() ? MLC_INTERNAL_ERROR : MLC_INVALID_MODEL;
  std::string text = toString(std::move(error));
  return mlcFail(status, "%s", llvm::StringRef(text).rtrim().str().c_str());
}

// A file that its name passes off as data must never run as code.
bool isCompiled(const char *path) { return !isNamedAsOnnx(path) && mlcLooksCompiled(path); }

MlcStatus import(const ModelRequest &request, Compilation &compilation) {
  if (!request.bytes && isCompiled(request.path.c_str()))
    return mlcFail(MLC_INVALID_MODEL, "'%s' is already compiled", request.path.c_str());
  if (!request.bytes && !llvm::sys::fs::exists(request.path))
    return mlcFailOnFile("read", request.path.c_str());
  request.onStage("import");
  Expected<LoadedModel> loaded = request.bytes
                                     ? loadModel(*compilation.context, request.bytes, request.load)
                                     : loadModel(*compilation.context, request.path, request.load);
  if (!loaded)
    return blameModel(
        handleErrors(loaded.takeError(), [&](std::unique_ptr<InputsNeededError> needed) {
          checkpoint([&] { recordNeededInputs(*needed, request.compile.states); });
          return Error(std::move(needed));
        }));
  if (request.bytes && loaded->files.size() > 1)
    return mlcFail(MLC_INVALID_MODEL,
                   "'%s' keeps weights in other files, so it must be loaded from its path",
                   request.path.c_str());
  compilation.loaded = std::move(*loaded);
  return MLC_OK;
}

MlcStatus translate(const ModelRequest &request, CompileRequest extras, Compilation &compilation,
                    Built &built) {
  MLC_TRY(import(request, compilation));
  built.files = compilation.loaded.files;
  built.sources = request.bytes ? Sources(*request.bytes, request.threads)
                                : Sources(built.files, request.threads, built.memo);
  extras.identity = built.sources.identity();
  extras.onStage = request.onStage;
  MLC_TRY(blameModel(
      compile(*compilation.loaded.module, request.compile, extras).moveInto(built.compiled)));
  ownWeights(built.compiled, *compilation.context);
  return MLC_OK;
}

MlcStatus build(const ModelRequest &request, const CompileRequest &extras, Built &built) {
  // Even a context takes memory.
  checkpoint([] {});
  Compilation compilation;
  MlcStatus status = translate(request, extras, compilation, built);
  // Whatever else went wrong may be only a sign of this.
  if (Error error = compilation.watch.checkUnchanged())
    return mlcFail(MLC_FILE_ERROR, "%s", toString(std::move(error)).c_str());
  return status;
}

Expected<std::string> link(const ModelRequest &request, const CompiledModel &compiled) {
  return linkSharedObject(compiled.objects, cantFail(Target::get(request.compile.targetCpu)));
}

MlcStatus compileToFile(const ModelRequest &request, const std::string &output,
                        llvm::raw_ostream *timing) {
  MLC_TRY(mlcCheckOutput(output.c_str()));
  Built built;
  MLC_TRY(build(request, {.keepObjects = true, .timing = timing}, built));
  for (const std::string &source : built.files)
    if (llvm::sys::fs::equivalent(source, output))
      return mlcFail(MLC_INVALID_ARGUMENT, "'%s' is part of the model, and would be overwritten",
                     output.c_str());
  request.onStage("link");
  Expected<std::string> code = link(request, built.compiled);
  if (!code)
    return mlcFail(MLC_FILE_ERROR, "cannot link '%s': %s", output.c_str(),
                   toString(code.takeError()).c_str());
  return writeCompiled(*code, built.compiled, "", output.c_str(), /*durable=*/true);
}

// What a compilation for mlcModelLoad shares with its caller.
struct Load {
  std::optional<CacheEntry> entry;
  CompiledModel compiled;
  // Empty if the model was cached, or was not meant to be.
  std::string whyUncached;
};

bool isLarge(const CompiledModel &compiled) {
  return countWeightBytes(compiled) >= largeModelBytes;
}

Error store(const ModelRequest &request, const Built &built,
            std::chrono::system_clock::time_point start, CacheEntry entry) {
  if (!request.bytes && !built.sources.untouchedSince(start))
    return llvm::createStringError(
        "one of its files is not a regular file, or has changed since the compilation began");
  request.onStage("cache");
  Expected<std::string> code = link(request, built.compiled);
  if (!code)
    return code.takeError();
  CompiledModel weights{.weights = built.compiled.weights,
                        .weightSizes = built.compiled.weightSizes,
                        .weightMemory = built.compiled.weightMemory};
  auto write = [entry = std::move(entry), code = std::move(*code), weights,
                notes = built.sources.serialize()]() mutable {
    return entry.store(countWeightBytes(weights), [&](const std::string &path) {
      return writeCompiled(code, weights, notes, path.c_str(), /*durable=*/false);
    });
  };
  BackgroundWriter *writer = BackgroundWriter::get();
  if (!writer || !isLarge(weights))
    return write();
  checkpoint([&] { writer->start(request.path, std::move(write)); });
  return Error::success();
}

MlcStatus compileAndCache(const ModelRequest &request, Load &load) {
  auto start = std::chrono::system_clock::now();
  Built built{.memo = load.entry ? &load.entry->getMemo() : nullptr};
  MLC_TRY(build(request, {.keepObjects = load.entry.has_value()}, built));
  if (load.entry)
    load.whyUncached = toString(store(request, built, start, *load.entry));
  load.compiled = std::move(built.compiled);
  load.compiled.objects.clear();
  return MLC_OK;
}

MlcStatus refuseForeignTarget(const ModelRequest &request) {
  if (request.compile.targetCpu.empty())
    return MLC_OK;
  Expected<Target> target = Target::get(request.compile.targetCpu);
  if (!target)
    return blameModel(target.takeError());
  if (!target->isForeign())
    return MLC_OK;
  return mlcFail(MLC_INVALID_MODEL,
                 "%s is an %s CPU, so this one cannot run its code; compile the model to a file",
                 request.compile.targetCpu.c_str(),
                 target->getCpu().architecture->getName().str().c_str());
}

MlcStatus loadOrCompile(const ModelRequest &request, MlcModel **model) {
  MLC_TRY(refuseForeignTarget(request));
  auto load = std::make_shared<Load>();
  if (request.cache) {
    // The dynamic loader and the guards of mapped files have locks.
    mlcYieldToForks();
    mlcDelayForks();
    llvm::scope_exit allow(mlcAllowForks);
    Expected<CacheEntry> entry =
        request.bytes ? CacheEntry::locate(*request.bytes, request.describe(), request.threads)
                      : CacheEntry::locate(request.path, request.describe(), request.threads);
    load->whyUncached = toString(std::move(entry).moveInto(load->entry));
    if (load->entry && (*model = load->entry->load()))
      return MLC_OK;
  }

  MLC_TRY(runIsolated([=] { return compileAndCache(request, *load); }));
  if (BackgroundWriter::get() && !load->whyUncached.empty() && isLarge(load->compiled))
    BackgroundWriter::get()->report(request.path, load->whyUncached);
  return adopt(std::move(load->compiled), request.threads, model);
}

// No exception may reach a C program.
MlcStatus failIfOutOfMemory(llvm::function_ref<MlcStatus()> work) {
  // Outside isolation, LLVM's containers would abort instead of throwing.
  if (!mlcHasMemory(int64_t{1} << 20))
    return mlcFailOnMemory();
  try {
    return work();
  } catch (const std::bad_alloc &) {
    return mlcFailOnMemory();
  }
}

} // namespace

std::vector<std::string> listStages() {
  std::vector<llvm::StringRef> names = stageNames();
  return {names.begin(), names.end()};
}

MlcStatus printStage(const std::string &path, const MlcOptions *options, llvm::StringRef stage,
                     llvm::raw_ostream &out) {
  forgetNeededInputs();
  ModelRequest request(path, options);
  Compilation compilation;
  MLC_TRY(import(request, compilation));
  return blameModel(emitStage(*compilation.loaded.module, request.compile, stage, out));
}

MlcStatus explainModel(const std::string &path, const MlcOptions *options,
                       std::vector<Remark> &remarks) {
  forgetNeededInputs();
  ModelRequest request(path, options);
  Compilation compilation;
  MLC_TRY(import(request, compilation));
  return blameModel(explain(*compilation.loaded.module, request.compile, {.remarks = &remarks}));
}

MlcStatus compileWithTiming(const std::string &path, const MlcOptions *options,
                            const std::string &output, llvm::raw_ostream &timing) {
  forgetNeededInputs();
  return runIsolated([request = requestWithCheckpoints(path, options), output, &timing] {
    if (!output.empty())
      return compileToFile(request, output, &timing);
    Built built;
    return build(request, {.timing = &timing}, built);
  });
}

} // namespace mlc

MlcStatus mlcModelLoad(const char *path, const MlcOptions *options, MlcModel **model) {
  mlc::forgetNeededInputs();
  MLC_REQUIRE(model);
  *model = nullptr;
  MLC_REQUIRE(path);
  if (mlc::isCompiled(path))
    return mlcLoadCompiled(path, options, nullptr, model);
  return mlc::failIfOutOfMemory(
      [&] { return mlc::loadOrCompile(mlc::requestWithCheckpoints(path, options), model); });
}

MlcStatus mlcModelLoadFromMemory(const void *bytes, size_t size, const char *name,
                                 const MlcOptions *options, MlcModel **model) {
  mlc::forgetNeededInputs();
  MLC_REQUIRE(model);
  *model = nullptr;
  MLC_REQUIRE(bytes);
  MLC_REQUIRE(name);
  if (MlcBytes whole{bytes, static_cast<int64_t>(size)};
      !mlc::isNamedAsOnnx(name) && mlcBytesLookCompiled(whole))
    return mlcLoadCompiledBytes(whole, name, options, model);
  return mlc::failIfOutOfMemory([&] {
    // A compilation that runs out of memory can outlive this call.
    auto copy = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(size, name, llvm::Align(64));
    if (!copy)
      return mlcFailOnMemory();
    std::memcpy(copy->getBufferStart(), bytes, size);
    mlc::ModelRequest request = mlc::requestWithCheckpoints(name, options);
    request.bytes = std::move(copy);
    return mlc::loadOrCompile(request, model);
  });
}

MlcStatus mlcCompileToFile(const char *path, const MlcOptions *options, const char *output) {
  MLC_REQUIRE(path);
  MLC_REQUIRE(output);
  mlc::forgetNeededInputs();
  return mlc::failIfOutOfMemory([&] {
    return mlc::runIsolated(
        [request = mlc::requestWithCheckpoints(path, options), output = std::string(output)] {
          return mlc::compileToFile(request, output, nullptr);
        });
  });
}
