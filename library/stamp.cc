#include "library/stamp.h"

#include "runtime/checksum.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MemoryBuffer.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

using namespace std::chrono_literals;

namespace mlc {

static std::chrono::nanoseconds sinceEpoch(timespec time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// Among those left out, FAT has no time of change, a network's or FUSE's times come from another
// clock, and tmpfs does not notice writes through a mapping.
static bool keepsExactTimes(const struct statfs &system) {
  return llvm::is_contained<uint32_t>({EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                       F2FS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC},
                                      static_cast<uint32_t>(system.f_type));
}

std::optional<Stamp> stampOf(const std::string &path) {
  struct stat status{};
  struct statfs system{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
      statfs(path.c_str(), &system) != 0 || !keepsExactTimes(system))
    return std::nullopt;
  return Stamp{status.st_dev, status.st_ino, static_cast<uint64_t>(status.st_size),
               sinceEpoch(status.st_mtim), sinceEpoch(status.st_ctim)};
}

std::chrono::nanoseconds timeToSettle(const Stamp &stamp) {
  // The kernel's tick is at most 10 ms, but some file systems store only whole seconds.
  std::chrono::nanoseconds tick = stamp.changed % 1s == 0ns ? 1s : 10ms;
  // No write gets an earlier time than this clock's.
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return std::max(stamp.changed + tick - sinceEpoch(now), 0ns);
}

bool fenceWriters(const std::string &path) {
  int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0)
    return false;
  // A long write sets the times as it starts. On ext4 and Btrfs, this waits for its lock.
  lseek(descriptor, 0, SEEK_DATA);
  // A store through a mapping sets them only if its page was clean.
  bool isClean = fdatasync(descriptor) == 0;
  close(descriptor);
  return isClean;
}

std::optional<uint64_t> findBootId() {
  auto file = llvm::MemoryBuffer::getFileAsStream("/proc/sys/kernel/random/boot_id");
  if (!file || (*file)->getBuffer().empty())
    return std::nullopt;
  return mlcChecksum((*file)->getBufferStart(), std::ssize((*file)->getBuffer()), 0);
}

} // namespace mlc
