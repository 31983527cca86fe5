// A repository of the Hub, and its place in Hugging Face's own cache.
#ifndef MLC_TASKS_HUB_REPOSITORY_H
#define MLC_TASKS_HUB_REPOSITORY_H

#include "tasks/hub/settings.h"
#include "tasks/support/progress.h"

#include <vector>

namespace mlc::tasks {

// The main branch at one moment.
struct Revision {
  std::string commit;
  // Their paths lead nowhere but down.
  std::vector<std::string> files;
};

class Repository {
public:
  Repository(HubSettings settings, llvm::StringRef name);

  llvm::Expected<Revision> askServer() const;
  // The revision that was downloaded last, with the files that the cache has of it.
  std::optional<Revision> findCached() const;

  // Puts a file into its revision's snapshot, unless it is there.
  llvm::Error fetch(const Revision &revision, const std::string &file,
                    const Progress &progress) const;
  // Makes a revision the one that `findCached` gives.
  llvm::Error record(const Revision &revision) const;

  // Remembers that the server's revision lacks a file.
  llvm::Error recordAbsent(const Revision &revision, llvm::StringRef file) const;
  bool isKnownAbsent(const Revision &revision, llvm::StringRef file) const;

  // The folder that holds a revision's files.
  std::string snapshotOf(const Revision &revision) const;

private:
  std::string absenceMarkOf(const Revision &revision, llvm::StringRef file) const;

  HubSettings settings;
  std::string name;
  // Such as "models--OWNER--NAME".
  std::string folderName;
  std::string folder;
};

// Whether a name from a user or a server stays below the folder that it is put in.
bool leadsDown(llvm::StringRef path);

} // namespace mlc::tasks

#endif // MLC_TASKS_HUB_REPOSITORY_H
