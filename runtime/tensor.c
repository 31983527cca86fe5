#include "runtime/tensor.h"

#include "runtime/error.h"
#include "runtime/memory.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static void describeElement(DLDataType dtype, char *text, size_t size) {
  static const char *const prefixes[] = {
      [kDLInt] = "i", [kDLUInt] = "ui", [kDLFloat] = "f", [kDLBfloat] = "bf"};
  if (dtype.lanes != 1)
    snprintf(text, size, "<vector of %d lanes>", dtype.lanes);
  else if (dtype.code == kDLBool)
    snprintf(text, size, "i1");
  else if (dtype.code == kDLComplex)
    snprintf(text, size, "complex<f%d>", dtype.bits / 2);
  else if (dtype.code <= kDLBfloat && prefixes[dtype.code])
    snprintf(text, size, "%s%d", prefixes[dtype.code], dtype.bits);
  else
    snprintf(text, size, "<DLPack type %d of %d bits>", dtype.code, dtype.bits);
}

MlcTypeText mlcDescribe(DLDataType dtype, int64_t rank, const int64_t *shape) {
  MlcTypeText result = {"*x"};
  size_t size = sizeof result.text, used = rank < 0 ? 2 : 0;
  for (int64_t i = 0; i < rank; ++i)
    used += shape[i] == MLC_DYNAMIC
                ? snprintf(result.text + used, size - used, "?x")
                : snprintf(result.text + used, size - used, "%" PRId64 "x", shape[i]);
  describeElement(dtype, result.text + used, size - used);
  return result;
}

int64_t mlcByteSize(DLDataType dtype, int64_t rank, const int64_t *shape) {
  // The strides of an empty tensor must not overflow either.
  int64_t bytes = mlcElementBytes(dtype);
  bool empty = false;
  for (int64_t i = 0; i < rank; ++i) {
    empty |= shape[i] == 0;
    if (shape[i] < 0 || (shape[i] > 0 && __builtin_mul_overflow(bytes, shape[i], &bytes)))
      return -1;
  }
  if (empty)
    return 0;
  return bytes > MLC_MAX_BYTES ? -1 : bytes;
}

static bool fits(const DLTensor *tensor, const MlcTensorInfo *info) {
  if (!mlcIsSameType(tensor->dtype, info->dtype) || (info->rank >= 0 && tensor->ndim != info->rank))
    return false;
  for (int32_t i = 0; i < info->rank; ++i)
    if (info->shape[i] != MLC_DYNAMIC && info->shape[i] != tensor->shape[i])
      return false;
  return true;
}

static const char *flawOf(const DLTensor *tensor) {
  if (tensor->device.device_type != kDLCPU)
    return "is not in the CPU's memory (kDLCPU)";
  if (tensor->ndim < 0 || tensor->ndim > MLC_MAX_RANK)
    return "has a rank outside 0 to 16";
  if (tensor->ndim > 0 && !tensor->shape)
    return "has a null shape";
  int64_t bytes = mlcByteSize(tensor->dtype, tensor->ndim, tensor->shape);
  if (bytes < 0)
    return "has a negative or impossibly large size";
  return bytes > 0 && !tensor->data ? "has null data" : NULL;
}

MlcStatus mlcCheckTensor(const DLTensor *tensor, const MlcTensorInfo *info, const char *role) {
  const char *flaw = flawOf(tensor);
  if (flaw)
    return mlcFail(MLC_INVALID_ARGUMENT, "%s '%s' %s", role, info->name, flaw);
  if (fits(tensor, info))
    return MLC_OK;
  return mlcFail(MLC_INVALID_ARGUMENT, "%s '%s' is %s, expected %s", role, info->name,
                 mlcDescribe(tensor->dtype, tensor->ndim, tensor->shape).text,
                 mlcDescribe(info->dtype, info->rank, info->shape).text);
}

bool mlcIsContiguous(const DLTensor *tensor) {
  int64_t alignment = mlcElementBytes(tensor->dtype) / (tensor->dtype.code == kDLComplex ? 2 : 1);
  if ((uintptr_t)mlcDataOf(tensor) & (alignment - 1))
    return false;
  int64_t stride = 1;
  bool gaps = false;
  for (int32_t i = tensor->ndim; tensor->strides && i-- > 0;) {
    gaps |= tensor->shape[i] != 1 && tensor->strides[i] != stride;
    stride *= tensor->shape[i];
  }
  return !gaps || stride == 0;
}

void mlcRowMajorStrides(int64_t rank, const int64_t *sizes, int64_t *strides) {
  int64_t stride = 1;
  for (int64_t i = rank; i-- > 0;) {
    strides[i] = stride;
    stride *= sizes[i];
  }
}

// Copies a run of elements that follow each other, of which `from` has `bytes`. False on overflow.
typedef bool (*CopyRun)(char *to, const char *from, int64_t bytes);

static bool copyBytes(char *to, const char *from, int64_t bytes) {
  memcpy(to, from, bytes);
  return true;
}

// A caller's tensor need not be aligned.
#define DEFINE_CONVERSION(name, From, To)                                                          \
  static bool name(char *to, const char *from, int64_t bytes) {                                    \
    bool isInRange = true;                                                                         \
    for (const char *end = from + bytes; from < end; from += sizeof(From), to += sizeof(To)) {     \
      From given;                                                                                  \
      memcpy(&given, from, sizeof given);                                                          \
      To converted = (To)given;                                                                    \
      memcpy(to, &converted, sizeof converted);                                                    \
      isInRange &= isfinite((float)converted) || !isfinite((float)given);                          \
    }                                                                                              \
    return isInRange;                                                                              \
  }
DEFINE_CONVERSION(roundToF16, float, _Float16)
DEFINE_CONVERSION(roundToBf16, float, __bf16)
DEFINE_CONVERSION(widenF16, _Float16, float)
DEFINE_CONVERSION(widenBf16, __bf16, float)

static CopyRun chooseCopy(DLDataType to, DLDataType from) {
  if (mlcIsNarrowing(from, to))
    return to.code == kDLBfloat ? roundToBf16 : roundToF16;
  if (mlcIsNarrowing(to, from))
    return from.code == kDLBfloat ? widenBf16 : widenF16;
  return copyBytes;
}

typedef struct {
  int64_t size;
  int64_t toStride;
  int64_t fromStride;
} Loop;

static bool copyRuns(char *to, const char *from, const Loop *loop, int32_t depth, CopyRun copy,
                     int64_t runBytes) {
  if (depth == 0)
    return copy(to, from, runBytes);
  bool isInRange = true;
  for (int64_t i = 0; i < loop->size; ++i)
    isInRange &= copyRuns(to + i * loop->toStride, from + i * loop->fromStride, loop + 1, depth - 1,
                          copy, runBytes);
  return isInRange;
}

bool mlcCopyTensor(const DLTensor *to, const DLTensor *from) {
  if (mlcByteSize(from->dtype, from->ndim, from->shape) == 0)
    return true;
  int64_t toElement = mlcElementBytes(to->dtype), fromElement = mlcElementBytes(from->dtype);
  int64_t dense[MLC_MAX_RANK];
  mlcRowMajorStrides(from->ndim, from->shape, dense);
  const int64_t *toStrides = to->strides ? to->strides : dense;
  const int64_t *fromStrides = from->strides ? from->strides : dense;

  Loop loops[MLC_MAX_RANK];
  int32_t depth = 0;
  for (int32_t i = 0; i < from->ndim; ++i)
    if (from->shape[i] > 1)
      loops[depth++] =
          (Loop){from->shape[i], toStrides[i] * toElement, fromStrides[i] * fromElement};
  int64_t run = 1;
  while (depth > 0 && loops[depth - 1].toStride == run * toElement &&
         loops[depth - 1].fromStride == run * fromElement)
    run *= loops[--depth].size;
  return copyRuns(mlcDataOf(to), mlcDataOf(from), loops, depth, chooseCopy(to->dtype, from->dtype),
                  run * fromElement);
}
