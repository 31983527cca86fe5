#include "runtime/sparse/sparse.h"

#include <dlpack/dlpack.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct {
  const char *name;
  MlcElementType type;
} elements[] = {
    {"f16", {kDLFloat, 16}},
    {"f32", {kDLFloat, 32}},
    {"f64", {kDLFloat, 64}},
    {"bf16", {kDLBfloat, 16}},
    {"i16", {kDLInt, 16}},
    {"i1", {kDLBool, 8}},
    {"i8", {kDLInt, 8}},
    {"i32", {kDLInt, 32}},
    {"i64", {kDLInt, 64}},
    {"ui8", {kDLUInt, 8}},
    {"ui16", {kDLUInt, 16}},
    {"ui32", {kDLUInt, 32}},
    {"ui64", {kDLUInt, 64}},
    {"complex<f32>", {kDLComplex, 64}},
    {"complex<f64>", {kDLComplex, 128}},
};
enum { ELEMENT_COUNT = sizeof elements / sizeof *elements };

static const char *const formats[] = {"dense", "compressed", "loose_compressed", "singleton",
                                      "structured"};
enum { FORMAT_COUNT = sizeof formats / sizeof *formats };

const char *mlcSparseStatusText(MlcSparseStatus status) {
  switch (status) {
  case MLC_SPARSE_OK:
    return "no error";
  case MLC_SPARSE_NO_MEMORY:
    return "out of memory for a sparse tensor";
  case MLC_SPARSE_BAD_SHAPE:
    return "the shape is not the sparse type's, or is not a whole number of its blocks";
  case MLC_SPARSE_BAD_POSITIONS:
    return "the positions of a sparse tensor must start at 0 and never decrease";
  case MLC_SPARSE_BAD_COORDINATE:
    return "a coordinate of a sparse tensor is out of range";
  case MLC_SPARSE_BAD_ORDER:
    return "coordinates are unsorted or repeated in a level that is ordered or unique";
  case MLC_SPARSE_SHORT_ARRAY:
    return "an array of a sparse tensor is shorter than its shape and positions require";
  case MLC_SPARSE_TOO_NARROW:
    return "a position or coordinate does not fit the sparse type's posWidth or crdWidth";
  case MLC_SPARSE_TOO_MANY_ENTRIES:
    return "a singleton or structured level has more entries than it can hold";
  case MLC_SPARSE_WRONG_TYPE:
    return "the value is not a sparse tensor of the expected type and shape";
  }
  return "unknown error";
}

static bool take(const char **text, const char *word) {
  size_t length = strlen(word);
  if (strncmp(*text, word, length) != 0)
    return false;
  *text += length;
  return true;
}

static bool takeNumber(const char **text, int64_t *number) {
  const char *start = *text;
  for (*number = 0; **text >= '0' && **text <= '9'; ++*text)
    if (__builtin_mul_overflow(*number, 10, number) ||
        __builtin_add_overflow(*number, **text - '0', number))
      return false;
  return *text != start;
}

static bool takeShapeAndElement(const char **text, MlcSparseType *type) {
  while (**text == '?' || (**text >= '0' && **text <= '9')) {
    int64_t size = MLC_DYNAMIC;
    if (type->rank == MLC_MAX_RANK || !(take(text, "?") || takeNumber(text, &size)) ||
        !take(text, "x"))
      return false;
    type->shape[type->rank++] = size;
  }
  for (int i = 0; i < ELEMENT_COUNT; ++i) {
    if (take(text, elements[i].name)) {
      type->element = elements[i].type;
      return true;
    }
  }
  return false;
}

static bool takeLevel(const char **text, int rank, MlcSparseLevel *level) {
  int64_t number = 0;
  if (!takeNumber(text, &number) || number >= rank)
    return false;
  level->dim = (uint8_t)number;
  if (take(text, "/"))
    level->part = MLC_PART_QUOTIENT;
  else if (take(text, "%"))
    level->part = MLC_PART_REMAINDER;
  if (level->part != MLC_PART_WHOLE && (!takeNumber(text, &level->block) || level->block == 0))
    return false;
  if (!take(text, ":"))
    return false;
  while (!take(text, formats[level->format]))
    if (++level->format == FORMAT_COUNT)
      return false;
  if (level->format == MLC_LEVEL_STRUCTURED) {
    if (!takeNumber(text, &number) || number == 0 || number > UINT8_MAX)
      return false;
    level->kept = (uint8_t)number;
  }
  level->nonunique = take(text, ",nonunique");
  level->nonordered = take(text, ",nonordered");
  return level->format != MLC_LEVEL_DENSE || !(level->nonunique || level->nonordered);
}

static bool takeWidth(const char **text, const char *prefix, uint8_t *bytes) {
  int64_t bits = 64;
  if (take(text, prefix) && !takeNumber(text, &bits))
    return false;
  *bytes = (uint8_t)(bits / 8);
  return bits == 8 || bits == 16 || bits == 32 || bits == 64;
}

// Each dimension is one level, or a quotient and a remainder by the same block.
static bool coversDim(const MlcSparseType *type, int dim) {
  int uses[3] = {0};
  int64_t blocks[3] = {0};
  for (int l = 0; l < type->levelCount; ++l) {
    if (type->levels[l].dim == dim) {
      ++uses[type->levels[l].part];
      blocks[type->levels[l].part] = type->levels[l].block;
    }
  }
  return uses[MLC_PART_WHOLE] + uses[MLC_PART_QUOTIENT] == 1 &&
         uses[MLC_PART_QUOTIENT] == uses[MLC_PART_REMAINDER] &&
         blocks[MLC_PART_QUOTIENT] == blocks[MLC_PART_REMAINDER];
}

static bool isWellPlaced(const MlcSparseType *type, int l) {
  int above = l > 0 ? type->levels[l - 1].format : MLC_LEVEL_DENSE;
  if (type->levels[l].format == MLC_LEVEL_SINGLETON)
    return above != MLC_LEVEL_DENSE;
  if (type->levels[l].format == MLC_LEVEL_STRUCTURED)
    return l + 1 == type->levelCount && !type->levels[l].nonunique;
  return true;
}

bool mlcSparseParseType(const char *text, MlcSparseType *type) {
  memset(type, 0, sizeof *type);
  if (!takeShapeAndElement(&text, type) || type->rank == 0)
    return false;
  while (take(&text, " d"))
    if (type->levelCount == MLC_MAX_RANK ||
        !takeLevel(&text, type->rank, &type->levels[type->levelCount++]))
      return false;
  if (!takeWidth(&text, " pos", &type->positionBytes) ||
      !takeWidth(&text, " crd", &type->coordinateBytes) || *text != '\0')
    return false;
  for (int dim = 0; dim < type->rank; ++dim)
    if (!coversDim(type, dim))
      return false;
  for (int l = 0; l < type->levelCount; ++l)
    if (!isWellPlaced(type, l))
      return false;
  return true;
}

typedef struct {
  char *text;
  size_t capacity;
  size_t length;
} Printer;

__attribute__((format(printf, 2, 3))) static void print(Printer *out, const char *format, ...) {
  bool room = out->length < out->capacity;
  va_list arguments;
  va_start(arguments, format);
  out->length += (size_t)vsnprintf(room ? out->text + out->length : NULL,
                                   room ? out->capacity - out->length : 0, format, arguments);
  va_end(arguments);
}

size_t mlcSparsePrintType(const MlcSparseType *type, char *text, size_t capacity) {
  Printer out = {text, capacity, 0};
  for (int dim = 0; dim < type->rank; ++dim) {
    if (type->shape[dim] == MLC_DYNAMIC)
      print(&out, "?x");
    else
      print(&out, "%" PRId64 "x", type->shape[dim]);
  }
  for (int i = 0; i < ELEMENT_COUNT; ++i)
    if (elements[i].type.code == type->element.code && elements[i].type.bits == type->element.bits)
      print(&out, "%s", elements[i].name);
  for (int l = 0; l < type->levelCount; ++l) {
    const MlcSparseLevel *level = &type->levels[l];
    print(&out, " d%d", level->dim);
    if (level->part != MLC_PART_WHOLE)
      print(&out, "%c%" PRId64, level->part == MLC_PART_QUOTIENT ? '/' : '%', level->block);
    print(&out, ":%s", formats[level->format]);
    if (level->format == MLC_LEVEL_STRUCTURED)
      print(&out, "%d", level->kept);
    print(&out, "%s%s", level->nonunique ? ",nonunique" : "",
          level->nonordered ? ",nonordered" : "");
  }
  if (type->positionBytes != 8)
    print(&out, " pos%d", 8 * type->positionBytes);
  if (type->coordinateBytes != 8)
    print(&out, " crd%d", 8 * type->coordinateBytes);
  return out.length;
}

MlcSparseStatus mlcSparseLevelSizes(const MlcSparseType *type, const int64_t *shape,
                                    int64_t *levelSizes) {
  for (int l = 0; l < type->levelCount; ++l) {
    const MlcSparseLevel *level = &type->levels[l];
    int64_t size = shape[level->dim], wanted = type->shape[level->dim];
    if (size < 0 || (wanted != MLC_DYNAMIC && wanted != size))
      return MLC_SPARSE_BAD_SHAPE;
    if (level->part == MLC_PART_WHOLE)
      levelSizes[l] = size;
    else if (size % level->block != 0)
      return MLC_SPARSE_BAD_SHAPE;
    else
      levelSizes[l] = level->part == MLC_PART_QUOTIENT ? size / level->block : level->block;
  }
  return MLC_SPARSE_OK;
}

void mlcSparseDimsToLevels(const MlcSparseType *type, const int64_t *dims, int64_t *levels) {
  for (int l = 0; l < type->levelCount; ++l) {
    const MlcSparseLevel *level = &type->levels[l];
    int64_t coordinate = dims[level->dim];
    if (level->part == MLC_PART_WHOLE)
      levels[l] = coordinate;
    else if (level->part == MLC_PART_QUOTIENT)
      levels[l] = coordinate / level->block;
    else
      levels[l] = coordinate % level->block;
  }
}

void mlcSparseLevelsToDims(const MlcSparseType *type, const int64_t *levels, int64_t *dims) {
  memset(dims, 0, type->rank * sizeof *dims);
  for (int l = 0; l < type->levelCount; ++l) {
    const MlcSparseLevel *level = &type->levels[l];
    dims[level->dim] += level->part == MLC_PART_QUOTIENT ? levels[l] * level->block : levels[l];
  }
}
