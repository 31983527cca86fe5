#include "runtime/checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t mlcChecksum(const void *data, int64_t bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(data, bytes, seed);
}
