#include "library/cache_folder.h"

#include "runtime/file.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SHA256.h"

namespace fs = std::filesystem;

namespace mlc {

using Kind = CacheFile::Kind;

static constexpr uint64_t usualBytes = uint64_t{8} << 30;
// The cache grows to hold this many of its largest entry, so that large models can take turns.
static constexpr uint64_t largeEntries = 3;
static constexpr size_t mostEntries = 1000;
// An entry is named by this many bytes of a hash, in hexadecimal.
static constexpr size_t nameBytes = 16;
static constexpr const char *entrySuffix = ".so";
static constexpr const char *memoSuffix = ".memo";

std::optional<fs::path> findCacheFolder() {
  // The XDG specification has an empty or relative setting ignored.
  const char *setting = std::getenv("XDG_CACHE_HOME");
  llvm::SmallString<128> folder(setting ? setting : "");
  if (!llvm::sys::path::is_absolute(folder) && llvm::sys::path::home_directory(folder))
    llvm::sys::path::append(folder, ".cache");
  if (!llvm::sys::path::is_absolute(folder))
    return std::nullopt;
  return fs::path(folder.c_str()) / "mlc";
}

std::string nameEntry(llvm::StringRef key) {
  std::array<uint8_t, 32> digest = llvm::SHA256::hash(llvm::arrayRefFromStringRef(key));
  return llvm::toHex(llvm::ArrayRef(digest).take_front(nameBytes), /*LowerCase=*/true) +
         entrySuffix;
}

std::string memoPathOf(fs::path entry) { return entry.replace_extension(memoSuffix); }

static std::optional<Kind> kindOf(llvm::StringRef name) {
  if (name.starts_with(MLC_TEMPORARY_PREFIX) && name.ends_with(MLC_TEMPORARY_SUFFIX))
    return Kind::Temporary;
  llvm::StringRef suffix = name.ltrim("0123456789abcdef");
  if (name.size() - suffix.size() != 2 * nameBytes ||
      (suffix != entrySuffix && suffix != memoSuffix))
    return std::nullopt;
  return suffix == entrySuffix ? Kind::Entry : Kind::Memo;
}

std::vector<CacheFile> listCache(const fs::path &folder, std::error_code &error) {
  std::vector<CacheFile> files;
  llvm::StringMap<llvm::sys::TimePoint<>> times;
  for (llvm::sys::fs::directory_iterator file(folder.native(), error, /*follow_symlinks=*/false),
       end;
       !error && file != end; file.increment(error)) {
    std::optional<Kind> kind = kindOf(llvm::sys::path::filename(file->path()));
    // Another process may have just removed it.
    llvm::ErrorOr<llvm::sys::fs::basic_file_status> status = file->status();
    if (!kind || !status || !is_regular_file(*status))
      continue;
    files.push_back({file->path(), *kind, status->getSize(), status->getLastModificationTime()});
    times[file->path()] = files.back().used;
  }
  for (CacheFile &file : files)
    if (file.kind == Kind::Entry)
      file.used = std::max(file.used, times.lookup(memoPathOf(file.path)));
  if (error == std::errc::no_such_file_or_directory)
    error.clear();
  return files;
}

llvm::Expected<std::vector<std::string>> chooseEvictions(std::vector<CacheFile> files,
                                                         uint64_t bytes, uint64_t freeBytes) {
  llvm::sort(files, [](const CacheFile &a, const CacheFile &b) { return a.used > b.used; });
  auto only = [&](Kind kind) {
    return llvm::make_filter_range(files, [=](const CacheFile &file) { return file.kind == kind; });
  };
  uint64_t room = freeBytes, largest = bytes;
  for (const CacheFile &entry : only(Kind::Entry)) {
    room = llvm::SaturatingAdd(room, entry.bytes);
    largest = std::max(largest, entry.bytes);
  }
  uint64_t limit = std::min(std::max(usualBytes, largeEntries * largest), room / 2);
  if (bytes > limit)
    return llvm::createStringError("it takes %.2f GB, and the cache may fill only half of the %.2f "
                                   "GB that its disk has for it",
                                   static_cast<double>(bytes) / 1e9,
                                   static_cast<double>(room) / 1e9);

  std::vector<std::string> evictions;
  llvm::StringSet<> keptMemos;
  size_t entries = 1;
  for (const CacheFile &entry : only(Kind::Entry)) {
    bytes += entry.bytes;
    if (bytes > limit || ++entries > mostEntries)
      evictions.push_back(entry.path);
    else
      keptMemos.insert(memoPathOf(entry.path));
  }
  for (const CacheFile &memo : only(Kind::Memo))
    if (!keptMemos.contains(memo.path))
      evictions.push_back(memo.path);
  auto abandoned = std::chrono::system_clock::now() - std::chrono::minutes(10);
  for (const CacheFile &temporary : only(Kind::Temporary))
    if (temporary.used < abandoned)
      evictions.push_back(temporary.path);
  return evictions;
}

// Some file systems do not say, and give a capacity of 0.
static uint64_t findFreeBytes(const fs::path &folder) {
  llvm::ErrorOr<llvm::sys::fs::space_info> space = llvm::sys::fs::disk_space(folder.native());
  return space && space->capacity ? space->available : UINT64_MAX;
}

llvm::Error makeRoom(const fs::path &folder, uint64_t bytes) {
  std::error_code error = llvm::sys::fs::create_directories(
      folder.native(), /*IgnoreExisting=*/true, llvm::sys::fs::owner_all);
  if (!error)
    error = llvm::sys::fs::access(folder.native(), llvm::sys::fs::AccessMode::Write);
  std::vector<CacheFile> files = error ? std::vector<CacheFile>() : listCache(folder, error);
  if (error)
    return llvm::createStringError("cannot write in '" + folder.native() + "': " + error.message());
  llvm::Expected<std::vector<std::string>> evictions =
      chooseEvictions(std::move(files), bytes, findFreeBytes(folder));
  if (!evictions)
    return evictions.takeError();
  for (const std::string &path : *evictions)
    fs::remove(path, error);
  return llvm::Error::success();
}

} // namespace mlc
