#include "library/background_writer.h"

#include "compiler/threads/isolation.h"
#include "runtime/error.h"

namespace mlc {

BackgroundWriter::~BackgroundWriter() {
  thread.reset();
  instance = nullptr;
}

void BackgroundWriter::start(const std::string &modelPath, std::function<llvm::Error()> write) {
  std::scoped_lock lock(mutex);
  thread.reset();
  // The weights that it holds go as soon as it has run.
  auto work = std::make_shared<std::function<MlcStatus()>>([write = std::move(write)] {
    llvm::Error error = write();
    return error ? mlcFail(MLC_FILE_ERROR, "%s", toString(std::move(error)).c_str()) : MLC_OK;
  });
  auto run = [this, work, modelPath] {
    if (runIsolated(std::exchange(*work, nullptr)) != MLC_OK)
      report(modelPath, mlcLastError());
  };
  thread = Thread::start(run);
  if (!thread)
    run();
}

} // namespace mlc
