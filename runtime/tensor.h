// Checking, describing and copying DLPack tensors.
#ifndef MLC_RUNTIME_TENSOR_H
#define MLC_RUNTIME_TENSOR_H

#include "runtime/abi.h"
#include "runtime/mlc.h"

typedef struct {
  char text[400];
} MlcTypeText;

// "2x?xf32", or "*xf32" for any rank.
MlcTypeText mlcDescribe(DLDataType dtype, int64_t rank, const int64_t *shape);

static inline int64_t mlcElementBytes(DLDataType dtype) { return (dtype.bits + 7) / 8; }

static inline bool mlcIsSameType(DLDataType a, DLDataType b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

// Whether `wide` is f32, and `narrow` is f16 or bf16.
static inline bool mlcIsNarrowing(DLDataType wide, DLDataType narrow) {
  return wide.code == kDLFloat && wide.bits == 32 && narrow.bits == 16 &&
         (narrow.code == kDLFloat || narrow.code == kDLBfloat);
}

// -1 if a size is negative, or the tensor impossibly large.
int64_t mlcByteSize(DLDataType dtype, int64_t rank, const int64_t *shape);

static inline char *mlcDataOf(const DLTensor *tensor) {
  return tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
}

// Fails unless `tensor` is well formed and fits `info`. `role` is such as "input".
MlcStatus mlcCheckTensor(const DLTensor *tensor, const MlcTensorInfo *info, const char *role);

// Whether generated code can use a tensor where it stands: row-major, without gaps, and aligned.
bool mlcIsContiguous(const DLTensor *tensor);

// The strides, in elements, of a row-major tensor with these sizes.
void mlcRowMajorStrides(int64_t rank, const int64_t *sizes, int64_t *strides);

// Copies between tensors of one shape. Either may have strides. Their types are the same, or one
// narrows to the other, rounding to nearest even. False if a finite number became infinite.
bool mlcCopyTensor(const DLTensor *to, const DLTensor *from);

// `tensor`'s type and shape over contiguous `data`.
static inline DLTensor mlcContiguousLike(const DLTensor *tensor, void *data) {
  return (DLTensor){data, {kDLCPU, 0}, tensor->ndim, tensor->dtype, tensor->shape, NULL, 0};
}

#endif // MLC_RUNTIME_TENSOR_H
