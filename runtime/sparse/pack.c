// From a sorted COO buffer to levels: one pass counts each level's nodes, and one writes them.
#include "runtime/sparse/coo.h"

#include <string.h>

// The first level in which entry `i` needs a node of its own.
static int firstNewLevel(const MlcCoo *coo, int64_t i) {
  if (i == 0)
    return 0;
  const int64_t *entry = coo->entries + i * coo->width, *before = entry - coo->width;
  int l = 0;
  while (l + 1 < coo->type.levelCount && entry[l] == before[l])
    ++l;
  while (coo->type.levels[l].format == MLC_LEVEL_SINGLETON)
    --l;
  return l;
}

static MlcSparseStatus countNodes(const MlcCoo *coo, int64_t *nodes) {
  const MlcSparseType *type = &coo->type;
  int last = type->levelCount - 1;
  int64_t siblings = 0;
  for (int64_t i = 0; i < coo->count; ++i) {
    const int64_t *entry = coo->entries + i * coo->width;
    int first = firstNewLevel(coo, i);
    if (i > 0 && !type->levels[first].nonunique && entry[first] == entry[first - coo->width])
      return MLC_SPARSE_TOO_MANY_ENTRIES;
    siblings = first == last ? siblings + 1 : 1;
    if (type->levels[last].format == MLC_LEVEL_STRUCTURED && siblings > type->levels[last].kept)
      return MLC_SPARSE_TOO_MANY_ENTRIES;
    for (int l = first; l <= last; ++l) {
      ++nodes[l];
      if (type->levels[l].format != MLC_LEVEL_DENSE &&
          !mlcSparseFits(type->coordinateBytes, entry[l]))
        return MLC_SPARSE_TOO_NARROW;
    }
  }
  return MLC_SPARSE_OK;
}

MlcSparseStatus mlcCooFinish(MlcCoo *coo) {
  const MlcSparseType *type = &coo->type;
  if (coo->exhausted)
    return MLC_SPARSE_NO_MEMORY;
  MlcSparseStatus status = mlcCooSort(coo);
  if (status != MLC_SPARSE_OK)
    return status;
  if (!type->levels[type->levelCount - 1].nonunique)
    mlcCooSumDuplicates(coo);
  int64_t nodes[MLC_MAX_RANK] = {0};
  status = countNodes(coo, nodes);
  if (status != MLC_SPARSE_OK)
    return status;

  int64_t lengths[2 * MLC_MAX_RANK + 1] = {0}, *length = lengths, count = 1;
  for (int l = 0; l < type->levelCount; ++l, length += 2) {
    const MlcSparseLevel *level = &type->levels[l];
    if (level->format == MLC_LEVEL_DENSE || level->format == MLC_LEVEL_STRUCTURED) {
      int64_t each = level->format == MLC_LEVEL_DENSE ? coo->levelSizes[l] : level->kept;
      if (__builtin_mul_overflow(count, each, &count) || count > INT64_MAX / 2)
        return MLC_SPARSE_NO_MEMORY;
    } else if (level->format != MLC_LEVEL_SINGLETON) {
      length[0] = level->format == MLC_LEVEL_LOOSE ? 2 * count : count + 1;
      count = nodes[l];
      if (!mlcSparseFits(type->positionBytes, count))
        return MLC_SPARSE_TOO_NARROW;
    }
    length[1] = level->format == MLC_LEVEL_DENSE ? 0 : count;
  }
  length[0] = count;
  return mlcSparseLayOut(type, coo->levelSizes, lengths, &coo->header);
}

// A structured level stores exactly `kept` coordinates under each parent, so zeros stand in for
// the missing ones at the lowest coordinates that are free. Returns the node of entry `i`, the
// first under `parent` or a later one.
static int64_t placeStructured(const MlcCoo *coo, MlcSparseTensor *tensor, int64_t parent,
                               int64_t i, int64_t previousNode) {
  int l = coo->type.levelCount - 1, bytes = coo->type.coordinateBytes;
  int64_t kept = coo->type.levels[l].kept, node = previousNode + 1;
  void *coordinates = mlcSparseData(tensor, tensor->levels[l].coordinates);
  if (i == 0 || firstNewLevel(coo, i) < l) {
    int64_t end = i + 1;
    while (end < coo->count && firstNewLevel(coo, end) == l)
      ++end;
    int64_t zeros = kept - (end - i);
    node = parent * kept;
    for (int64_t slot = node, next = i, coordinate = 0; slot < node + kept; ++coordinate) {
      if (next < end && coo->entries[next * coo->width + l] == coordinate)
        ++next;
      else if (zeros-- <= 0)
        continue;
      mlcSparseStore(coordinates, bytes, slot++, coordinate);
    }
  }
  while (mlcSparseLoad(coordinates, bytes, node) != coo->entries[i * coo->width + l])
    ++node;
  return node;
}

void mlcCooPack(const MlcCoo *coo, MlcSparseTensor *tensor) {
  const MlcSparseType *type = &coo->type;
  mlcSparseClear(&coo->header, tensor);
  int last = type->levelCount - 1;
  if (type->levels[last].format == MLC_LEVEL_STRUCTURED) {
    MlcSparseArray array = tensor->levels[last].coordinates;
    for (int64_t node = 0; node < array.length; ++node)
      mlcSparseStore(mlcSparseData(tensor, array), type->coordinateBytes, node,
                     node % type->levels[last].kept);
  }

  size_t valueBytes = type->element.bits / 8;
  char *values = mlcSparseData(tensor, tensor->values);
  int64_t node[MLC_MAX_RANK];
  memset(node, -1, sizeof node);
  for (int64_t i = 0; i < coo->count; ++i) {
    const int64_t *entry = coo->entries + i * coo->width;
    for (int l = firstNewLevel(coo, i); l <= last; ++l) {
      const MlcSparseStorage *storage = &tensor->levels[l];
      int format = type->levels[l].format;
      int64_t parent = l > 0 ? node[l - 1] : 0;
      if (format == MLC_LEVEL_DENSE) {
        node[l] = parent * storage->size + entry[l];
      } else if (format == MLC_LEVEL_STRUCTURED) {
        node[l] = placeStructured(coo, tensor, parent, i, node[l]);
      } else {
        mlcSparseStore(mlcSparseData(tensor, storage->coordinates), type->coordinateBytes,
                       ++node[l], entry[l]);
        if (format != MLC_LEVEL_SINGLETON)
          mlcSparseStore(mlcSparseData(tensor, storage->positions), type->positionBytes,
                         format == MLC_LEVEL_LOOSE ? 2 * parent + 1 : parent + 1, node[l] + 1);
      }
    }
    memcpy(values + (size_t)node[last] * valueBytes, entry + type->levelCount, valueBytes);
  }

  // Only the ends of parents with children were written; every other position repeats the last.
  for (int l = 0; l <= last; ++l) {
    void *positions = mlcSparseData(tensor, tensor->levels[l].positions);
    for (int64_t i = 0, reached = 0; i < tensor->levels[l].positions.length; ++i) {
      int64_t position = mlcSparseLoad(positions, type->positionBytes, i);
      reached = position > reached ? position : reached;
      mlcSparseStore(positions, type->positionBytes, i, reached);
    }
  }
}
