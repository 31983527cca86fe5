#include "runtime/sparse/coo.h"

#include "runtime/team.h"
#include "runtime/thread_count.h"

#include <dlpack/dlpack.h>
#include <stdlib.h>
#include <string.h>

static void *heapAllocate(MlcContext *context, int64_t bytes) { return malloc((size_t)bytes); }
static void heapRelease(MlcContext *context, void *block) { free(block); }

static void runOnTeam(MlcContext *context, MlcKernel kernel, const void *arguments,
                      int64_t maxPieces) {
  mlcRunJob(&(MlcJob){kernel, arguments, (int32_t)maxPieces});
}

MlcCooResources mlcCooHeap(void) {
  int32_t threads = mlcTeamSize(&(MlcTeam){mlcDefaultThreadCount()});
  return (MlcCooResources){heapAllocate, heapRelease, runOnTeam, NULL, threads};
}

MlcCoo *mlcCooCreate(MlcCooResources resources, const MlcSparseType *type,
                     const int64_t *levelSizes) {
  MlcCoo *coo = resources.allocate(resources.context, sizeof *coo);
  if (!coo)
    return NULL;
  memset(coo, 0, sizeof *coo);
  coo->resources = resources;
  coo->type = *type;
  memcpy(coo->levelSizes, levelSizes, type->levelCount * sizeof *levelSizes);
  coo->width = type->levelCount + (type->element.bits + 63) / 64;
  return coo;
}

void mlcCooRelease(MlcCoo *coo) {
  if (!coo)
    return;
  MlcCooResources resources = coo->resources;
  if (coo->entries)
    resources.release(resources.context, coo->entries);
  resources.release(resources.context, coo);
}

void mlcCooReserve(MlcCoo *coo, int64_t capacity) {
  if (capacity <= coo->capacity || coo->exhausted)
    return;
  int64_t entryBytes = coo->width * (int64_t)sizeof(int64_t), bytes = 0;
  int64_t *entries = __builtin_mul_overflow(capacity, entryBytes, &bytes)
                         ? NULL
                         : coo->resources.allocate(coo->resources.context, bytes);
  if (!entries) {
    coo->exhausted = true;
    return;
  }
  if (coo->entries) {
    memcpy(entries, coo->entries, (size_t)(coo->count * entryBytes));
    coo->resources.release(coo->resources.context, coo->entries);
  }
  coo->entries = entries;
  coo->capacity = capacity;
}

int64_t *mlcCooAppend(MlcCoo *coo) {
  if (coo->count == coo->capacity) {
    mlcCooReserve(coo, 2 * coo->capacity + 256);
    if (coo->exhausted)
      return coo->spill;
  }
  return coo->entries + coo->count++ * coo->width;
}

void mlcCooAppendAt(MlcCoo *coo, const int64_t *dims, const void *value) {
  int64_t *entry = mlcCooAppend(coo);
  mlcSparseDimsToLevels(&coo->type, dims, entry);
  memcpy(entry + coo->type.levelCount, value, coo->type.element.bits / 8);
}

#define ADD_AS(Type, to, from)                                                                     \
  do {                                                                                             \
    Type sum, term;                                                                                \
    memcpy(&sum, to, sizeof sum);                                                                  \
    memcpy(&term, from, sizeof term);                                                              \
    sum += term;                                                                                   \
    memcpy(to, &sum, sizeof sum);                                                                  \
  } while (0)

static void addBfloat(void *to, const void *from) {
  uint16_t halves[2];
  memcpy(&halves[0], to, 2);
  memcpy(&halves[1], from, 2);
  uint32_t bits = (uint32_t)halves[0] << 16, addend = (uint32_t)halves[1] << 16;
  ADD_AS(float, &bits, &addend);
  // Rounds to the nearest, ties to even. A NaN's low half is zero here, so it stays one.
  halves[0] = (uint16_t)((bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
  memcpy(to, halves, 2);
}

static void addFloat(int bits, void *to, const void *from) {
  if (bits == 16)
    ADD_AS(_Float16, to, from);
  else if (bits == 32)
    ADD_AS(float, to, from);
  else
    ADD_AS(double, to, from);
}

void mlcSparseAdd(MlcElementType type, void *to, const void *from) {
  size_t bytes = type.bits / 8;
  switch (type.code) {
  case kDLFloat:
    addFloat(type.bits, to, from);
    break;
  case kDLComplex:
    addFloat(type.bits / 2, to, from);
    addFloat(type.bits / 2, (char *)to + bytes / 2, (const char *)from + bytes / 2);
    break;
  case kDLBfloat:
    addBfloat(to, from);
    break;
  case kDLBool:
    *(uint8_t *)to |= *(const uint8_t *)from;
    break;
  default: {
    uint64_t sum = 0, term = 0;
    memcpy(&sum, to, bytes);
    memcpy(&term, from, bytes);
    sum += term;
    memcpy(to, &sum, bytes);
  }
  }
}

void mlcCooSumDuplicates(MlcCoo *coo) {
  if (coo->count == 0)
    return;
  int levels = coo->type.levelCount;
  int64_t *kept = coo->entries;
  for (int64_t i = 1; i < coo->count; ++i) {
    const int64_t *entry = coo->entries + i * coo->width;
    int same = 0;
    while (same < levels && kept[same] == entry[same])
      ++same;
    if (same == levels) {
      mlcSparseAdd(coo->type.element, kept + levels, entry + levels);
      continue;
    }
    kept += coo->width;
    if (kept != entry)
      memcpy(kept, entry, (size_t)coo->width * sizeof *entry);
  }
  coo->count = (kept - coo->entries) / coo->width + 1;
}
