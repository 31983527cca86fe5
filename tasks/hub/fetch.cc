#include "tasks/hub/fetch.h"

#include "io/error.h"
#include "io/files.h"
#include "tasks/hub/http.h"
#include "tasks/hub/repository.h"
#include "tasks/models/model_files.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/LEB128.h"
#include "llvm/Support/Path.h"

#include <climits>
#include <set>

using namespace llvm;

namespace mlc::tasks {
namespace {

// What the tasks read beside a model.
constexpr StringLiteral companions[] = {"chat_template.jinja",
                                        "chat_template.json",
                                        "config.json",
                                        "config_sentence_transformers.json",
                                        "genai_config.json",
                                        "generation_config.json",
                                        "modules.json",
                                        "preprocessor_config.json",
                                        "sentence_bert_config.json",
                                        "special_tokens_map.json",
                                        "tokenizer.json",
                                        "tokenizer_config.json"};

constexpr StringLiteral usualModels[] = {"model.onnx", "onnx/model.onnx"};

bool isRepositoryName(StringRef name) {
  return name.count('/') <= 1 && leadsDown(name) && !name.contains("--") &&
         all_of(name, [](char byte) { return isAlnum(byte) || StringRef("/-._").contains(byte); });
}

StringRef folderOf(StringRef file) { return file.drop_back(sys::path::filename(file).size()); }

std::vector<std::string> listCompanions(ArrayRef<std::string> files, StringRef model) {
  StringRef folder = folderOf(model);
  StringRef above = sys::path::filename(folder.drop_back(!folder.empty())) == "onnx"
                        ? folder.drop_back(strlen("onnx/"))
                        : folder;
  std::vector<std::string> wanted;
  for (StringRef name : companions)
    for (StringRef place : {folder, above})
      if (std::string path = (place + name).str(); is_contained(files, path)) {
        wanted.push_back(path);
        break;
      }
  for (const std::string &file : files)
    if (file.starts_with(above) && file.ends_with("_Pooling/config.json"))
      wanted.push_back(file);
  return wanted;
}

// The files that an ONNX model may keep weights in, relative to it. However deep a tensor lies, its
// entry is spelled the same, and a false find costs at most a download.
std::set<std::string> listExternalWeights(StringRef model) {
  // Field 1 is the key, of 8 bytes, and field 2 the value.
  constexpr StringLiteral entry = "\x0A\x08location\x12";
  std::set<std::string> names;
  while (!(model = model.split(entry).second).empty()) {
    unsigned lengthBytes = 0;
    uint64_t length = decodeULEB128(model.bytes_begin(), &lengthBytes, model.bytes_end());
    if (length < PATH_MAX)
      names.emplace(sys::path::remove_leading_dotslash(model.substr(lengthBytes, length)));
  }
  return names;
}

Error fetchPart(const Repository &repository, const Revision &revision, const std::string &part,
                const Progress &progress) {
  if (Error error = repository.fetch(revision, part, progress))
    return error;
  auto model = io::readFile(repository.snapshotOf(revision) + "/" + part);
  if (!model)
    return model.takeError();
  for (const std::string &name : listExternalWeights((*model)->getBuffer()))
    if (std::string path = folderOf(part).str() + name; is_contained(revision.files, path))
      if (Error error = repository.fetch(revision, path, progress))
        return error;
  return Error::success();
}

Expected<ModelFiles> choose(const Revision &revision, StringRef repository, StringRef file) {
  if (!file.empty() && !is_contained(revision.files, file))
    return io::failure("it has no file {0}", file);
  if (file.empty() && none_of(revision.files, isOnnxFile))
    return io::failure("it has no ONNX file. Export it, and give mlc the folder {1}:\n"
                       "  pip install optimum-onnx && optimum-cli export onnx --model {0} {1}",
                       repository, sys::path::filename(repository));
  Expected<ModelFiles> model = chooseModelFiles(revision.files, file);
  return model ? std::move(model) : io::failure("it {0}", toString(model.takeError()));
}

// The model comes last, so that the cache has none without its companions.
Expected<std::string> fetchRevision(const Repository &repository, const Revision &revision,
                                    StringRef name, StringRef file, const Progress &progress) {
  Expected<ModelFiles> model = choose(revision, name, file);
  if (!model)
    return model.takeError();
  for (const std::string &path : listCompanions(revision.files, model->main))
    if (Error error = repository.fetch(revision, path, progress))
      return error;
  for (const std::string &part : {model->encoder, model->first, model->main})
    if (!part.empty())
      if (Error error = fetchPart(repository, revision, part, progress))
        return error;
  if (model->isGuess)
    for (StringRef usual : usualModels)
      if (Error error = repository.recordAbsent(revision, usual))
        return error;
  if (Error error = repository.record(revision))
    return error;
  return repository.snapshotOf(revision) + "/" + (file.empty() ? model->main : file.str());
}

// The cache may hold only a variant that was once asked for by name, which is not the usual model.
std::optional<std::string> findInCache(const Repository &repository, StringRef name,
                                       StringRef file) {
  std::optional<Revision> revision = repository.findCached();
  auto model = revision ? expectedToOptional(choose(*revision, name, file)) : std::nullopt;
  auto isAbsent = [&](StringRef usual) { return repository.isKnownAbsent(*revision, usual); };
  if (!revision || !model || (model->isGuess && !all_of(usualModels, isAbsent)))
    return std::nullopt;
  return repository.snapshotOf(*revision) + "/" + (file.empty() ? model->main : file.str());
}

Expected<std::string> fetch(StringRef name, StringRef file, const Progress &progress) {
  if (!isRepositoryName(name))
    return io::failure("a model of the Hub is named hf:OWNER/NAME or hf:OWNER/NAME:FILE");
  Expected<HubSettings> settings = HubSettings::fromEnvironment();
  if (!settings)
    return settings.takeError();
  Repository repository(*settings, name);
  Expected<Revision> revision =
      settings->isOffline
          ? make_error<NetworkError>("HF_HUB_OFFLINE is set, and it is not in " + settings->cache)
          : repository.askServer();
  bool isListed = static_cast<bool>(revision);
  Expected<std::string> path =
      isListed ? fetchRevision(repository, *revision, name, file, progress) : revision.takeError();
  if (!path && (!isListed || path.errorIsA<NetworkError>()))
    if (std::optional<std::string> cached = findInCache(repository, name, file)) {
      consumeError(path.takeError());
      return *cached;
    }
  return path;
}

} // namespace

Expected<std::string> fetchModel(StringRef name, const Progress &progress) {
  StringRef rest = name;
  if (!rest.consume_front("hf:"))
    return name.str();
  auto [repository, file] = rest.split(':');
  Expected<std::string> path = fetch(repository, file, progress);
  if (path)
    return path;
  Failure failure = describeFailure(path.takeError(), MLC_FILE_ERROR);
  return fail(failure.status, name + ": " + failure.text);
}

} // namespace mlc::tasks
