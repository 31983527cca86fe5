#include "runtime/arena.h"

#include "runtime/abi.h"

#include <string.h>

enum {
  // Enough address space that most models need one chunk.
  FIRST_CHUNK_BYTES = 32 << 20,
  // From here on, small pages overflow the first-level TLB.
  HUGE_PAGES_FROM = 256 << 10,
};

typedef struct {
  int64_t begin;
  int64_t end;
} Span;

typedef struct {
  MlcBlock block;
  bool temporary;
} Loose;

static bool addLoose(MlcArena *arena, MlcHeap *heap, MlcBlock *block, bool temporary) {
  if (!mlcGrow(heap, (arena->looseCount + 1) * (int64_t)sizeof(Loose), &arena->loose))
    return false;
  ((Loose *)arena->loose.data)[arena->looseCount++] = (Loose){*block, temporary};
  *block = (MlcBlock){0};
  return true;
}

bool mlcArenaRetire(MlcArena *arena, MlcHeap *heap, MlcBlock *block) {
  return addLoose(arena, heap, block, false);
}

static void *allocateGuarded(MlcArena *arena, MlcHeap *heap, int64_t bytes) {
  MlcBlock block;
  if (!mlcAllocateTensor(heap, bytes, MLC_ALIGNMENT, MLC_READ_SLACK, &block))
    return NULL;
  void *data = block.data;
  if (addLoose(arena, heap, &block, true))
    return data;
  mlcRelease(heap, &block);
  return NULL;
}

static void *allocateIn(MlcChunk *chunk, MlcHeap *heap, int64_t bytes) {
  Span *spans = (Span *)chunk->spans.data;
  int64_t begin = 0, index = 0;
  while (index < chunk->spanCount && spans[index].begin - begin < bytes)
    begin = spans[index++].end;
  int64_t end = begin + bytes;
  if (end > chunk->memory.bytes ||
      !mlcGrow(heap, (chunk->spanCount + 16) * (int64_t)sizeof(Span), &chunk->spans))
    return NULL;

  spans = (Span *)chunk->spans.data;
  memmove(spans + index + 1, spans + index, (chunk->spanCount++ - index) * sizeof(Span));
  spans[index] = (Span){begin, end};
  if (end > chunk->highWater) {
    if (chunk->highWater < HUGE_PAGES_FROM && end >= HUGE_PAGES_FROM)
      mlcUseHugePages(&chunk->memory);
    chunk->highWater = end;
  }
  return chunk->memory.data + begin;
}

void *mlcArenaAllocate(MlcArena *arena, MlcHeap *heap, int64_t bytes) {
  if (bytes < 0 || bytes > MLC_MAX_BYTES)
    return NULL;
  if (heap->guarded)
    return allocateGuarded(arena, heap, bytes);
  // Even an empty temporary has an address of its own, by which it is freed.
  bytes = bytes ? mlcRoundUp(bytes, MLC_ALIGNMENT) : MLC_ALIGNMENT;

  int64_t reserved = 0;
  for (int32_t i = 0; i < arena->chunkCount; ++i) {
    void *data = allocateIn(&arena->chunks[i], heap, bytes);
    if (data)
      return data;
    reserved += arena->chunks[i].memory.bytes;
  }
  if (arena->chunkCount == MLC_MAX_CHUNKS)
    return NULL;
  MlcChunk *chunk = &arena->chunks[arena->chunkCount];
  int64_t roomy = reserved + bytes > FIRST_CHUNK_BYTES ? reserved + bytes : FIRST_CHUNK_BYTES;
  if (!mlcReserve(heap, roomy, &chunk->memory) && !mlcReserve(heap, bytes, &chunk->memory))
    return NULL;
  ++arena->chunkCount;
  return allocateIn(chunk, heap, bytes);
}

void mlcArenaFree(MlcArena *arena, MlcHeap *heap, void *data) {
  for (int32_t i = 0; i < arena->chunkCount; ++i) {
    MlcChunk *chunk = &arena->chunks[i];
    Span *spans = (Span *)chunk->spans.data;
    for (int64_t index = chunk->spanCount; index-- > 0;) {
      if (chunk->memory.data + spans[index].begin != data)
        continue;
      memmove(spans + index, spans + index + 1, (--chunk->spanCount - index) * sizeof(Span));
      return;
    }
  }
  Loose *loose = (Loose *)arena->loose.data;
  for (int64_t index = arena->looseCount; index-- > 0;) {
    if (loose[index].block.data != data)
      continue;
    mlcRelease(heap, &loose[index].block);
    loose[index] = loose[--arena->looseCount];
    return;
  }
}

int64_t mlcArenaReset(MlcArena *arena, MlcHeap *heap) {
  int64_t live = 0;
  for (int32_t i = 0; i < arena->chunkCount; ++i) {
    MlcChunk *chunk = &arena->chunks[i];
    while (chunk->spanCount > 0) {
      Span span = ((Span *)chunk->spans.data)[--chunk->spanCount];
      live += span.end - span.begin;
    }
  }
  while (arena->looseCount > 0) {
    Loose *loose = (Loose *)arena->loose.data + --arena->looseCount;
    live += loose->temporary ? loose->block.bytes : 0;
    mlcRelease(heap, &loose->block);
  }
  return live;
}

int64_t mlcArenaBytes(const MlcArena *arena) {
  int64_t bytes = 0;
  for (int32_t i = 0; i < arena->chunkCount; ++i)
    bytes += arena->chunks[i].highWater;
  return bytes;
}

void mlcArenaRelease(MlcArena *arena, MlcHeap *heap) {
  mlcArenaReset(arena, heap);
  for (int32_t i = 0; i < arena->chunkCount; ++i) {
    mlcRelease(heap, &arena->chunks[i].memory);
    mlcRelease(heap, &arena->chunks[i].spans);
  }
  mlcRelease(heap, &arena->loose);
  *arena = (MlcArena){0};
}
