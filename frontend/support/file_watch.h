// Notices a model's files being written to while it compiles, which would mix two models.
#ifndef MLC_FRONTEND_SUPPORT_FILE_WATCH_H
#define MLC_FRONTEND_SUPPORT_FILE_WATCH_H

#include "llvm/Support/Error.h"
#include "llvm/Support/FileSystem.h"

#include <atomic>
#include <memory>
#include <string>
#include <vector>

namespace mlc {

// Watches the files that openGuarded opens on this thread while it lives.
class FileWatch {
public:
  FileWatch();
  FileWatch(const FileWatch &) = delete;
  FileWatch &operator=(const FileWatch &) = delete;
  ~FileWatch();

  // A file that was removed, or replaced by renaming, has not changed.
  llvm::Error checkUnchanged() const;

  // Adds a file to this thread's watch, if it has one. Setting the result marks it as changed.
  static std::shared_ptr<std::atomic<bool>> add(llvm::StringRef path,
                                                const llvm::sys::fs::file_status &opened);

private:
  struct File {
    std::string path;
    llvm::sys::fs::file_status opened;
    std::shared_ptr<std::atomic<bool>> isMarked;
  };

  std::vector<File> files;
  FileWatch *outer;
};

} // namespace mlc

#endif // MLC_FRONTEND_SUPPORT_FILE_WATCH_H
