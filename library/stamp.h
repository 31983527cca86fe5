// Tells without reading a file that it has not changed, as git's index does.
#ifndef MLC_LIBRARY_STAMP_H
#define MLC_LIBRARY_STAMP_H

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace mlc {

// Which file it is, and when it was last written. Stamps can be compared only within one boot:
// devices are numbered anew, and a crash may have kept a file's times but not its bytes, or the
// reverse.
struct Stamp {
  uint64_t device, inode, size;
  // A program can set `modified` back, but doing so moves `changed` on.
  std::chrono::nanoseconds modified, changed;

  bool operator==(const Stamp &) const = default;
};

// Nothing unless `path` leads to a regular file on a file system whose times follow every write.
std::optional<Stamp> stampOf(const std::string &path);

// Times advance in ticks, so a write in the same tick as the last one leaves the stamp as it is.
// This is how long that remains possible, or zero.
std::chrono::nanoseconds timeToSettle(const Stamp &stamp);

// Writers that are already at work may go on without moving the times. If this succeeds, there is
// none left that can. It waits until the file is on the disk.
bool fenceWriters(const std::string &path);

// Differs after each boot.
std::optional<uint64_t> findBootId();

} // namespace mlc

#endif // MLC_LIBRARY_STAMP_H
