// The checksums of a large model's files, remembered by their stamps so that they need not be read.
#ifndef MLC_LIBRARY_CHECKSUM_MEMO_H
#define MLC_LIBRARY_CHECKSUM_MEMO_H

#include "library/stamp.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"

#include <vector>

namespace mlc {

// Fewer bytes than this take milliseconds to read, so they are read every time.
constexpr uint64_t largeModelBytes = uint64_t{64} << 20;

class ChecksumMemo {
public:
  // Empty if the file is missing, damaged, or from an earlier boot.
  static ChecksumMemo read(const std::string &path);
  // Keeps what was asked for since `read`, and forgets the rest. A failure only loses the memo.
  void write(const std::string &path) const;

  // Whether `write` has nothing to keep.
  bool isEmpty() const { return used.empty(); }
  // Whether it would keep what the file holds already.
  bool isAsRead() const { return used == known; }

  enum class Writers : uint8_t {
    Any,
    // The file is never open for writing once it has its name.
    None,
  };

  // What `compute`, which reads the file, returns or would return.
  std::optional<uint64_t> checksumOf(const std::string &path, Writers writers,
                                     llvm::function_ref<std::optional<uint64_t>()> compute);

private:
  struct Record {
    Stamp stamp;
    uint64_t checksum;

    bool operator==(const Record &) const = default;
  };

  static std::optional<uint64_t> lookUp(llvm::ArrayRef<Record> records, const Stamp &stamp);

  std::vector<Record> known, used;
};

} // namespace mlc

#endif // MLC_LIBRARY_CHECKSUM_MEMO_H
