#include "library/cache.h"

#include "library/sources.h"
#include "runtime/compiled_file.h"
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

std::optional<CacheEntry> CacheEntry::locate(llvm::StringRef modelPath, llvm::StringRef request) {
  std::string build;
  dl_iterate_phdr(findBuildId, &build);
  // The XDG specification has an empty or relative setting ignored.
  const char *setting = std::getenv("XDG_CACHE_HOME");
  llvm::SmallString<128> folder(setting ? setting : "");
  if (!llvm::sys::path::is_absolute(folder) && llvm::sys::path::home_directory(folder))
    llvm::sys::path::append(folder, ".cache");
  llvm::SmallString<128> model(modelPath);
  if (build.empty() || !llvm::sys::path::is_absolute(folder) || llvm::sys::fs::make_absolute(model))
    return std::nullopt;

  std::string key = llvm::join_items('\0', build, describeHost(), model.str(), request);
  std::array<uint8_t, 32> digest = llvm::SHA256::hash(llvm::arrayRefFromStringRef(key));
  std::string name = llvm::toHex(llvm::ArrayRef(digest).take_front(16), /*LowerCase=*/true);
  return CacheEntry(fs::path(folder.c_str()) / "mlc" / (name + ".so"));
}

MlcModel *CacheEntry::load(int32_t threads) const {
  // An entry is code, so another user's is not run.
  llvm::sys::fs::file_status status;
  if (llvm::sys::fs::status(path.native(), status) ||
      (status.getUser() != geteuid() && status.getUser() != 0))
    return nullptr;
  MlcOptions options = *mlcOrDefaults(nullptr);
  options.threads = threads;
  MlcNotesFilter filter{[](void *threads, MlcBytes notes) {
                          return Sources::stillHold({static_cast<const char *>(notes.data),
                                                     static_cast<size_t>(notes.size)},
                                                    *static_cast<int32_t *>(threads));
                        },
                        &threads};
  MlcModel *model = nullptr;
  if (mlcLoadCompiled(path.c_str(), &options, &filter, &model) != MLC_OK)
    return nullptr;
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return model;
}

// Makes room for an entry of `bytes` by removing those that were used longest ago, and what killed
// runs left.
static void prune(const fs::path &folder, uint64_t bytes) {
  struct Entry {
    llvm::sys::TimePoint<> used;
    uint64_t bytes;
    std::string path;
  };
  std::vector<Entry> entries;
  std::error_code error, ignored;
  auto abandoned = std::chrono::system_clock::now() - std::chrono::minutes(10);
  for (llvm::sys::fs::directory_iterator file(folder.native(), error), end; !error && file != end;
       file.increment(error)) {
    llvm::ErrorOr<llvm::sys::fs::basic_file_status> status = file->status();
    if (!status)
      continue;
    llvm::StringRef extension = llvm::sys::path::extension(file->path());
    if (extension == ".so")
      entries.push_back({status->getLastModificationTime(), status->getSize(), file->path()});
    else if (extension == ".tmp" && status->getLastModificationTime() < abandoned)
      fs::remove(file->path(), ignored);
  }
  llvm::sort(entries, [](const Entry &a, const Entry &b) { return a.used > b.used; });
  for (auto [index, entry] : llvm::enumerate(entries)) {
    bytes += entry.bytes;
    if (bytes > mostBytes || index + 1 >= mostEntries)
      fs::remove(entry.path, ignored);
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
  prune(folder, bytes);
  write(path);
}

} // namespace mlc
