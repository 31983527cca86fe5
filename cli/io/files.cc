#include "cli/io/files.h"

#include "cli/io/error.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <unistd.h>

using namespace llvm;

namespace mlc::io {
namespace {

using Writer = function_ref<Error(raw_ostream &)>;

Error writeTo(raw_fd_ostream &out, Writer write) {
  Error error = write(out);
  out.flush();
  std::error_code code = out.error();
  out.clear_error();
  return error ? std::move(error) : errorCodeToError(code);
}

Error writeDirectly(StringRef path, Writer write) {
  std::error_code code;
  raw_fd_ostream out(path, code);
  return code ? errorCodeToError(code) : writeTo(out, write);
}

Error replace(StringRef path, sys::fs::perms permissions, Writer write) {
  // The name is not made from the path's own, in which `%` would be replaced too.
  SmallString<128> name = sys::path::parent_path(path);
  sys::path::append(name, ".mlc-XXXXXX");
  int descriptor = mkstemp(const_cast<char *>(name.c_str()));
  if (descriptor < 0)
    return errorCodeToError(errnoAsErrorCode());
  raw_fd_ostream out(descriptor, /*shouldClose=*/true);
  Error error = writeTo(out, write);
  if (!error)
    error = errorCodeToError(sys::fs::setPermissions(descriptor, permissions));
  if (!error && fsync(descriptor) != 0)
    error = errorCodeToError(errnoAsErrorCode());
  if (!error)
    error = errorCodeToError(sys::fs::rename(name, path));
  if (error)
    unlink(name.c_str());
  return error;
}

Error writeAnywhere(StringRef path, Writer write) {
  if (path == "-")
    return writeTo(outs(), write);
  sys::fs::file_status status;
  if (sys::fs::status(path, status))
    return replace(path, static_cast<sys::fs::perms>(0666 & ~sys::fs::getUmask()), write);
  SmallString<128> target;
  if (!sys::fs::is_regular_file(status) || sys::fs::real_path(path, target))
    return writeDirectly(path, write);
  return replace(target, status.permissions(), write);
}

} // namespace

Expected<std::unique_ptr<MemoryBuffer>> readFile(StringRef path) {
  auto buffer = MemoryBuffer::getFileOrSTDIN(path, /*IsText=*/false,
                                             /*RequiresNullTerminator=*/false);
  if (!buffer)
    return failure("cannot read {0}: {1}", path, buffer.getError().message());
  if ((*buffer)->getBuffer().starts_with("version https://git-lfs."))
    return failure("{0} is a Git LFS pointer, not the file itself; run `git lfs pull`", path);
  return std::move(*buffer);
}

Expected<std::string> readTextFile(StringRef path) {
  auto buffer = readFile(path);
  if (!buffer)
    return buffer.takeError();
  StringRef bytes = (*buffer)->getBuffer();
  ArrayRef<char> units(bytes.data(), bytes.size());
  std::string text;
  if (hasUTF16ByteOrderMark(units)) {
    if (!convertUTF16ToUTF8String(units, text))
      return failure("{0} is not valid UTF-16", path);
    return text;
  }
  bytes.consume_front("\xEF\xBB\xBF");
  const UTF8 *position = bytes.bytes_begin();
  if (isLegalUTF8String(&position, bytes.bytes_end()))
    position = std::find(bytes.bytes_begin(), bytes.bytes_end(), 0);
  if (position != bytes.bytes_end())
    return failure("{0}:{1}: this is not UTF-8 text; save the file as UTF-8", path,
                   1 + std::count(bytes.bytes_begin(), position, '\n'));
  return bytes.str();
}

Error writeFile(StringRef path, Writer write) {
  if (Error error = writeAnywhere(path, write))
    return failure("cannot write {0}: {1}", path, toString(std::move(error)));
  return Error::success();
}

std::string extensionOf(StringRef path) { return sys::path::extension(path).lower(); }

} // namespace mlc::io
