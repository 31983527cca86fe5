#include "runtime/memory.h"

#include "runtime/abi.h"
#include "runtime/mlc.h"

#include <linux/mman.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// What lies round a guarded block.
enum { POISON = 0xff };

static _Atomic int64_t liveBytes;

int64_t mlcLiveBytes(void) { return atomic_load(&liveBytes); }

static bool isPossible(int64_t bytes) { return bytes >= 0 && bytes <= MLC_MAX_BYTES; }

static bool count(MlcHeap *heap, MlcBlock made, MlcBlock *block) {
  ++heap->allocations;
  atomic_fetch_add(&liveBytes, made.bytes);
  *block = made;
  return true;
}

static char *map(int64_t bytes) {
  void *mapping = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return mapping == MAP_FAILED ? NULL : mapping;
}

bool mlcReserve(MlcHeap *heap, int64_t bytes, MlcBlock *block) {
  if (!isPossible(bytes))
    return false;
  int64_t mappedBytes = mlcRoundUp(bytes + MLC_READ_SLACK, MLC_HUGE_PAGE) + MLC_HUGE_PAGE;
  char *mapping = map(mappedBytes);
  if (!mapping)
    return false;
  char *data = mapping + (-(uintptr_t)mapping & (MLC_HUGE_PAGE - 1));
  return count(heap, (MlcBlock){data, bytes, mapping, mappedBytes, false}, block);
}

// Advice is only that: a system without huge pages declines it.
void mlcUseHugePages(const MlcBlock *block) {
  madvise(block->mapping, block->mappedBytes, MADV_HUGEPAGE);
  // A range that small pages already serve would otherwise keep them.
  madvise(block->data, MLC_HUGE_PAGE, MADV_COLLAPSE);
}

bool mlcAllocate(MlcHeap *heap, int64_t bytes, MlcBlock *block) {
  if (!isPossible(bytes))
    return false;
  if (bytes >= MLC_HUGE_PAGE / 4) {
    if (!mlcReserve(heap, bytes, block))
      return false;
    madvise(block->mapping, block->mappedBytes, MADV_HUGEPAGE);
    return true;
  }
  int64_t padded = mlcRoundUp(bytes + MLC_READ_SLACK, MLC_ALIGNMENT);
  char *data = aligned_alloc(MLC_ALIGNMENT, padded);
  if (!data)
    return false;
  memset(data, 0, padded);
  return count(heap, (MlcBlock){.data = data, .bytes = bytes}, block);
}

bool mlcAllocateTensor(MlcHeap *heap, int64_t bytes, int64_t alignment, int64_t slack,
                       MlcBlock *block) {
  if (!heap->guarded)
    return mlcAllocate(heap, bytes, block);
  if (!isPossible(bytes))
    return false;
  int64_t padded = mlcRoundUp(bytes + slack, alignment);
  int64_t page = getpagesize(), inner = mlcRoundUp(padded, page);
  int64_t mappedBytes = page + inner + page;
  char *mapping = map(mappedBytes);
  if (!mapping)
    return false;
  char *first = mapping + page;
  if (mprotect(mapping, page, PROT_NONE) || mprotect(first + inner, page, PROT_NONE)) {
    munmap(mapping, mappedBytes);
    return false;
  }
  memset(first, POISON, inner);
  char *data = heap->guardFront ? first : first + inner - padded;
  memset(data, heap->fill, bytes);
  return count(heap, (MlcBlock){data, bytes, mapping, mappedBytes, true}, block);
}

bool mlcGrow(MlcHeap *heap, int64_t bytes, MlcBlock *block) {
  if (bytes <= block->bytes)
    return true;
  MlcBlock grown;
  if (!isPossible(bytes) || !mlcAllocate(heap, 2 * bytes, &grown))
    return false;
  if (block->data)
    memcpy(grown.data, block->data, block->bytes);
  mlcRelease(heap, block);
  *block = grown;
  return true;
}

static bool isPoison(const char *begin, const char *end) {
  for (; begin < end; ++begin)
    if ((unsigned char)*begin != POISON)
      return false;
  return true;
}

void mlcCheckGuards(MlcHeap *heap, const MlcBlock *block) {
  if (block->guarded &&
      !(isPoison(block->mapping + getpagesize(), block->data) &&
        isPoison(block->data + block->bytes, block->mapping + block->mappedBytes - getpagesize())))
    heap->overrun = true;
}

void mlcRelease(MlcHeap *heap, MlcBlock *block) {
  if (!block->data)
    return;
  mlcCheckGuards(heap, block);
  // `block` may itself lie in the memory that it describes.
  MlcBlock old = *block;
  *block = (MlcBlock){0};
  atomic_fetch_sub(&liveBytes, old.bytes);
  if (old.mapping)
    munmap(old.mapping, old.mappedBytes);
  else
    free(old.data);
}
