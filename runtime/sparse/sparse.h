// A sparse tensor is one immutable block of bytes: a header, then each level's positions and
// coordinates, then the values. It holds no pointers, so everything outside this folder copies,
// stores and frees it as a dense tensor of bytes. Compiled models and state files embed this
// layout.
#ifndef MLC_RUNTIME_SPARSE_SPARSE_H
#define MLC_RUNTIME_SPARSE_SPARSE_H

#include "runtime/abi.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
  MLC_SPARSE_MAGIC = 0x53434c4d, // "MLCS"
  MLC_SPARSE_VERSION = 1,
  // Kernels may read this many bytes past the end of any array, as a prefetch's look-ahead does.
  MLC_SPARSE_SLACK = 512,
};

typedef enum {
  MLC_SPARSE_OK,
  MLC_SPARSE_NO_MEMORY,
  MLC_SPARSE_BAD_SHAPE,
  MLC_SPARSE_BAD_POSITIONS,
  MLC_SPARSE_BAD_COORDINATE,
  MLC_SPARSE_BAD_ORDER,
  MLC_SPARSE_SHORT_ARRAY,
  MLC_SPARSE_TOO_NARROW,
  MLC_SPARSE_TOO_MANY_ENTRIES,
  MLC_SPARSE_WRONG_TYPE,
} MlcSparseStatus;

const char *mlcSparseStatusText(MlcSparseStatus status);

// The level formats of MLIR's sparse_tensor dialect.
enum {
  MLC_LEVEL_DENSE,
  MLC_LEVEL_COMPRESSED,
  MLC_LEVEL_LOOSE, // A pair of positions for each parent.
  MLC_LEVEL_SINGLETON,
  MLC_LEVEL_STRUCTURED, // Exactly `kept` coordinates for each parent.
};

// What a level's coordinate is of its dimension's: all of it, or its quotient or remainder by
// `block`.
enum { MLC_PART_WHOLE, MLC_PART_QUOTIENT, MLC_PART_REMAINDER };

typedef struct {
  uint8_t format;
  uint8_t dim;
  uint8_t part;
  uint8_t nonunique;
  uint8_t nonordered;
  uint8_t kept;
  uint16_t reserved;
  int64_t block;
} MlcSparseLevel;

// Unused fields are zero, so that types compare as bytes.
typedef struct {
  uint8_t rank;
  uint8_t levelCount;
  uint8_t positionBytes;
  uint8_t coordinateBytes;
  MlcElementType element;
  uint16_t reserved;
  MlcSparseLevel levels[MLC_MAX_RANK];
  int64_t shape[MLC_MAX_RANK]; // Sizes or MLC_DYNAMIC.
} MlcSparseType;

typedef struct {
  int64_t offset; // In bytes, from the header.
  int64_t length;
} MlcSparseArray;

// Each level has an array of coordinates to itself, even where the MLIR type interleaves them.
typedef struct {
  int64_t size;
  MlcSparseArray positions;
  MlcSparseArray coordinates;
} MlcSparseStorage;

typedef struct {
  uint32_t magic;
  uint32_t version;
  int64_t byteSize;
  MlcSparseArray values;
  MlcSparseStorage levels[MLC_MAX_RANK];
  MlcSparseType type; // With no dynamic size.
} MlcSparseTensor;

// Types (type.c).

// Reads text such as "?x?xf32 d0:dense d1:compressed pos32 crd32"; docs/sparse.md has the grammar.
bool mlcSparseParseType(const char *text, MlcSparseType *type);
// Writes at most `capacity` bytes, and returns the whole text's length, like snprintf.
size_t mlcSparsePrintType(const MlcSparseType *type, char *text, size_t capacity);

// Fails unless `shape` has the type's static sizes and holds whole blocks.
MlcSparseStatus mlcSparseLevelSizes(const MlcSparseType *type, const int64_t *shape,
                                    int64_t *levelSizes);
void mlcSparseDimsToLevels(const MlcSparseType *type, const int64_t *dims, int64_t *levels);
void mlcSparseLevelsToDims(const MlcSparseType *type, const int64_t *levels, int64_t *dims);

// Tensors (tensor.c).

// Makes the header of a tensor whose arrays have the given lengths: positions and coordinates for
// each level, then the values.
MlcSparseStatus mlcSparseLayOut(const MlcSparseType *type, const int64_t *levelSizes,
                                const int64_t *lengths, MlcSparseTensor *header);
// Makes the `header->byteSize` bytes at `tensor` that header and arrays of zeros.
void mlcSparseClear(const MlcSparseTensor *header, MlcSparseTensor *tensor);
// Checks arrays that came from outside, and trims their lengths to what the positions use.
MlcSparseStatus mlcSparseSeal(MlcSparseTensor *tensor);
// Sets the type to one with the same levels, and the shape to what the levels' sizes then mean.
void mlcSparseRetype(MlcSparseTensor *tensor, const MlcSparseType *type);

// The tensor in `byteCount` bytes, or null if its header does not say that they are one.
const MlcSparseTensor *mlcSparseOpen(const void *bytes, int64_t byteCount);
bool mlcSparseHasType(const MlcSparseTensor *tensor, const MlcSparseType *type);

// Calls `visit` with the level coordinates of each stored entry and its index among the values, in
// storage order.
typedef void (*MlcSparseVisitor)(void *state, const int64_t *coordinates, int64_t position);
void mlcSparseVisit(const MlcSparseTensor *tensor, MlcSparseVisitor visit, void *state);

static inline void *mlcSparseData(const MlcSparseTensor *tensor, MlcSparseArray array) {
  return (char *)tensor + array.offset;
}

// Positions and coordinates are unsigned.
static inline int64_t mlcSparseLoad(const void *array, int bytes, int64_t index) {
  switch (bytes) {
  case 1:
    return ((const uint8_t *)array)[index];
  case 2:
    return ((const uint16_t *)array)[index];
  case 4:
    return ((const uint32_t *)array)[index];
  default:
    return ((const int64_t *)array)[index];
  }
}

static inline void mlcSparseStore(void *array, int bytes, int64_t index, int64_t value) {
  switch (bytes) {
  case 1:
    ((uint8_t *)array)[index] = (uint8_t)value;
    break;
  case 2:
    ((uint16_t *)array)[index] = (uint16_t)value;
    break;
  case 4:
    ((uint32_t *)array)[index] = (uint32_t)value;
    break;
  default:
    ((int64_t *)array)[index] = value;
  }
}

static inline bool mlcSparseFits(int bytes, int64_t value) {
  return bytes == 8 || value >> (8 * bytes) == 0;
}

#ifdef __cplusplus
}
#endif

#endif // MLC_RUNTIME_SPARSE_SPARSE_H
