// The inside of MlcModel.
#ifndef MLC_RUNTIME_MODEL_H
#define MLC_RUNTIME_MODEL_H

#include "runtime/host.h"

typedef struct {
  const MlcTensorInfo *inputs;
  const MlcTensorInfo *results;
} MlcSignature;

struct MlcModel {
  MlcModelParts parts; // With the default thread count filled in.
  _Atomic int64_t references;
  // The module's infos in the form of the C API: the globals, then each function's.
  MlcTensorInfo *infos;
  MlcSignature *signatures;
  int32_t mostInputs;
  int32_t mostResults;
};

// The type that a global is stored in, which may be narrower than the one that it is declared with.
DLDataType mlcStoredType(const MlcModel *model, int32_t global);

// Each is undone by mlcModelFree.
MlcModel *mlcRetainModel(const MlcModel *model);

#endif // MLC_RUNTIME_MODEL_H
