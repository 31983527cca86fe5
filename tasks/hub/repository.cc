#include "tasks/hub/repository.h"

#include "io/error.h"
#include "io/fields.h"
#include "io/files.h"
#include "io/json.h"
#include "tasks/hub/blob.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <sys/file.h>
#include <unistd.h>

using namespace llvm;

namespace mlc::tasks {
namespace {

constexpr size_t maxListingBytes = size_t{64} << 20;

bool isPlainName(StringRef text) {
  return !text.empty() && all_of(text, [](char byte) { return isAlnum(byte) || byte == '-'; });
}

Error createFolderFor(StringRef path) {
  StringRef folder = sys::path::parent_path(path);
  std::error_code code = sys::fs::create_directories(folder, true, sys::fs::all_all);
  return code ? createFileError(folder, code) : Error::success();
}

// A cache that is up to date may be read-only.
Error ensureText(const std::string &path, const std::string &text) {
  if (expectedToOptional(io::readTextFile(path)) == text)
    return Error::success();
  if (Error error = createFolderFor(path))
    return error;
  return writeToOutput(path, [&](raw_ostream &out) {
    out << text;
    return Error::success();
  });
}

// A large file lies elsewhere, and the redirect to it says what it holds.
Expected<Blob> describeBlob(HttpRequest request, const std::string &file) {
  request.headerWanted = "x-linked-etag";
  Expected<HttpResponse> response = send(request);
  if (!response)
    return response.takeError();
  bool isLinked = response->headers.contains(*request.headerWanted);
  if (!response->isSuccess() && !isLinked)
    return explainStatus(*response, file);
  StringRef tag = response->headers[isLinked ? "x-linked-etag" : "etag"];
  tag.consume_front("W/");
  Blob blob{file, tag.trim('"').str(), -1};
  if (!isPlainName(blob.checksum))
    return io::failure("the server gives no usable ETag for {0}", file);
  if (response->isSuccess())
    to_integer(response->headers["content-length"], blob.size, 10);
  to_integer(response->headers["x-linked-size"], blob.size, 10);
  return blob;
}

// With the lock that Hugging Face's client takes.
Error whileLocked(const std::string &path, function_ref<Error()> work) {
  if (Error error = createFolderFor(path))
    return error;
  int descriptor = -1;
  if (std::error_code code = sys::fs::openFileForWrite(path, descriptor, sys::fs::CD_OpenAlways))
    return createFileError(path, code);
  scope_exit unlock([&] { close(descriptor); });
  if (sys::RetryAfterSignal(-1, flock, descriptor, LOCK_EX))
    return createFileError(path, errnoAsErrorCode());
  return work();
}

} // namespace

bool leadsDown(StringRef path) {
  return !path.contains('\0') && none_of(split(path, '/'), [](StringRef part) {
    return part.empty() || part == "." || part == "..";
  });
}

Repository::Repository(HubSettings settings, StringRef name)
    : settings(std::move(settings)), name(name),
      folderName("models--" + join(split(name, '/'), "--")),
      folder(this->settings.cache + "/" + folderName) {}

std::string Repository::snapshotOf(const Revision &revision) const {
  return folder + "/snapshots/" + revision.commit;
}

Expected<Revision> Repository::askServer() const {
  std::string body;
  Expected<HttpResponse> response =
      send({settings.endpoint + "/api/models/" + name + "/revision/main", settings.token},
           [&](const HttpResponse &, StringRef bytes) {
             body += bytes;
             return body.size() > maxListingBytes ? io::failure("its list of files is too long")
                                                  : Error::success();
           });
  if (!response)
    return response.takeError();
  if (!response->isSuccess())
    return explainStatus(*response, "such model");
  Expected<json::Value> root = io::about("its list of files", io::parseJson(body));
  if (!root)
    return root.takeError();
  Revision revision{io::Fields(*root).text("sha").str()};
  if (!isPlainName(revision.commit))
    return io::failure("the server names no commit");
  for (io::Fields file : io::Fields(*root).list("siblings"))
    if (leadsDown(file.text("rfilename")))
      revision.files.push_back(file.text("rfilename").str());
  return revision;
}

std::optional<Revision> Repository::findCached() const {
  std::optional<std::string> text = expectedToOptional(io::readTextFile(folder + "/refs/main"));
  Revision revision{StringRef(text.value_or("")).trim().str()};
  if (!isPlainName(revision.commit))
    return std::nullopt;
  std::string snapshot = snapshotOf(revision);
  std::error_code error;
  for (sys::fs::recursive_directory_iterator entry(snapshot, error, /*follow_symlinks=*/false), end;
       !error && entry != end; entry.increment(error))
    if (sys::fs::is_regular_file(entry->path()))
      revision.files.push_back(entry->path().substr(snapshot.size() + 1));
  return revision;
}

Error Repository::fetch(const Revision &revision, const std::string &file,
                        const Progress &progress) const {
  std::string link = snapshotOf(revision) + "/" + file;
  if (sys::fs::exists(link))
    return Error::success();
  HttpRequest request{settings.endpoint + "/" + name + "/resolve/" + revision.commit + "/" +
                          escapePath(file),
                      settings.token};
  Expected<Blob> blob = describeBlob(request, file);
  if (!blob)
    return blob.takeError();
  std::string stored = folder + "/blobs/" + blob->checksum;
  std::string target = "../../blobs/" + blob->checksum;
  for (size_t depth = count(file, '/'); depth > 0; --depth)
    target.insert(0, "../");
  std::string lock = settings.cache + "/.locks/" + folderName + "/" + blob->checksum + ".lock";
  return whileLocked(lock, [&]() -> Error {
    if (Error error = joinErrors(createFolderFor(stored), createFolderFor(link)))
      return error;
    if (!sys::fs::exists(stored))
      if (Error error = download(request, *blob, stored, progress))
        return error;
    std::error_code code = sys::fs::create_link(target, link);
    return code && !sys::fs::exists(link) ? createFileError(link, code) : Error::success();
  });
}

Error Repository::record(const Revision &revision) const {
  return ensureText(folder + "/refs/main", revision.commit);
}

std::string Repository::absenceMarkOf(const Revision &revision, StringRef file) const {
  return folder + "/.no_exist/" + revision.commit + "/" + file.str();
}

Error Repository::recordAbsent(const Revision &revision, StringRef file) const {
  return ensureText(absenceMarkOf(revision, file), "");
}

bool Repository::isKnownAbsent(const Revision &revision, StringRef file) const {
  return sys::fs::exists(absenceMarkOf(revision, file));
}

} // namespace mlc::tasks
