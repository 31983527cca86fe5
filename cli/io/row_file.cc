#include "cli/io/row_file.h"

#include "cli/io/npy.h"
#include "cli/io/output_file.h"
#include "io/error.h"
#include "io/files.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;

namespace mlc::io {
namespace {

Error spoolFailure(std::error_code code) {
  return failure("cannot keep the rows in a temporary file: {0}", code.message());
}

} // namespace

Expected<RowFile> RowFile::create(StringRef path) {
  if (std::string extension = extensionOf(path); !extension.empty() && extension != ".npy")
    return failure("cannot write '{0}': vectors are saved as .npy", path);
  if (Error error = checkWritable(path))
    return error;
  int descriptor = -1;
  SmallString<128> temporary;
  if (std::error_code code = sys::fs::createTemporaryFile("mlc", "rows", descriptor, temporary))
    return spoolFailure(code);
  std::ignore = sys::fs::remove(temporary);
  RowFile file;
  file.path = path;
  file.spool = {fdopen(descriptor, "w+b"), std::fclose};
  if (!file.spool)
    return spoolFailure(errnoAsErrorCode());
  return file;
}

Error RowFile::append(const Tensor &rows) {
  count += rows.shape()[0];
  width = rows.shape()[1];
  if (std::fwrite(rows.data(), 1, rows.byteSize(), spool.get()) != rows.bytes().size())
    return spoolFailure(errnoAsErrorCode());
  return Error::success();
}

Error RowFile::commit() {
  if (std::fseek(spool.get(), 0, SEEK_SET))
    return spoolFailure(errnoAsErrorCode());
  return writeFile(path, [&](raw_ostream &out) {
    writeNpyHeader(out, f32Type, {count, width});
    std::vector<char> buffer(size_t{1} << 20);
    while (!std::feof(spool.get()) && !std::ferror(spool.get()))
      out.write(buffer.data(), std::fread(buffer.data(), 1, buffer.size(), spool.get()));
    return std::ferror(spool.get()) ? spoolFailure(errnoAsErrorCode()) : Error::success();
  });
}

} // namespace mlc::io
