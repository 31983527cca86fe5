#include "library/cache.h"

#include "library/cache_folder.h"
#include "library/file_checksum.h"
#include "library/respell.h"
#include "library/sources.h"
#include "runtime/checksum.h"
#include "runtime/compiled_file.h"
#include "runtime/handles.h"
#include "runtime/options.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/Path.h"
#include "llvm/TargetParser/Host.h"

#include <fcntl.h>
#include <link.h>
#include <set>
#include <sys/stat.h>
#include <thread>
#include <unistd.h>

using namespace std::chrono_literals;
using llvm::Error;

namespace mlc {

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

// An entry is code, and a memo vouches for one, so another user's are not used.
static bool isTrusted(const std::string &path) {
  llvm::sys::fs::file_status status;
  return !llvm::sys::fs::status(path, status) && is_regular_file(status) &&
         (status.getUser() == geteuid() || status.getUser() == 0);
}

// Writing would follow a link, wait at a pipe, or leave the file another user's.
static Error clearWay(const std::string &path) {
  llvm::sys::fs::file_status old;
  if (llvm::sys::fs::status(path, old, /*follow=*/false) ||
      (is_regular_file(old) && old.getUser() == geteuid()) || unlink(path.c_str()) == 0)
    return Error::success();
  std::string reason = llvm::errnoAsErrorCode().message();
  return llvm::createStringError("cannot replace '" + path + "': " + reason);
}

CacheEntry::CacheEntry(std::filesystem::path path, std::string modelPath, int32_t threads)
    : path(std::move(path)), modelPath(std::move(modelPath)), threads(threads) {
  if (std::string memoPath = memoPathOf(this->path); isTrusted(memoPath))
    memo = ChecksumMemo::read(memoPath);
}

static llvm::Expected<std::filesystem::path> findEntry(llvm::StringRef model,
                                                       llvm::StringRef request) {
  std::string build;
  dl_iterate_phdr(findBuildId, &build);
  if (build.empty())
    return llvm::createStringError("this mlc was linked without a build ID");
  std::optional<std::filesystem::path> folder = findCacheFolder();
  if (!folder)
    return llvm::createStringError("neither XDG_CACHE_HOME nor HOME is an absolute path");
  return *folder / nameEntry(llvm::join_items('\0', build, describeHost(), model, request));
}

llvm::Expected<CacheEntry> CacheEntry::locate(llvm::StringRef modelPath, llvm::StringRef request,
                                              int32_t threads) {
  llvm::SmallString<128> model;
  if (std::error_code error = llvm::sys::fs::real_path(modelPath, model))
    return llvm::createStringError("its path leads to no file: " + error.message());
  // The extension chooses the reader, and a link's may differ from its file's.
  llvm::Expected<std::filesystem::path> path = findEntry(
      llvm::join_items('\0', model.str(), llvm::sys::path::extension(modelPath).lower()), request);
  if (!path)
    return path.takeError();
  return CacheEntry(*path, modelPath.str(), threads);
}

llvm::Expected<CacheEntry> CacheEntry::locate(llvm::MemoryBufferRef bytes, llvm::StringRef request,
                                              int32_t threads) {
  std::string notes = Sources(bytes, threads).serialize();
  llvm::Expected<std::filesystem::path> path = findEntry(notes, request);
  if (!path)
    return path.takeError();
  CacheEntry entry(*path, bytes.getBufferIdentifier().str(), threads);
  entry.knownNotes = notes;
  return entry;
}

// Touching an entry would change its stamp, so one that has a memo has that touched instead.
void CacheEntry::recordUse() const {
  std::string memoPath = memoPathOf(path);
  if (memo.isEmpty())
    utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  else if (memo.isAsRead())
    utimensat(AT_FDCWD, memoPath.c_str(), nullptr, 0);
  else if (!errorToBool(clearWay(memoPath)))
    memo.write(memoPath);
}

namespace {

// What the runtime asks about an entry as it loads it.
struct Checks {
  static bool accepts(void *user, MlcBytes notes) {
    auto &checks = *static_cast<Checks *>(user);
    llvm::StringRef text(static_cast<const char *>(notes.data), notes.size);
    // No exception may pass through the runtime.
    try {
      checks.compiledAs = Sources::modelPathIn(text);
      if (!checks.knownNotes.empty())
        return text == checks.knownNotes;
      return Sources::stillHold(text, checks.modelPath, checks.threads, checks.memo);
    } catch (const std::bad_alloc &) {
      return false;
    }
  }

  static bool hasChecksum(void *user, int descriptor, MlcBytes bytes, uint64_t expected) {
    auto &checks = *static_cast<Checks *>(user);
    auto compute = [&] {
      return mlcChecksumBlocks(bytes.data, bytes.size, checks.threads, /*releases=*/false);
    };
    if (static_cast<uint64_t>(bytes.size) < largeModelBytes)
      return compute() == expected;
    try {
      // The entry's name may lead to another file by now.
      return checks.memo.checksumOf("/proc/self/fd/" + std::to_string(descriptor),
                                    ChecksumMemo::Writers::None, compute) == expected;
    } catch (const std::bad_alloc &) {
      return false;
    }
  }

  llvm::StringRef modelPath;
  int32_t threads;
  ChecksumMemo &memo;
  llvm::StringRef knownNotes;
  std::string compiledAs;
};

} // namespace

MlcModel *CacheEntry::load() {
  if (!isTrusted(path))
    return nullptr;
  MlcOptions options = *mlcOrDefaults(nullptr);
  options.threads = threads;
  Checks checks{modelPath, threads, memo, knownNotes};
  MlcLoadChecks hooks{Checks::accepts, Checks::hasChecksum, &checks};
  MlcModel *loaded = nullptr;
  if (mlcLoadCompiled(path.c_str(), &options, &hooks, &loaded) != MLC_OK)
    return nullptr;
  Model model(loaded);
  recordUse();
  return checks.compiledAs == modelPath
             ? model.release()
             : respellErrors(model.release(), checks.compiledAs, modelPath);
}

// Reads a new entry back while its pages are at hand, so that even its first load need not.
static void memorizeEntry(const std::string &path, ChecksumMemo &memo) {
  std::optional<Stamp> stamp = stampOf(path);
  if (!stamp || stamp->size < largeModelBytes + MLC_UNCHECKED_TAIL)
    return;
  for (int naps = 0; naps < 10 && timeToSettle(*stamp) > 0ns; ++naps)
    std::this_thread::sleep_for(5ms);
  try {
    memo.checksumOf(path, ChecksumMemo::Writers::None,
                    [&] { return checksumOfFile(path, /*threads=*/1, MLC_UNCHECKED_TAIL); });
  } catch (const std::bad_alloc &) {
    // A limit on the address space may leave no room to map it beside the weights.
  }
}

Error CacheEntry::store(uint64_t bytes,
                        llvm::function_ref<MlcStatus(const std::string &path)> write) {
  if (Error error = makeRoom(path.parent_path(), bytes))
    return error;
  if (Error error = clearWay(path))
    return error;
  if (write(path) != MLC_OK)
    return llvm::createStringError(llvm::Twine(mlcLastError()));
  memorizeEntry(path, memo);
  // Making room may have removed the memo that was read.
  if (!memo.isEmpty() && !errorToBool(clearWay(memoPathOf(path))))
    memo.write(memoPathOf(path));
  return Error::success();
}

} // namespace mlc
