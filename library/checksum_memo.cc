// A memo's file holds its records as they lie in memory, and then their checksum, seeded with the
// boot's ID.
#include "library/checksum_memo.h"

#include "runtime/checksum.h"
#include "runtime/file.h"

#include "llvm/Support/MemoryBuffer.h"

#include <cstring>

namespace mlc {

ChecksumMemo ChecksumMemo::read(const std::string &path) {
  static_assert(std::has_unique_object_representations_v<Record>);
  std::optional<uint64_t> boot = findBootId();
  auto file = llvm::MemoryBuffer::getFileAsStream(path);
  uint64_t seal = 0;
  if (!boot || !file || (*file)->getBufferSize() % sizeof(Record) != sizeof seal)
    return {};
  llvm::StringRef records = (*file)->getBuffer().drop_back(sizeof seal);
  std::memcpy(&seal, records.end(), sizeof seal);
  if (records.empty() || mlcChecksum(records.data(), std::ssize(records), *boot) != seal)
    return {};
  ChecksumMemo memo;
  memo.known.resize(records.size() / sizeof(Record));
  std::memcpy(memo.known.data(), records.data(), records.size());
  return memo;
}

void ChecksumMemo::write(const std::string &path) const {
  std::optional<uint64_t> boot = findBootId();
  MlcOutputFile file;
  if (!boot || mlcOpenReplacement(path.c_str(), &file) != MLC_OK)
    return;
  auto bytes = static_cast<int64_t>(used.size() * sizeof(Record));
  uint64_t seal = mlcChecksum(used.data(), bytes, *boot);
  mlcAppend(&file, used.data(), bytes);
  mlcAppend(&file, &seal, sizeof seal);
  mlcCommitOutput(&file, /*durable=*/false);
}

std::optional<uint64_t> ChecksumMemo::lookUp(llvm::ArrayRef<Record> records, const Stamp &stamp) {
  for (const Record &record : records)
    if (record.stamp == stamp)
      return record.checksum;
  return std::nullopt;
}

std::optional<uint64_t>
ChecksumMemo::checksumOf(const std::string &path, Writers writers,
                         llvm::function_ref<std::optional<uint64_t>()> compute) {
  std::optional<Stamp> stamp = stampOf(path);
  if (!stamp)
    return compute();
  if (std::optional<uint64_t> checksum = lookUp(used, *stamp))
    return checksum;
  if (std::optional<uint64_t> checksum = lookUp(known, *stamp)) {
    used.push_back({*stamp, *checksum});
    return checksum;
  }
  // The order matters: each write must either be seen by `compute`, or change the stamp.
  bool showsWrites =
      timeToSettle(*stamp).count() == 0 && (writers == Writers::None || fenceWriters(path));
  std::optional<uint64_t> checksum = compute();
  if (checksum && showsWrites && stampOf(path) == stamp)
    used.push_back({*stamp, *checksum});
  return checksum;
}

} // namespace mlc
