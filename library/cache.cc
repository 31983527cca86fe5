#include "library/cache.h"

#include "library/respell.h"
#include "library/sources.h"
#include "runtime/compiled_file.h"
#include "runtime/file.h"
#include "runtime/options.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SHA256.h"
#include "llvm/TargetParser/Host.h"

#include <link.h>
#include <set>
#include <unistd.h>

namespace fs = std::filesystem;

namespace mlc {

static constexpr uint64_t mostBytes = uint64_t{8} << 30;
static constexpr size_t mostEntries = 1000;
// An entry is named by this many bytes of a hash, in hexadecimal.
static constexpr size_t nameBytes = 16;
static constexpr const char *entrySuffix = ".so";

// The build ID among an object's notes, if this very function lies in that object.
static int findBuildId(dl_phdr_info *object, size_t /*size*/, void *result) {
  llvm::ArrayRef segments(object->dlpi_phdr, object->dlpi_phnum);
  uintptr_t here = reinterpret_cast<uintptr_t>(&findBuildId) - object->dlpi_addr;
  if (llvm::none_of(segments, [&](const Elf64_Phdr &segment) {
        return segment.p_type == PT_LOAD && here - segment.p_vaddr < segment.p_memsz;
      }))
    return 0;
  for (const Elf64_Phdr &segment : segments) {
    if (segment.p_type != PT_NOTE)
      continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
    const char *notes = reinterpret_cast<const char *>(object->dlpi_addr + segment.p_vaddr);
    for (uint64_t at = 0; at < segment.p_memsz;) {
      const auto *note = reinterpret_cast<const Elf64_Nhdr *>(notes + at);
      uint64_t value = llvm::alignTo(at + sizeof *note + note->n_namesz, segment.p_align);
      if (note->n_type == NT_GNU_BUILD_ID && llvm::StringRef(notes + at + sizeof *note) == "GNU")
        static_cast<std::string *>(result)->assign(notes + value, note->n_descsz);
      at = llvm::alignTo(value + note->n_descsz, segment.p_align);
    }
  }
  return 1;
}

static std::string describeHost() {
  std::set<std::string> features;
  for (const auto &feature : llvm::sys::getHostCPUFeatures())
    if (feature.second)
      features.insert(feature.first().str());
  return llvm::sys::getHostCPUName().str() + ',' + llvm::join(features, ",");
}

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

static bool isEntryName(llvm::StringRef name) {
  return name.consume_back(entrySuffix) && name.size() == 2 * nameBytes &&
         name.find_first_not_of("0123456789abcdef") == llvm::StringRef::npos;
}

std::vector<CacheFile> listCache(const fs::path &folder, std::error_code &error) {
  std::vector<CacheFile> files;
  for (llvm::sys::fs::directory_iterator file(folder.native(), error, /*follow_symlinks=*/false),
       end;
       !error && file != end; file.increment(error)) {
    llvm::StringRef name = llvm::sys::path::filename(file->path());
    bool isTemporary =
        name.starts_with(MLC_TEMPORARY_PREFIX) && name.ends_with(MLC_TEMPORARY_SUFFIX);
    // Another process may have just removed it.
    llvm::ErrorOr<llvm::sys::fs::basic_file_status> status = file->status();
    if (status && is_regular_file(*status) && (isTemporary || isEntryName(name)))
      files.push_back(
          {file->path(), status->getSize(), status->getLastModificationTime(), isTemporary});
  }
  if (error == std::errc::no_such_file_or_directory)
    error.clear();
  return files;
}

std::optional<CacheEntry> CacheEntry::locate(llvm::StringRef modelPath, llvm::StringRef request) {
  std::string build;
  dl_iterate_phdr(findBuildId, &build);
  std::optional<fs::path> folder = findCacheFolder();
  llvm::SmallString<128> model;
  if (build.empty() || !folder || llvm::sys::fs::real_path(modelPath, model))
    return std::nullopt;

  // The extension chooses the reader, and a link's may differ from its file's.
  std::string key = llvm::join_items('\0', build, describeHost(), model.str(),
                                     llvm::sys::path::extension(modelPath).lower(), request);
  std::array<uint8_t, 32> digest = llvm::SHA256::hash(llvm::arrayRefFromStringRef(key));
  std::string name = llvm::toHex(llvm::ArrayRef(digest).take_front(nameBytes), /*LowerCase=*/true);
  return CacheEntry(*folder / (name + entrySuffix), modelPath.str());
}

MlcModel *CacheEntry::load(int32_t threads) const {
  // An entry is code, so another user's is not run.
  llvm::sys::fs::file_status status;
  if (llvm::sys::fs::status(path.native(), status) ||
      (status.getUser() != geteuid() && status.getUser() != 0))
    return nullptr;
  MlcOptions options = *mlcOrDefaults(nullptr);
  options.threads = threads;
  std::string compiledAs;
  auto isCurrent = [&](llvm::StringRef notes) {
    compiledAs = Sources::modelPathIn(notes);
    return Sources::stillHold(notes, modelPath, threads);
  };
  MlcNotesFilter filter{
      [](void *test, MlcBytes notes) {
        return (*static_cast<decltype(isCurrent) *>(test))(
            {static_cast<const char *>(notes.data), static_cast<size_t>(notes.size)});
      },
      &isCurrent};
  MlcModel *model = nullptr;
  if (mlcLoadCompiled(path.c_str(), &options, &filter, &model) != MLC_OK)
    return nullptr;
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return compiledAs == modelPath ? model : respellErrors(model, compiledAs, modelPath);
}

// Makes room for an entry of `bytes` by removing those that were used longest ago, and what killed
// runs left.
static void prune(const fs::path &folder, uint64_t bytes) {
  std::error_code ignored;
  std::vector<CacheFile> files = listCache(folder, ignored);
  llvm::sort(files, [](const CacheFile &a, const CacheFile &b) { return a.used > b.used; });
  auto abandoned = std::chrono::system_clock::now() - std::chrono::minutes(10);
  size_t entries = 1;
  for (const CacheFile &file : files) {
    if (!file.isTemporary) {
      bytes += file.bytes;
      ++entries;
    }
    if (file.isTemporary ? file.used < abandoned : bytes > mostBytes || entries > mostEntries)
      fs::remove(file.path, ignored);
  }
}

void CacheEntry::store(uint64_t bytes,
                       llvm::function_ref<void(const std::string &path)> write) const {
  fs::path folder = path.parent_path();
  if (bytes >= mostBytes ||
      llvm::sys::fs::create_directories(folder.native(), /*IgnoreExisting=*/true,
                                        llvm::sys::fs::owner_all) ||
      !llvm::sys::fs::can_write(folder.native()))
    return;
  // Writing would follow a link, wait at a pipe, or leave the entry another user's.
  llvm::sys::fs::file_status old;
  if (!llvm::sys::fs::status(path.native(), old, /*follow=*/false) &&
      (!is_regular_file(old) || old.getUser() != geteuid()) && unlink(path.c_str()) != 0)
    return;
  prune(folder, bytes);
  write(path);
}

} // namespace mlc
