// The sparse part of the C API.
#include "runtime/error.h"
#include "runtime/sparse/coo.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ARRAYS = 2 * MLC_MAX_RANK + 1 };

// What the caller frees: a DLTensor, and the bytes that it points to.
typedef struct {
  DLTensor view;
  _Alignas(MLC_ALIGNMENT) MlcSparseTensor tensor;
} Owned;

static MlcStatus check(MlcSparseStatus status) {
  if (status == MLC_SPARSE_OK)
    return MLC_OK;
  return mlcFail(status == MLC_SPARSE_NO_MEMORY ? MLC_OUT_OF_MEMORY : MLC_INVALID_ARGUMENT, "%s",
                 mlcSparseStatusText(status));
}

static Owned *allocate(const MlcSparseTensor *header) {
  size_t bytes = offsetof(Owned, tensor) + (size_t)header->byteSize;
  Owned *owned = aligned_alloc(MLC_ALIGNMENT, (bytes / MLC_ALIGNMENT + 1) * MLC_ALIGNMENT);
  if (owned)
    owned->view = (DLTensor){&owned->tensor,          {kDLCPU, 0}, 1, {kDLInt, 8, 1},
                             &owned->tensor.byteSize, NULL,        0};
  return owned;
}

static MlcStatus readType(const char *text, int32_t rank, const int64_t *shape, MlcSparseType *type,
                          int64_t *levelSizes) {
  if (!mlcSparseParseType(text, type))
    return mlcFail(MLC_INVALID_ARGUMENT, "'%s' is not a sparse type", text);
  return check(rank == type->rank ? mlcSparseLevelSizes(type, shape, levelSizes)
                                  : MLC_SPARSE_BAD_SHAPE);
}

static const char *dataOf(const DLTensor *tensor) {
  return tensor->data ? (const char *)tensor->data + tensor->byte_offset : NULL;
}

// The number of elements, or -1 unless they lie side by side in this process's memory.
static int64_t lengthOf(const DLTensor *array) {
  if (array->device.device_type != kDLCPU || array->dtype.lanes != 1 || array->ndim < 0 ||
      (array->ndim > 0 && !array->shape))
    return -1;
  int64_t length = 1;
  bool gaps = false;
  for (int dim = array->ndim - 1; dim >= 0; --dim) {
    gaps |= array->strides && array->shape[dim] > 1 && array->strides[dim] != length;
    if (array->shape[dim] < 0 || __builtin_mul_overflow(length, array->shape[dim], &length))
      return -1;
  }
  return length == 0 || (array->data && !gaps) ? length : -1;
}

static MlcStatus measureIndices(const DLTensor *array, int64_t *length) {
  DLDataType type = array->dtype;
  *length = lengthOf(array);
  if (*length < 0 || (type.code != kDLInt && type.code != kDLUInt) ||
      !(type.bits == 8 || type.bits == 16 || type.bits == 32 || type.bits == 64))
    return mlcFail(MLC_INVALID_ARGUMENT, "positions and coordinates must be contiguous integers");
  return MLC_OK;
}

static MlcStatus measureValues(const DLTensor *array, const MlcSparseType *type, int64_t *length) {
  *length = lengthOf(array);
  if (*length < 0 || array->dtype.code != type->element.code ||
      array->dtype.bits != type->element.bits)
    return mlcFail(MLC_INVALID_ARGUMENT,
                   "the values must be contiguous, and of the sparse type's element type");
  return MLC_OK;
}

static int64_t indexAt(const DLTensor *array, int64_t i) {
  size_t bytes = array->dtype.bits / 8;
  uint64_t bits = 0, sign = UINT64_C(1) << (array->dtype.bits - 1);
  memcpy(&bits, dataOf(array) + (size_t)i * bytes, bytes);
  return (int64_t)(array->dtype.code == kDLInt ? (bits ^ sign) - sign : bits);
}

static MlcStatus packEntries(MlcCoo *coo, const DLTensor *coordinates, const DLTensor *values,
                             int64_t count, DLTensor **tensor) {
  mlcCooReserve(coo, count);
  for (int64_t i = 0; i < count; ++i) {
    int64_t dims[MLC_MAX_RANK];
    for (int dim = 0; dim < coo->type.rank; ++dim)
      dims[dim] = indexAt(coordinates, i * coo->type.rank + dim);
    mlcCooAppendAt(coo, dims, dataOf(values) + i * (values->dtype.bits / 8));
  }
  MLC_TRY(check(mlcCooFinish(coo)));
  Owned *owned = allocate(&coo->header);
  if (!owned)
    return mlcFailOnMemory();
  mlcCooPack(coo, &owned->tensor);
  *tensor = &owned->view;
  return MLC_OK;
}

MlcStatus mlcSparseTensorFromEntries(const char *type, int32_t rank, const int64_t *shape,
                                     const DLTensor *coordinates, const DLTensor *values,
                                     DLTensor **tensor) {
  MLC_REQUIRE(tensor);
  *tensor = NULL;
  MLC_REQUIRE(type);
  MLC_REQUIRE(shape);
  MLC_REQUIRE(coordinates);
  MLC_REQUIRE(values);
  MlcSparseType parsed;
  int64_t levelSizes[MLC_MAX_RANK], count = 0, indexCount = 0;
  MLC_TRY(readType(type, rank, shape, &parsed, levelSizes));
  MLC_TRY(measureIndices(coordinates, &indexCount));
  MLC_TRY(measureValues(values, &parsed, &count));
  if (coordinates->ndim != 2 || coordinates->shape[0] != count || coordinates->shape[1] != rank)
    return mlcFail(MLC_INVALID_ARGUMENT, "the coordinates must have the shape %lldx%d",
                   (long long)count, rank);
  MlcCoo *coo = mlcCooCreate(mlcCooHeap(), &parsed, levelSizes);
  if (!coo)
    return mlcFailOnMemory();
  MlcStatus status = packEntries(coo, coordinates, values, count, tensor);
  mlcCooRelease(coo);
  return status;
}

// Lists the arrays that a type has, each by its place in mlcSparseLayOut's lengths.
static int listArrays(const MlcSparseType *type, int *slots) {
  int count = 0;
  for (int l = 0; l < type->levelCount; ++l) {
    int format = type->levels[l].format;
    if (format == MLC_LEVEL_COMPRESSED || format == MLC_LEVEL_LOOSE)
      slots[count++] = 2 * l;
    if (format != MLC_LEVEL_DENSE)
      slots[count++] = 2 * l + 1;
  }
  slots[count++] = 2 * type->levelCount;
  return count;
}

static const MlcSparseArray *arrayAt(const MlcSparseTensor *tensor, int slot, DLDataType *dtype) {
  const MlcSparseType *type = &tensor->type;
  if (slot == 2 * type->levelCount) {
    *dtype = (DLDataType){type->element.code, type->element.bits, 1};
    return &tensor->values;
  }
  *dtype = (DLDataType){kDLUInt, 8 * (slot % 2 ? type->coordinateBytes : type->positionBytes), 1};
  return slot % 2 ? &tensor->levels[slot / 2].coordinates : &tensor->levels[slot / 2].positions;
}

static MlcSparseStatus copyArray(const DLTensor *from, MlcSparseTensor *tensor, int slot) {
  DLDataType dtype;
  const MlcSparseArray *array = arrayAt(tensor, slot, &dtype);
  void *to = mlcSparseData(tensor, *array);
  if (array == &tensor->values) {
    if (array->length > 0)
      memcpy(to, dataOf(from), (size_t)array->length * (dtype.bits / 8));
    return MLC_SPARSE_OK;
  }
  for (int64_t i = 0; i < array->length; ++i) {
    int64_t index = indexAt(from, i);
    if (index < 0)
      return slot % 2 ? MLC_SPARSE_BAD_COORDINATE : MLC_SPARSE_BAD_POSITIONS;
    if (!mlcSparseFits(dtype.bits / 8, index))
      return MLC_SPARSE_TOO_NARROW;
    mlcSparseStore(to, dtype.bits / 8, i, index);
  }
  return MLC_SPARSE_OK;
}

MlcStatus mlcSparseTensorFromLevels(const char *type, int32_t rank, const int64_t *shape,
                                    const DLTensor *arrays, int32_t arrayCount, DLTensor **tensor) {
  MLC_REQUIRE(tensor);
  *tensor = NULL;
  MLC_REQUIRE(type);
  MLC_REQUIRE(shape);
  MLC_REQUIRE(arrays);
  MlcSparseType parsed;
  int64_t levelSizes[MLC_MAX_RANK], lengths[MAX_ARRAYS] = {0};
  MLC_TRY(readType(type, rank, shape, &parsed, levelSizes));
  int slots[MAX_ARRAYS], count = listArrays(&parsed, slots);
  if (arrayCount != count)
    return mlcFail(MLC_INVALID_ARGUMENT, "'%s' has %d arrays, not %d", type, count, arrayCount);
  for (int i = 0; i < count; ++i)
    MLC_TRY(i + 1 < count ? measureIndices(&arrays[i], &lengths[slots[i]])
                          : measureValues(&arrays[i], &parsed, &lengths[slots[i]]));
  MlcSparseTensor header;
  MLC_TRY(check(mlcSparseLayOut(&parsed, levelSizes, lengths, &header)));
  Owned *owned = allocate(&header);
  if (!owned)
    return mlcFailOnMemory();
  mlcSparseClear(&header, &owned->tensor);
  MlcSparseStatus status = MLC_SPARSE_OK;
  for (int i = 0; i < count && status == MLC_SPARSE_OK; ++i)
    status = copyArray(&arrays[i], &owned->tensor, slots[i]);
  if (status == MLC_SPARSE_OK)
    status = mlcSparseSeal(&owned->tensor);
  if (status == MLC_SPARSE_OK)
    *tensor = &owned->view;
  else
    free(owned);
  return check(status);
}

void mlcSparseTensorFree(DLTensor *tensor) { free(tensor); }

static MlcStatus openTensor(const DLTensor *tensor, const MlcSparseTensor **sparse) {
  MLC_REQUIRE(tensor);
  *sparse = tensor->dtype.bits == 8 ? mlcSparseOpen(dataOf(tensor), lengthOf(tensor)) : NULL;
  return *sparse ? MLC_OK : mlcFail(MLC_INVALID_ARGUMENT, "the tensor is not a sparse tensor");
}

static void countEntry(void *count, const int64_t *coordinates, int64_t position) {
  ++*(int64_t *)count;
}

MlcStatus mlcSparseTensorShape(const DLTensor *tensor, int32_t *rank, const int64_t **shape,
                               int64_t *entryCount) {
  MLC_REQUIRE(rank);
  MLC_REQUIRE(shape);
  MLC_REQUIRE(entryCount);
  const MlcSparseTensor *sparse = NULL;
  MLC_TRY(openTensor(tensor, &sparse));
  *rank = sparse->type.rank;
  *shape = sparse->type.shape;
  *entryCount = 0;
  mlcSparseVisit(sparse, countEntry, entryCount);
  return MLC_OK;
}

typedef struct {
  const MlcSparseTensor *tensor;
  int64_t *coordinates;
  char *values;
} EntryWriter;

static void writeEntry(void *state, const int64_t *levels, int64_t position) {
  EntryWriter *writer = state;
  const MlcSparseTensor *tensor = writer->tensor;
  size_t bytes = tensor->type.element.bits / 8;
  mlcSparseLevelsToDims(&tensor->type, levels, writer->coordinates);
  memcpy(writer->values, (char *)mlcSparseData(tensor, tensor->values) + (size_t)position * bytes,
         bytes);
  writer->coordinates += tensor->type.rank;
  writer->values += bytes;
}

MlcStatus mlcSparseTensorEntries(const DLTensor *tensor, int64_t *coordinates, void *values) {
  EntryWriter writer = {NULL, coordinates, values};
  MLC_TRY(openTensor(tensor, &writer.tensor));
  if (writer.tensor->values.length == 0)
    return MLC_OK;
  MLC_REQUIRE(coordinates);
  MLC_REQUIRE(values);
  mlcSparseVisit(writer.tensor, writeEntry, &writer);
  return MLC_OK;
}

MlcStatus mlcSparseTensorArray(const DLTensor *tensor, int32_t index, DLTensor *view) {
  MLC_REQUIRE(view);
  const MlcSparseTensor *sparse = NULL;
  MLC_TRY(openTensor(tensor, &sparse));
  int slots[MAX_ARRAYS], count = listArrays(&sparse->type, slots);
  if (index < 0 || index >= count)
    return mlcFail(MLC_INVALID_ARGUMENT, "the tensor has %d arrays, so no number %d", count, index);
  DLDataType dtype;
  const MlcSparseArray *array = arrayAt(sparse, slots[index], &dtype);
  *view = (DLTensor){mlcSparseData(sparse, *array), {kDLCPU, 0}, 1, dtype,
                     (int64_t *)&array->length,     NULL,        0};
  return MLC_OK;
}
