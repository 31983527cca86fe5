// One file's download, which goes on where an earlier one stopped.
#ifndef MLC_TASKS_HUB_BLOB_H
#define MLC_TASKS_HUB_BLOB_H

#include "tasks/hub/http.h"
#include "tasks/support/progress.h"

namespace mlc::tasks {

struct Blob {
  // What the user is told that it is.
  std::string name;
  // Git's SHA-1 of a small file, and the SHA-256 of a large one.
  std::string checksum;
  // Negative if the server does not say.
  int64_t size;
};

// `path` comes to exist only once its size and checksum hold. Until then it is PATH.incomplete.
llvm::Error download(const HttpRequest &request, const Blob &blob, const std::string &path,
                     const Progress &progress);

// An error that says what to do about a status.
llvm::Error explainStatus(const HttpResponse &response, llvm::StringRef subject);

} // namespace mlc::tasks

#endif // MLC_TASKS_HUB_BLOB_H
