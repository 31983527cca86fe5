#include "cli/io/output_file.h"

#include "io/error.h"
#include "io/files.h"
#include "runtime/file.h"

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

} // namespace mlc::io
