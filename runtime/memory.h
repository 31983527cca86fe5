// Where a session's memory comes from. All of it is counted.
#ifndef MLC_RUNTIME_MEMORY_H
#define MLC_RUNTIME_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MLC_PAGE = 4096, MLC_HUGE_PAGE = 2 << 20 };

// No block is larger, so sums of a few sizes cannot overflow.
#define MLC_MAX_BYTES (INT64_C(1) << 46)

typedef struct {
  int64_t allocations;
  // Whether tensors go between inaccessible pages.
  bool guarded;
  // What a guarded block holds at first.
  uint8_t fill;
  // Whether a guarded block touches the page before it, or the page after.
  bool guardFront;
  // Set when a guarded block is found to have been written out of bounds.
  bool overrun;
} MlcHeap;

// All zeros is the empty block.
typedef struct {
  char *data;
  int64_t bytes;
  char *mapping; // Null if the block came from the C library.
  int64_t mappedBytes;
  bool guarded;
} MlcBlock;

static inline int64_t mlcRoundUp(int64_t value, int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

// Zeros, aligned to MLC_ALIGNMENT and followed by MLC_READ_SLACK. Large blocks get huge pages.
bool mlcAllocate(MlcHeap *heap, int64_t bytes, MlcBlock *block);

// The same in small pages, of which only those that are touched cost memory.
bool mlcReserve(MlcHeap *heap, int64_t bytes, MlcBlock *block);
// Moves a reserved block to huge pages.
void mlcUseHugePages(const MlcBlock *block);

// For the elements of a tensor, which start undefined. A guarded heap gives no more alignment and
// slack than is asked for.
bool mlcAllocateTensor(MlcHeap *heap, int64_t bytes, int64_t alignment, int64_t slack,
                       MlcBlock *block);

// Makes a block at least `bytes` long, keeping what it holds.
bool mlcGrow(MlcHeap *heap, int64_t bytes, MlcBlock *block);

// Sets `overrun` if the bytes round a guarded block have changed.
void mlcCheckGuards(MlcHeap *heap, const MlcBlock *block);

void mlcRelease(MlcHeap *heap, MlcBlock *block);

#endif // MLC_RUNTIME_MEMORY_H
