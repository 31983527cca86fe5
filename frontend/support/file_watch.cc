#include "frontend/support/file_watch.h"

#include <utility>

namespace fs = llvm::sys::fs;

namespace mlc {

static thread_local FileWatch *current = nullptr;

FileWatch::FileWatch() : outer(std::exchange(current, this)) {}

FileWatch::~FileWatch() { current = outer; }

std::shared_ptr<std::atomic<bool>> FileWatch::add(llvm::StringRef path,
                                                  const fs::file_status &opened) {
  auto isMarked = std::make_shared<std::atomic<bool>>(false);
  if (current && fs::is_regular_file(opened))
    current->files.push_back({path.str(), opened, isMarked});
  return isMarked;
}

static bool wasWritten(const std::string &path, const fs::file_status &opened) {
  fs::file_status now;
  return !fs::status(path, now) && fs::equivalent(now, opened) &&
         (now.getSize() != opened.getSize() ||
          now.getLastModificationTime() != opened.getLastModificationTime());
}

llvm::Error FileWatch::checkUnchanged() const {
  for (const File &file : files)
    if (*file.isMarked || wasWritten(file.path, file.opened))
      return llvm::createStringError("'" + file.path + "' changed while it was being compiled");
  return llvm::Error::success();
}

} // namespace mlc
