// Calls a compiled model with the small runtime alone, for tests that run it under qemu.
//
// usage: runner MODEL INPUTS RESULTS
//
// Both files are tensors in a row: a DLDataType, the rank as an int32_t, the sizes, and the bytes.
// The model runs alone and then twice in a batch, which must give the same bits.
#include "runtime/mlc.h"

#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_INPUTS = 16, MOST_RANK = 16, SESSIONS = 3, THREADS = 3 };

static void require(bool holds, const char *what) {
  if (holds)
    return;
  fprintf(stderr, "runner: %s\n", what);
  exit(1);
}

static void check(MlcStatus status) { require(status == MLC_OK, mlcLastError()); }

static size_t countBytes(const DLTensor *tensor) {
  size_t bytes = (tensor->dtype.bits + 7) / 8;
  for (int32_t axis = 0; axis < tensor->ndim; ++axis)
    bytes *= tensor->shape[axis];
  return bytes;
}

static void readAll(FILE *file, void *to, size_t bytes) {
  require(fread(to, 1, bytes, file) == bytes, "the inputs are cut short");
}

static void readTensor(FILE *file, DLTensor *tensor) {
  tensor->device.device_type = kDLCPU;
  readAll(file, &tensor->dtype, sizeof tensor->dtype);
  readAll(file, &tensor->ndim, sizeof tensor->ndim);
  require(tensor->ndim >= 0 && tensor->ndim <= MOST_RANK, "a rank is out of range");
  readAll(file, tensor->shape, tensor->ndim * sizeof *tensor->shape);
  tensor->data = malloc(countBytes(tensor) + 1);
  readAll(file, tensor->data, countBytes(tensor));
}

static void writeTensor(FILE *file, const DLTensor *tensor) {
  fwrite(&tensor->dtype, sizeof tensor->dtype, 1, file);
  fwrite(&tensor->ndim, sizeof tensor->ndim, 1, file);
  fwrite(tensor->shape, sizeof *tensor->shape, tensor->ndim, file);
  fwrite(tensor->data, 1, countBytes(tensor), file);
}

int main(int argc, char **argv) {
  require(argc == 4, "usage: runner MODEL INPUTS RESULTS");
  MlcModel *model;
  check(mlcModelLoad(argv[1], NULL, &model));
  FILE *in = fopen(argv[2], "rb"), *out = fopen(argv[3], "wb");
  int32_t count = mlcModelInputCount(model, 0);
  require(in && out && count <= MOST_INPUTS, "cannot take these files");
  static DLTensor inputs[MOST_INPUTS];
  static int64_t shapes[MOST_INPUTS][MOST_RANK];
  for (int32_t i = 0; i < count; ++i) {
    inputs[i].shape = shapes[i];
    readTensor(in, &inputs[i]);
  }

  MlcSession *sessions[SESSIONS];
  for (int i = 0; i < SESSIONS; ++i) {
    check(mlcSessionCreate(model, &sessions[i]));
    check(mlcSessionSetThreads(sessions[i], i ? THREADS : 1));
  }
  check(mlcSessionCall(sessions[0], 0, inputs, count, NULL, 0));
  // The host's mode must neither reach the model nor be lost.
  fesetround(FE_UPWARD);
  static DLTensor twice[2 * MOST_INPUTS];
  for (int32_t i = 0; i < 2 * count; ++i)
    twice[i] = inputs[i % count];
  check(mlcSessionCallBatch(sessions + 1, SESSIONS - 1, 0, twice, count, NULL, 0, NULL));
  require(fegetround() == FE_UPWARD, "the rounding mode was not restored");

  for (int32_t result = 0; result < mlcModelResultCount(model, 0); ++result) {
    const DLTensor *alone = mlcSessionResult(sessions[0], result);
    for (int i = 1; i < SESSIONS; ++i)
      require(memcmp(alone->data, mlcSessionResult(sessions[i], result)->data, countBytes(alone)) ==
                  0,
              "a batch gave other bits");
    writeTensor(out, alone);
  }
  fclose(in);
  return fclose(out) != 0;
}
