// The temporaries of a call. Each takes the lowest address that is free, so those that do not live
// together share memory, and a call that is repeated finds all that it needs already there.
#ifndef MLC_RUNTIME_ARENA_H
#define MLC_RUNTIME_ARENA_H

#include "runtime/memory.h"

// Each chunk is as large as all before it, so no address space can hold more.
enum { MLC_MAX_CHUNKS = 24 };

typedef struct {
  MlcBlock memory;
  int64_t highWater;
  MlcBlock spans; // The live temporaries, by address.
  int64_t spanCount;
} MlcChunk;

// All zeros is an empty arena. It grows by whole chunks, since live temporaries cannot move.
typedef struct {
  int32_t chunkCount;
  MlcChunk chunks[MLC_MAX_CHUNKS];
  // Blocks that are released one by one: a guarded heap's temporaries, and those that
  // mlcArenaRetire took.
  MlcBlock loose;
  int64_t looseCount;
} MlcArena;

void *mlcArenaAllocate(MlcArena *arena, MlcHeap *heap, int64_t bytes);
void mlcArenaFree(MlcArena *arena, MlcHeap *heap, void *data);

// Takes over a block that must outlive the current call.
bool mlcArenaRetire(MlcArena *arena, MlcHeap *heap, MlcBlock *block);

// Ends a call. Returns the size of the temporaries that were still live.
int64_t mlcArenaReset(MlcArena *arena, MlcHeap *heap);

int64_t mlcArenaBytes(const MlcArena *arena);
void mlcArenaRelease(MlcArena *arena, MlcHeap *heap);

#endif // MLC_RUNTIME_ARENA_H
