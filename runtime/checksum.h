// XXH3, compiled into the runtime so that it needs no other library.
#ifndef MLC_RUNTIME_CHECKSUM_H
#define MLC_RUNTIME_CHECKSUM_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// A checksum of several parts passes each one's as the next one's `seed`.
uint64_t mlcChecksum(const void *data, int64_t bytes, uint64_t seed);

#ifdef __cplusplus
}
#endif

#endif // MLC_RUNTIME_CHECKSUM_H
