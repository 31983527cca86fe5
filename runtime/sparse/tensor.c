#include "runtime/sparse/sparse.h"

#include <string.h>

// No machine has this much memory, and sums of a few such sizes cannot overflow.
static const int64_t maxBytes = INT64_C(1) << 48;

static int64_t alignUp(int64_t bytes) {
  return (bytes + MLC_ALIGNMENT - 1) / MLC_ALIGNMENT * MLC_ALIGNMENT;
}

static bool place(MlcSparseArray *array, int64_t length, int64_t elementBytes, int64_t *end) {
  if (length < 0 || length > maxBytes / elementBytes)
    return false;
  array->offset = alignUp(*end);
  array->length = length;
  *end = array->offset + length * elementBytes;
  return true;
}

MlcSparseStatus mlcSparseLayOut(const MlcSparseType *type, const int64_t *levelSizes,
                                const int64_t *lengths, MlcSparseTensor *header) {
  memset(header, 0, sizeof *header);
  header->magic = MLC_SPARSE_MAGIC;
  header->version = MLC_SPARSE_VERSION;
  int64_t end = sizeof *header;
  for (int l = 0; l < type->levelCount; ++l, lengths += 2) {
    MlcSparseStorage *level = &header->levels[l];
    level->size = levelSizes[l];
    if (level->size < type->levels[l].kept)
      return MLC_SPARSE_BAD_SHAPE;
    if (!place(&level->positions, lengths[0], type->positionBytes, &end) ||
        !place(&level->coordinates, lengths[1], type->coordinateBytes, &end))
      return MLC_SPARSE_NO_MEMORY;
  }
  if (!place(&header->values, lengths[0], type->element.bits / 8, &end))
    return MLC_SPARSE_NO_MEMORY;
  header->byteSize = alignUp(end) + MLC_SPARSE_SLACK;
  mlcSparseRetype(header, type);
  return MLC_SPARSE_OK;
}

void mlcSparseClear(const MlcSparseTensor *header, MlcSparseTensor *tensor) {
  *tensor = *header;
  memset(tensor + 1, 0, (size_t)header->byteSize - sizeof *header);
}

void mlcSparseRetype(MlcSparseTensor *tensor, const MlcSparseType *type) {
  tensor->type = *type;
  for (int l = 0; l < type->levelCount; ++l) {
    const MlcSparseLevel *level = &type->levels[l];
    if (level->part == MLC_PART_WHOLE)
      tensor->type.shape[level->dim] = tensor->levels[l].size;
    else if (level->part == MLC_PART_QUOTIENT)
      tensor->type.shape[level->dim] = tensor->levels[l].size * level->block;
  }
}

const MlcSparseTensor *mlcSparseOpen(const void *bytes, int64_t byteCount) {
  const MlcSparseTensor *tensor = bytes;
  if (!bytes || (uintptr_t)bytes % sizeof(int64_t) != 0 || byteCount < (int64_t)sizeof *tensor ||
      tensor->magic != MLC_SPARSE_MAGIC || tensor->version != MLC_SPARSE_VERSION ||
      tensor->byteSize != byteCount)
    return NULL;
  return tensor;
}

bool mlcSparseHasType(const MlcSparseTensor *tensor, const MlcSparseType *type) {
  if (memcmp(&tensor->type, type, offsetof(MlcSparseType, shape)) != 0)
    return false;
  for (int dim = 0; dim < type->rank; ++dim)
    if (type->shape[dim] != MLC_DYNAMIC && type->shape[dim] != tensor->type.shape[dim])
      return false;
  return true;
}

static int64_t positionAt(const MlcSparseTensor *tensor, int l, int64_t index) {
  return mlcSparseLoad(mlcSparseData(tensor, tensor->levels[l].positions),
                       tensor->type.positionBytes, index);
}

static int64_t coordinateAt(const MlcSparseTensor *tensor, int l, int64_t index) {
  return mlcSparseLoad(mlcSparseData(tensor, tensor->levels[l].coordinates),
                       tensor->type.coordinateBytes, index);
}

typedef struct {
  int64_t begin;
  int64_t end;
} Range;

static Range childrenOf(const MlcSparseTensor *tensor, int l, int64_t parent) {
  const MlcSparseLevel *level = &tensor->type.levels[l];
  switch (level->format) {
  case MLC_LEVEL_DENSE:
    return (Range){parent * tensor->levels[l].size, (parent + 1) * tensor->levels[l].size};
  case MLC_LEVEL_COMPRESSED:
    return (Range){positionAt(tensor, l, parent), positionAt(tensor, l, parent + 1)};
  case MLC_LEVEL_LOOSE:
    return (Range){positionAt(tensor, l, 2 * parent), positionAt(tensor, l, 2 * parent + 1)};
  case MLC_LEVEL_STRUCTURED:
    return (Range){parent * level->kept, (parent + 1) * level->kept};
  default:
    return (Range){parent, parent + 1};
  }
}

static bool trim(MlcSparseArray *array, int64_t length) {
  if (length > array->length)
    return false;
  array->length = length;
  return true;
}

// Turns `count` from the number of the level's parents into the number of its own nodes.
static MlcSparseStatus sealPositions(MlcSparseTensor *tensor, int l, int64_t *count) {
  const MlcSparseLevel *level = &tensor->type.levels[l];
  MlcSparseStorage *storage = &tensor->levels[l];
  if (level->format == MLC_LEVEL_SINGLETON)
    return MLC_SPARSE_OK;
  if (level->format == MLC_LEVEL_DENSE || level->format == MLC_LEVEL_STRUCTURED) {
    int64_t each = level->format == MLC_LEVEL_DENSE ? storage->size : level->kept;
    return __builtin_mul_overflow(*count, each, count) || *count > maxBytes ? MLC_SPARSE_SHORT_ARRAY
                                                                            : MLC_SPARSE_OK;
  }
  bool loose = level->format == MLC_LEVEL_LOOSE;
  if (!trim(&storage->positions, loose ? 2 * *count : *count + 1))
    return MLC_SPARSE_SHORT_ARRAY;
  if (!loose && positionAt(tensor, l, 0) != 0)
    return MLC_SPARSE_BAD_POSITIONS;
  int64_t last = 0;
  for (int64_t i = 0; i < storage->positions.length; ++i) {
    int64_t position = positionAt(tensor, l, i);
    if (position < last)
      return MLC_SPARSE_BAD_POSITIONS;
    last = position;
  }
  *count = last;
  return last > maxBytes ? MLC_SPARSE_SHORT_ARRAY : MLC_SPARSE_OK;
}

// Whether a node may follow its sibling in level `l` and the singleton levels below it.
static bool followsInOrder(const MlcSparseTensor *tensor, int l, int64_t node) {
  do {
    const MlcSparseLevel *level = &tensor->type.levels[l];
    if (level->nonordered)
      return true;
    int64_t before = coordinateAt(tensor, l, node - 1), here = coordinateAt(tensor, l, node);
    if (before != here || !level->nonunique)
      return before < here;
  } while (++l < tensor->type.levelCount && tensor->type.levels[l].format == MLC_LEVEL_SINGLETON);
  return true;
}

// Checks only what can be reached: a loose level may leave gaps that hold anything.
static MlcSparseStatus checkCoordinates(const MlcSparseTensor *tensor, int l, int64_t parent) {
  int format = tensor->type.levels[l].format;
  bool last = l + 1 == tensor->type.levelCount;
  if (format == MLC_LEVEL_DENSE && last)
    return MLC_SPARSE_OK;
  Range range = childrenOf(tensor, l, parent);
  for (int64_t node = range.begin; node < range.end; ++node) {
    if (format != MLC_LEVEL_DENSE) {
      if ((uint64_t)coordinateAt(tensor, l, node) >= (uint64_t)tensor->levels[l].size)
        return MLC_SPARSE_BAD_COORDINATE;
      if (node > range.begin && !followsInOrder(tensor, l, node))
        return MLC_SPARSE_BAD_ORDER;
    }
    MlcSparseStatus status = last ? MLC_SPARSE_OK : checkCoordinates(tensor, l + 1, node);
    if (status != MLC_SPARSE_OK)
      return status;
  }
  return MLC_SPARSE_OK;
}

MlcSparseStatus mlcSparseSeal(MlcSparseTensor *tensor) {
  int64_t count = 1;
  for (int l = 0; l < tensor->type.levelCount; ++l) {
    MlcSparseStatus status = sealPositions(tensor, l, &count);
    if (status != MLC_SPARSE_OK)
      return status;
    if (tensor->type.levels[l].format != MLC_LEVEL_DENSE &&
        !trim(&tensor->levels[l].coordinates, count))
      return MLC_SPARSE_SHORT_ARRAY;
  }
  if (!trim(&tensor->values, count))
    return MLC_SPARSE_SHORT_ARRAY;
  return checkCoordinates(tensor, 0, 0);
}

typedef struct {
  const MlcSparseTensor *tensor;
  MlcSparseVisitor visit;
  void *state;
  int64_t coordinates[MLC_MAX_RANK];
} Walk;

static void walkLevel(Walk *walk, int l, int64_t parent) {
  const MlcSparseTensor *tensor = walk->tensor;
  bool dense = tensor->type.levels[l].format == MLC_LEVEL_DENSE;
  Range range = childrenOf(tensor, l, parent);
  for (int64_t node = range.begin; node < range.end; ++node) {
    walk->coordinates[l] = dense ? node - range.begin : coordinateAt(tensor, l, node);
    if (l + 1 == tensor->type.levelCount)
      walk->visit(walk->state, walk->coordinates, node);
    else
      walkLevel(walk, l + 1, node);
  }
}

void mlcSparseVisit(const MlcSparseTensor *tensor, MlcSparseVisitor visit, void *state) {
  Walk walk = {tensor, visit, state, {0}};
  walkLevel(&walk, 0, 0);
}
