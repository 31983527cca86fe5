#include "tasks/hub/blob.h"

#include "io/error.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SHA1.h"
#include "llvm/Support/SHA256.h"

#include <unistd.h>

using namespace llvm;

namespace mlc::tasks {
namespace {

// In a row, that bring no new byte.
constexpr int maxFailedAttempts = 3;

int64_t sizeOf(const std::string &path) {
  uint64_t size = 0;
  return sys::fs::file_size(path, size) ? 0 : static_cast<int64_t>(size);
}

Error append(HttpRequest request, const Blob &blob, const std::string &path,
             const Progress &progress) {
  int descriptor = -1;
  if (std::error_code code =
          sys::fs::openFileForWrite(path, descriptor, sys::fs::CD_OpenAlways, sys::fs::OF_Append))
    return createFileError(path, code);
  raw_fd_ostream out(descriptor, /*shouldClose=*/true, /*unbuffered=*/true);
  scope_exit forget([&] { out.clear_error(); });
  int64_t done = request.from = sizeOf(path);
  if (blob.size >= 0 && done >= blob.size)
    return Error::success();
  bool started = false;
  Expected<HttpResponse> response =
      send(request, [&](const HttpResponse &head, StringRef bytes) -> Error {
        // A server may ignore the range.
        if (!std::exchange(started, true) && head.status == 200) {
          done = 0;
          if (std::error_code code = sys::fs::resize_file(descriptor, 0))
            return createFileError(path, code);
        }
        done += std::ssize(bytes);
        if (blob.size >= 0 && done > blob.size)
          return io::failure("{0} is longer than the {1} bytes that were announced", blob.name,
                             blob.size);
        out << bytes;
        if (out.has_error())
          return createFileError(path, out.error());
        return progress.report(blob.name, done, blob.size);
      });
  if (!response)
    return response.takeError();
  constexpr long rangeIsPastEnd = 416;
  if (!response->isSuccess() && response->status != rangeIsPastEnd)
    return explainStatus(*response, blob.name);
  if (response->isSuccess() && done < blob.size)
    return make_error<NetworkError>("the download of " + blob.name + " was cut short");
  return fsync(descriptor) ? createFileError(path, errnoAsErrorCode()) : Error::success();
}

Error appendAll(const HttpRequest &request, const Blob &blob, const std::string &path,
                const Progress &progress) {
  int64_t most = sizeOf(path);
  for (int failures = 0;;) {
    Error error = append(request, blob, path, progress);
    failures = sizeOf(path) > most ? 0 : failures + 1;
    most = std::max(most, sizeOf(path));
    if (!error.isA<NetworkError>() || failures == maxFailedAttempts)
      return error;
    consumeError(std::move(error));
  }
}

// A mirror may give tags of its own, which leave only the size to check.
bool isIntact(const Blob &blob, const std::string &path) {
  auto file = MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!file)
    return false;
  StringRef bytes = (*file)->getBuffer();
  std::string wanted;
  if (blob.size >= 0 && std::ssize(bytes) != blob.size)
    return false;
  if (!tryGetFromHex(blob.checksum, wanted))
    return true;
  if (wanted.size() == 32)
    return toStringRef(SHA256::hash(arrayRefFromStringRef(bytes))) == wanted;
  if (wanted.size() != 20)
    return true;
  SHA1 hash;
  hash.update("blob " + std::to_string(bytes.size()) + '\0');
  hash.update(bytes);
  return toStringRef(hash.final()) == wanted;
}

} // namespace

Error explainStatus(const HttpResponse &response, StringRef subject) {
  if (response.status == 401 || response.status == 403 || response.status == 404)
    return io::failure("the server has no {0}, or will not give it (HTTP {1}); if it is private or "
                       "gated, set HF_TOKEN",
                       subject, response.status);
  return make_error<NetworkError>(
      formatv("the server answered HTTP {0} for {1}", response.status, subject));
}

Error download(const HttpRequest &request, const Blob &blob, const std::string &path,
               const Progress &progress) {
  std::string partial = path + ".incomplete";
  for (;;) {
    bool resumes = sizeOf(partial) > 0;
    if (Error error = appendAll(request, blob, partial, progress))
      return error;
    if (isIntact(blob, partial))
      return errorCodeToError(sys::fs::rename(partial, path));
    // What an earlier run left may be the damaged part.
    if (sys::fs::remove(partial) || !resumes)
      return io::failure("the download of {0} does not have its checksum", blob.name);
  }
}

} // namespace mlc::tasks
