#include "runtime/checksum.h"

#include "runtime/team.h"

#include <stdatomic.h>
#include <sys/mman.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t mlcChecksum(const void *data, int64_t bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(data, bytes, seed);
}

typedef struct {
  const char *data;
  int64_t bytes;
  bool releases;
  _Atomic int64_t next;
  _Atomic uint64_t sum;
} Blocks;

static MlcErrorSite sumBlocks(const void *arguments, int64_t piece, int64_t pieces, void *scratch) {
  Blocks *blocks = (Blocks *)arguments;
  for (int64_t at; (at = atomic_fetch_add(&blocks->next, MLC_CHECKSUM_BLOCK)) < blocks->bytes;) {
    int64_t left = blocks->bytes - at;
    int64_t size = left < MLC_CHECKSUM_BLOCK ? left : MLC_CHECKSUM_BLOCK;
    atomic_fetch_add(&blocks->sum, mlcChecksum(blocks->data + at, size, at));
    if (blocks->releases)
      madvise((char *)blocks->data + at, size, MADV_DONTNEED);
  }
  return 0;
}

uint64_t mlcChecksumBlocks(const void *data, int64_t bytes, int32_t threads, bool releases) {
  Blocks blocks = {data, bytes, releases};
  MlcTeam team = {bytes / MLC_CHECKSUM_BLOCK >= 4 ? threads : 1};
  mlcRunJob(&(MlcJob){sumBlocks, &blocks, mlcTeamSize(&team)});
  return blocks.sum;
}
