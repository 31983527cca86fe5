// XXH3, compiled into the runtime so that it needs no other library.
#ifndef MLC_RUNTIME_CHECKSUM_H
#define MLC_RUNTIME_CHECKSUM_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// A checksum of several parts passes each one's as the next one's `seed`.
uint64_t mlcChecksum(const void *data, int64_t bytes, uint64_t seed);

// The sum of the checksums of blocks of this size, each seeded with its offset. Threads can share
// the work. If the bytes are a file's pages, mapped from its start, `releases` lets go of each
// block once it is read.
enum { MLC_CHECKSUM_BLOCK = 2 << 20 }; // NOLINT(performance-enum-size): this is C.
uint64_t mlcChecksumBlocks(const void *data, int64_t bytes, int32_t threads, bool releases);

#ifdef __cplusplus
}
#endif

#endif // MLC_RUNTIME_CHECKSUM_H
