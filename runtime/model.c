#include "runtime/model.h"

#include "runtime/cpu.h"
#include "runtime/error.h"
#include "runtime/tensor.h"

#include <stdatomic.h>
#include <stdlib.h>

const char *mlcVersion(void) { return "0.1.0"; }

static MlcTensorInfo publish(const MlcValueInfo *value) {
  return (MlcTensorInfo){value->name,     {value->element.code, value->element.bits, 1},
                         value->rank,     value->shape,
                         value->dimNames, value->sparse};
}

static MlcStatus describeSignatures(MlcModel *model) {
  const MlcModule *module = model->parts.module;
  size_t count = module->globalCount;
  for (int32_t i = 0; i < module->functionCount; ++i)
    count += module->functions[i].inputCount + module->functions[i].resultCount;
  model->infos = calloc(count + 1, sizeof *model->infos);
  model->signatures = calloc(module->functionCount + 1, sizeof *model->signatures);
  if (!model->infos || !model->signatures)
    return mlcFailOnMemory();

  MlcTensorInfo *next = model->infos;
  for (int32_t i = 0; i < module->globalCount; ++i)
    *next++ = publish(&module->globals[i].value);
  for (int32_t i = 0; i < module->functionCount; ++i) {
    const MlcFunctionInfo *function = &module->functions[i];
    model->signatures[i] = (MlcSignature){next, next + function->inputCount};
    for (int32_t j = 0; j < function->inputCount; ++j)
      *next++ = publish(&function->inputs[j]);
    for (int32_t j = 0; j < function->resultCount; ++j)
      *next++ = publish(&function->results[j]);
    if (function->inputCount > model->mostInputs)
      model->mostInputs = function->inputCount;
    if (function->resultCount > model->mostResults)
      model->mostResults = function->resultCount;
  }
  for (const MlcTensorInfo *info = model->infos; info < next; ++info)
    if (info->rank > MLC_MAX_RANK)
      return mlcFail(MLC_INVALID_MODEL, "'%s' has rank %d, and the limit is %d", info->name,
                     info->rank, MLC_MAX_RANK);
  return MLC_OK;
}

DLDataType mlcStoredType(const MlcModel *model, int32_t global) {
  const MlcModule *module = model->parts.module;
  MlcElementType element = module->abiVersion < 2 ? module->globals[global].value.element
                                                  : module->storedElements[global];
  return (DLDataType){element.code, element.bits, 1};
}

static MlcStatus checkStoredTypes(const MlcModel *model) {
  for (int32_t i = 0; i < mlcModelStateCount(model); ++i) {
    const MlcTensorInfo *info = mlcModelState(model, i);
    DLDataType stored = mlcStoredType(model, i);
    bool startsAsZeros = model->parts.module->globals[i].initialWeight < 0;
    if (!mlcIsSameType(info->dtype, stored) &&
        !(mlcIsNarrowing(info->dtype, stored) && startsAsZeros))
      return mlcFail(MLC_INVALID_MODEL, "state '%s' cannot be stored as %s", info->name,
                     mlcDescribe(stored, 0, NULL).text);
  }
  return MLC_OK;
}

static MlcStatus prepare(MlcModel *model) {
  const MlcModule *module = model->parts.module;
  if (module->abiVersion < 1 || module->abiVersion > MLC_ABI_VERSION)
    return mlcFail(MLC_INVALID_MODEL, "the model needs a newer mlc: its ABI is version %d, not %d",
                   module->abiVersion, MLC_ABI_VERSION);
  MLC_TRY(mlcCheckCpu(module->cpuFeatures));
  if (model->parts.threads == 0)
    model->parts.threads = mlcDefaultThreadCount();
  MLC_TRY(describeSignatures(model));
  return checkStoredTypes(model);
}

MlcStatus mlcAdoptModel(const MlcModelParts *parts, MlcModel **model) {
  *model = calloc(1, sizeof **model);
  if (!*model) {
    if (parts->release)
      parts->release(parts->owner);
    return mlcFailOnMemory();
  }
  (*model)->parts = *parts;
  atomic_init(&(*model)->references, 1);
  MlcStatus status = prepare(*model);
  if (status != MLC_OK) {
    mlcModelFree(*model);
    *model = NULL;
  }
  return status;
}

const MlcModelParts *mlcPartsOf(const MlcModel *model) { return &model->parts; }

MlcModel *mlcRetainModel(const MlcModel *model) {
  MlcModel *shared = (MlcModel *)model;
  atomic_fetch_add(&shared->references, 1);
  return shared;
}

void mlcModelFree(MlcModel *model) {
  if (!model || atomic_fetch_sub(&model->references, 1) > 1)
    return;
  if (model->parts.release)
    model->parts.release(model->parts.owner);
  free(model->infos);
  free(model->signatures);
  free(model);
}

int32_t mlcModelFunctionCount(const MlcModel *model) {
  return model ? model->parts.module->functionCount : 0;
}

static const MlcFunctionInfo *functionOf(const MlcModel *model, int32_t function) {
  bool exists = function >= 0 && function < mlcModelFunctionCount(model);
  return exists ? &model->parts.module->functions[function] : NULL;
}

const char *mlcModelFunctionName(const MlcModel *model, int32_t function) {
  const MlcFunctionInfo *info = functionOf(model, function);
  return info ? info->name : NULL;
}

int32_t mlcModelInputCount(const MlcModel *model, int32_t function) {
  const MlcFunctionInfo *info = functionOf(model, function);
  return info ? info->inputCount : 0;
}

const MlcTensorInfo *mlcModelInput(const MlcModel *model, int32_t function, int32_t index) {
  bool exists = index >= 0 && index < mlcModelInputCount(model, function);
  return exists ? &model->signatures[function].inputs[index] : NULL;
}

int32_t mlcModelResultCount(const MlcModel *model, int32_t function) {
  const MlcFunctionInfo *info = functionOf(model, function);
  return info ? info->resultCount : 0;
}

const MlcTensorInfo *mlcModelResult(const MlcModel *model, int32_t function, int32_t index) {
  bool exists = index >= 0 && index < mlcModelResultCount(model, function);
  return exists ? &model->signatures[function].results[index] : NULL;
}

int32_t mlcModelStateCount(const MlcModel *model) {
  return model ? model->parts.module->globalCount : 0;
}

const MlcTensorInfo *mlcModelState(const MlcModel *model, int32_t index) {
  return index >= 0 && index < mlcModelStateCount(model) ? &model->infos[index] : NULL;
}

int64_t mlcModelLabelCount(const MlcModel *model) {
  return model && model->parts.module->abiVersion >= 3 ? model->parts.module->labelCount : 0;
}

const char *mlcModelLabel(const MlcModel *model, int64_t index) {
  return index >= 0 && index < mlcModelLabelCount(model) ? model->parts.module->labels[index]
                                                         : NULL;
}

int64_t mlcModelScoreNameCount(const MlcModel *model) {
  return model && model->parts.module->abiVersion >= 3 ? model->parts.module->scoreNameCount : 0;
}

const char *mlcModelScoreName(const MlcModel *model, int64_t index) {
  return index >= 0 && index < mlcModelScoreNameCount(model)
             ? model->parts.module->scoreNames[index]
             : NULL;
}

int32_t mlcModelKernelCount(const MlcModel *model) {
  return model ? model->parts.module->kernelCount : 0;
}

int64_t mlcModelWeightBytes(const MlcModel *model) { return model ? model->parts.weightBytes : 0; }
