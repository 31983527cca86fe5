// What generated code calls to build and walk sparse tensors. Like runtime/abi.h, it only grows.
// A function that can fail returns a negated MlcSparseStatus.
#ifndef MLC_RUNTIME_SPARSE_ABI_H
#define MLC_RUNTIME_SPARSE_ABI_H

#include "runtime/sparse/coo.h"

#ifdef __cplusplus
extern "C" {
#endif

// A COO buffer in the session's arena, or null.
MlcCoo *mlcRtCooCreate(MlcContext *context, const MlcSparseType *type, const int64_t *levelSizes);
int64_t *mlcRtCooAppend(MlcContext *context, MlcCoo *coo);
// Returns the size of the tensor in bytes.
int64_t mlcRtCooFinish(MlcContext *context, MlcCoo *coo);
// Writes the tensor and releases the buffer.
void mlcRtCooPack(MlcContext *context, MlcCoo *coo, MlcSparseTensor *tensor);

// A tensor from its arrays: measure it, clear that many bytes, fill in the arrays and seal it.
int64_t mlcRtSparseMeasure(MlcContext *context, const MlcSparseType *type,
                           const int64_t *levelSizes, const int64_t *lengths);
void mlcRtSparseClear(MlcContext *context, const MlcSparseType *type, const int64_t *levelSizes,
                      const int64_t *lengths, MlcSparseTensor *tensor);
int64_t mlcRtSparseSeal(MlcContext *context, MlcSparseTensor *tensor);

// Checks that bytes from outside the function are a tensor of `type`.
int64_t mlcRtSparseCheck(MlcContext *context, const MlcSparseType *type, const void *bytes,
                         int64_t byteCount);
// Copies a tensor, as a type that has the same levels.
void mlcRtSparseCopy(MlcContext *context, const MlcSparseType *type, const MlcSparseTensor *from,
                     MlcSparseTensor *to);
// Writes a row for each stored entry: its level coordinates, then its index among the values.
// Returns the number of rows, which is at most the number of values.
int64_t mlcRtSparseEntries(MlcContext *context, const MlcSparseTensor *tensor, int64_t *rows);

#define MLC_SPARSE_SYMBOLS(X)                                                                      \
  X(mlcRtCooCreate)                                                                                \
  X(mlcRtCooAppend)                                                                                \
  X(mlcRtCooFinish)                                                                                \
  X(mlcRtCooPack)                                                                                  \
  X(mlcRtSparseMeasure)                                                                            \
  X(mlcRtSparseClear)                                                                              \
  X(mlcRtSparseSeal)                                                                               \
  X(mlcRtSparseCheck)                                                                              \
  X(mlcRtSparseCopy)                                                                               \
  X(mlcRtSparseEntries)

#ifdef __cplusplus
}
#endif

#endif // MLC_RUNTIME_SPARSE_ABI_H
