#include "cli/io/files.h"

#include "cli/io/error.h"
#include "runtime/file.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace mlc::io {
namespace {

using Writer = function_ref<Error(raw_ostream &)>;

class OutputStream : public raw_ostream {
public:
  explicit OutputStream(MlcOutputFile &file) : file(file) {}

private:
  void write_impl(const char *data, size_t size) override {
    mlcAppend(&file, data, static_cast<int64_t>(size));
  }
  uint64_t current_pos() const override { return file.size; }

  MlcOutputFile &file;
};

Error cannotWrite(StringRef path, Error reason) {
  if (!reason)
    return reason;
  return failure("cannot write '{0}': {1}", path, toString(std::move(reason)));
}

Error replace(const std::string &path, Writer write) {
  MlcOutputFile file;
  if (mlcOpenReplacement(path.c_str(), &file) != MLC_OK)
    return failure("{0}", mlcLastError());
  OutputStream out(file);
  Error error = write(out);
  out.flush();
  if (error) {
    mlcDiscardOutput(&file);
    return cannotWrite(path, std::move(error));
  }
  if (mlcCommitOutput(&file, /*durable=*/true) != MLC_OK)
    return failure("{0}", mlcLastError());
  return Error::success();
}

Error writeTo(raw_fd_ostream &out, Writer write) {
  Error error = write(out);
  out.flush();
  std::error_code code = out.error();
  out.clear_error();
  return error ? std::move(error) : errorCodeToError(code);
}

} // namespace

std::string expandTilde(StringRef path) {
  SmallString<128> expanded;
  sys::fs::expand_tilde(path, expanded);
  return expanded.str().str();
}

Expected<std::unique_ptr<MemoryBuffer>> readFile(StringRef path) {
  auto buffer = MemoryBuffer::getFileOrSTDIN(expandTilde(path), /*IsText=*/false,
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
  if (path == "-")
    return cannotWrite(path, writeTo(outs(), write));
  return replace(expandTilde(path), write);
}

Error checkWritable(StringRef path) {
  if (path != "-" && mlcCheckReplacement(expandTilde(path).c_str()) != MLC_OK)
    return failure("{0}", mlcLastError());
  return Error::success();
}

std::string extensionOf(StringRef path) { return sys::path::extension(path).lower(); }

} // namespace mlc::io
