// A COO buffer: the entries of a future sparse tensor, in any order and with duplicates.
#ifndef MLC_RUNTIME_SPARSE_COO_H
#define MLC_RUNTIME_SPARSE_COO_H

#include "runtime/sparse/sparse.h"

#ifdef __cplusplus
extern "C" {
#endif

// Where a buffer's memory and threads come from.
typedef struct {
  void *(*allocate)(MlcContext *context, int64_t bytes);
  void (*release)(MlcContext *context, void *block);
  // Runs a kernel in at most `maxPieces` pieces.
  void (*run)(MlcContext *context, MlcKernel kernel, const void *arguments, int64_t maxPieces);
  MlcContext *context;
  int threads;
} MlcCooResources;

// The C heap, and as many threads as a session has by default.
MlcCooResources mlcCooHeap(void);

// An entry is `width` words: a coordinate for each level, then the value's bytes.
typedef struct {
  MlcCooResources resources;
  MlcSparseType type;
  int64_t levelSizes[MLC_MAX_RANK];
  int64_t width;
  int64_t count;
  int64_t capacity;
  int64_t *entries;
  bool exhausted;
  int64_t spill[MLC_MAX_RANK + 2];
  MlcSparseTensor header; // Set by mlcCooFinish.
} MlcCoo;

// Null if there is no memory.
MlcCoo *mlcCooCreate(MlcCooResources resources, const MlcSparseType *type,
                     const int64_t *levelSizes);
void mlcCooRelease(MlcCoo *coo);

// Makes room for `capacity` entries in all. A lack of memory is reported by mlcCooFinish.
void mlcCooReserve(MlcCoo *coo, int64_t capacity);
// Adds an entry for the caller to fill in. It is never null: see mlcCooReserve.
int64_t *mlcCooAppend(MlcCoo *coo);
// Adds an entry by the coordinates of its dimensions.
void mlcCooAppendAt(MlcCoo *coo, const int64_t *dims, const void *value);

// Checks the coordinates and sorts by them: stably, and in time linear in the number of entries.
MlcSparseStatus mlcCooSort(MlcCoo *coo);
// Adds up neighbours with the same coordinates, in the order in which they stand.
void mlcCooSumDuplicates(MlcCoo *coo);

// Sorts, sums duplicates unless the type keeps them, and lays out `coo->header`.
MlcSparseStatus mlcCooFinish(MlcCoo *coo);
// Writes the `coo->header.byteSize` bytes of a finished buffer's tensor.
void mlcCooPack(const MlcCoo *coo, MlcSparseTensor *tensor);

// Adds the element at `from` to the one at `to`. Integers wrap, and booleans saturate.
void mlcSparseAdd(MlcElementType type, void *to, const void *from);

#ifdef __cplusplus
}
#endif

#endif // MLC_RUNTIME_SPARSE_COO_H
