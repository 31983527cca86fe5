#include "io/files.h"

#include "io/error.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace mlc::io {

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

std::string extensionOf(StringRef path) { return sys::path::extension(path).lower(); }

} // namespace mlc::io
