#ifndef MLC_LIBRARY_FILE_CHECKSUM_H
#define MLC_LIBRARY_FILE_CHECKSUM_H

#include <cstdint>
#include <optional>
#include <string>

namespace mlc {

// The mlcChecksumBlocks of a regular file without its last `tailBytes`, or nothing if it cannot be
// read. Little of the file is resident at a time. Throws std::bad_alloc if memory is what it lacks.
std::optional<uint64_t> checksumOfFile(const std::string &path, int32_t threads,
                                       size_t tailBytes = 0);

} // namespace mlc

#endif // MLC_LIBRARY_FILE_CHECKSUM_H
