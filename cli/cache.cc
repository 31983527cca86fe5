#include "cli/commands.h"
#include "cli/report.h"
#include "library/cache_folder.h"

#include "llvm/Support/FileSystem.h"

#include <cstdio>
#include <unistd.h>

using llvm::Error;

namespace mlc::cli {

void warnUncached(llvm::StringRef modelPath, llvm::StringRef reason) {
  // A terminal may be showing the compilation's progress, or an answer that must not be erased. The
  // main thread may be using llvm::errs.
  std::string line = std::string(isatty(STDERR_FILENO) ? "\n" : "") + "mlc: '" +
                     lineText(modelPath) +
                     "' was not cached, and will be compiled again: " + lineText(reason) + '\n';
  std::fputs(line.c_str(), stderr);
}

Error cache(bool clear) {
  std::optional<std::filesystem::path> folder = findCacheFolder();
  if (!folder)
    return fail("there is no folder for caches; set XDG_CACHE_HOME or HOME to an absolute path");
  std::error_code error;
  std::vector<CacheFile> files = listCache(*folder, error);
  if (error)
    return fail("cannot read '" + folder->native() + "': " + error.message());

  int64_t entries = 0;
  uint64_t bytes = 0;
  for (const CacheFile &file : files) {
    if (std::error_code kept = clear ? llvm::sys::fs::remove(file.path) : std::error_code())
      return fail("cannot remove '" + file.path + "': " + kept.message());
    entries += file.kind == CacheFile::Kind::Entry ? 1 : 0;
    bytes += file.bytes;
  }
  std::string size = withUnit(static_cast<double>(bytes), "B");
  llvm::outs() << "folder   " << lineText(folder->native()) << '\n';
  if (clear)
    llvm::outs() << "removed  " << entries << (entries == 1 ? " entry, " : " entries, ") << size
                 << '\n';
  else
    llvm::outs() << "entries  " << entries << "\nsize     " << size << '\n';
  return Error::success();
}

} // namespace mlc::cli
