#include "runtime/sparse/abi.h"

#include <string.h>

static void runOnTeam(MlcContext *context, MlcKernel kernel, const void *arguments,
                      int64_t maxPieces) {
  mlcRtDispatch(context, kernel, arguments, maxPieces, 0, -1, 0, 0);
}

MlcCoo *mlcRtCooCreate(MlcContext *context, const MlcSparseType *type, const int64_t *levelSizes) {
  MlcCooResources arena = {mlcRtAlloc, mlcRtFree, runOnTeam, context, mlcRtThreadCount(context)};
  return mlcCooCreate(arena, type, levelSizes);
}

int64_t *mlcRtCooAppend(MlcContext *context, MlcCoo *coo) { return mlcCooAppend(coo); }

int64_t mlcRtCooFinish(MlcContext *context, MlcCoo *coo) {
  MlcSparseStatus status = mlcCooFinish(coo);
  return status == MLC_SPARSE_OK ? coo->header.byteSize : -(int64_t)status;
}

void mlcRtCooPack(MlcContext *context, MlcCoo *coo, MlcSparseTensor *tensor) {
  mlcCooPack(coo, tensor);
  mlcCooRelease(coo);
}

int64_t mlcRtSparseMeasure(MlcContext *context, const MlcSparseType *type,
                           const int64_t *levelSizes, const int64_t *lengths) {
  MlcSparseTensor header;
  MlcSparseStatus status = mlcSparseLayOut(type, levelSizes, lengths, &header);
  return status == MLC_SPARSE_OK ? header.byteSize : -(int64_t)status;
}

void mlcRtSparseClear(MlcContext *context, const MlcSparseType *type, const int64_t *levelSizes,
                      const int64_t *lengths, MlcSparseTensor *tensor) {
  MlcSparseTensor header;
  mlcSparseLayOut(type, levelSizes, lengths, &header);
  mlcSparseClear(&header, tensor);
}

int64_t mlcRtSparseSeal(MlcContext *context, MlcSparseTensor *tensor) {
  return -(int64_t)mlcSparseSeal(tensor);
}

int64_t mlcRtSparseCheck(MlcContext *context, const MlcSparseType *type, const void *bytes,
                         int64_t byteCount) {
  const MlcSparseTensor *tensor = mlcSparseOpen(bytes, byteCount);
  return tensor && mlcSparseHasType(tensor, type) ? 0 : -(int64_t)MLC_SPARSE_WRONG_TYPE;
}

void mlcRtSparseCopy(MlcContext *context, const MlcSparseType *type, const MlcSparseTensor *from,
                     MlcSparseTensor *to) {
  memcpy(to, from, (size_t)from->byteSize);
  mlcSparseRetype(to, type);
}

typedef struct {
  int64_t *next;
  int levels;
} RowWriter;

static void writeRow(void *state, const int64_t *coordinates, int64_t position) {
  RowWriter *writer = state;
  for (int l = 0; l < writer->levels; ++l)
    *writer->next++ = coordinates[l];
  *writer->next++ = position;
}

int64_t mlcRtSparseEntries(MlcContext *context, const MlcSparseTensor *tensor, int64_t *rows) {
  RowWriter writer = {rows, tensor->type.levelCount};
  mlcSparseVisit(tensor, writeRow, &writer);
  return (writer.next - rows) / (writer.levels + 1);
}
