#include "runtime/options.h"

#include "runtime/error.h"
#include "runtime/team.h"
#include "runtime/tensor.h"

#include <stdlib.h>
#include <string.h>

static const MlcOptions defaults = {.cache = true, .optimize = true};

const MlcOptions *mlcOrDefaults(const MlcOptions *options) { return options ? options : &defaults; }

bool mlcSteersCompilation(const MlcOptions *options) {
  return !options->optimize || options->precision != MLC_PRECISION_F32 || options->strictMath ||
         options->separateTemporaries || options->targetCpu || options->targetCores ||
         options->settings;
}

MlcStatus mlcCheckThreadCount(int32_t threads) {
  if (threads < 0 || threads > MLC_MAX_THREADS)
    return mlcFail(MLC_INVALID_ARGUMENT, "the thread count is %d, expected 0 to %d", threads,
                   MLC_MAX_THREADS);
  return MLC_OK;
}

MlcStatus mlcOptionsCreate(MlcOptions **options) {
  MLC_REQUIRE(options);
  *options = malloc(sizeof **options);
  if (!*options)
    return mlcFailOnMemory();
  **options = defaults;
  return MLC_OK;
}

static void freeSetting(const MlcSetting *setting) {
  free(setting->name);
  free(setting->stateInput);
  free(setting->value.data);
}

void mlcOptionsFree(MlcOptions *options) {
  if (!options)
    return;
  for (MlcSetting *setting = options->settings, *next; setting; setting = next) {
    next = setting->next;
    freeSetting(setting);
    free(setting);
  }
  free(options->targetCpu);
  free(options);
}

MlcStatus mlcOptionsSetThreads(MlcOptions *options, int32_t threads) {
  MLC_REQUIRE(options);
  MLC_TRY(mlcCheckThreadCount(threads));
  options->threads = threads;
  return MLC_OK;
}

MlcStatus mlcOptionsSetCache(MlcOptions *options, bool enabled) {
  MLC_REQUIRE(options);
  options->cache = enabled;
  return MLC_OK;
}

MlcStatus mlcOptionsSetProgress(MlcOptions *options, void (*report)(void *user, const char *stage),
                                void *user) {
  MLC_REQUIRE(options);
  options->report = report;
  options->reportUser = user;
  return MLC_OK;
}

MlcStatus mlcOptionsSetOptimize(MlcOptions *options, bool enabled) {
  MLC_REQUIRE(options);
  options->optimize = enabled;
  return MLC_OK;
}

MlcStatus mlcOptionsSetSeparateTemporaries(MlcOptions *options, bool enabled) {
  MLC_REQUIRE(options);
  options->separateTemporaries = enabled;
  return MLC_OK;
}

MlcStatus mlcOptionsSetTargetCpu(MlcOptions *options, const char *cpu) {
  MLC_REQUIRE(options);
  MLC_REQUIRE(cpu);
  char *copy = strdup(cpu);
  if (!copy)
    return mlcFailOnMemory();
  free(options->targetCpu);
  options->targetCpu = copy;
  return MLC_OK;
}

MlcStatus mlcOptionsSetTargetCores(MlcOptions *options, int32_t cores) {
  MLC_REQUIRE(options);
  MLC_TRY(mlcCheckThreadCount(cores));
  options->targetCores = cores;
  return MLC_OK;
}

MlcStatus mlcOptionsSetPrecision(MlcOptions *options, MlcPrecision precision) {
  MLC_REQUIRE(options);
  if (precision > MLC_PRECISION_INT4)
    return mlcFail(MLC_INVALID_ARGUMENT, "there is no precision number %d", precision);
  options->precision = precision;
  return MLC_OK;
}

MlcStatus mlcOptionsSetStrictMath(MlcOptions *options, bool enabled) {
  MLC_REQUIRE(options);
  options->strictMath = enabled;
  return MLC_OK;
}

// Takes over what `setting` points to.
static MlcStatus append(MlcOptions *options, const char *name, MlcSetting *setting) {
  setting->name = strdup(name);
  MlcSetting **last = &options->settings;
  while (*last)
    last = &(*last)->next;
  if (!setting->name || !(*last = malloc(sizeof **last))) {
    freeSetting(setting);
    return mlcFailOnMemory();
  }
  **last = *setting;
  return MLC_OK;
}

static MlcStatus appendCopy(MlcOptions *options, const MlcSetting *original) {
  MlcSetting setting = *original;
  setting.next = NULL;
  setting.name = NULL;
  setting.stateInput = original->stateInput ? strdup(original->stateInput) : NULL;
  setting.value.data = original->value.data ? malloc(original->valueBytes + 1) : NULL;
  if (!setting.stateInput != !original->stateInput ||
      !setting.value.data != !original->value.data) {
    freeSetting(&setting);
    return mlcFailOnMemory();
  }
  if (setting.value.data)
    memcpy(setting.value.data, original->value.data, original->valueBytes);
  return append(options, original->name, &setting);
}

MlcStatus mlcOptionsClone(const MlcOptions *options, MlcOptions **clone) {
  MLC_REQUIRE(clone);
  *clone = NULL;
  MLC_REQUIRE(options);
  MlcOptions *copy = NULL;
  MLC_TRY(mlcOptionsCreate(&copy));
  *copy = *options;
  copy->targetCpu = NULL;
  copy->settings = NULL;
  MlcStatus status = options->targetCpu ? mlcOptionsSetTargetCpu(copy, options->targetCpu) : MLC_OK;
  for (const MlcSetting *setting = options->settings; setting && status == MLC_OK;
       setting = setting->next)
    status = appendCopy(copy, setting);
  if (status == MLC_OK)
    *clone = copy;
  else
    mlcOptionsFree(copy);
  return status;
}

bool mlcOptionsUsesCache(const MlcOptions *options) { return mlcOrDefaults(options)->cache; }

int32_t mlcOptionsStateCount(const MlcOptions *options) {
  int32_t count = 0;
  for (const MlcSetting *setting = mlcOrDefaults(options)->settings; setting;
       setting = setting->next)
    count += setting->kind == MLC_ADD_STATE;
  return count;
}

MlcStatus mlcOptionsPinShape(MlcOptions *options, const char *input, int32_t rank,
                             const int64_t *shape) {
  MLC_REQUIRE(options);
  MLC_REQUIRE(input);
  if (rank < 0 || rank > MLC_MAX_RANK)
    return mlcFail(MLC_INVALID_ARGUMENT, "the shape of input '%s' has rank %d, expected 0 to %d",
                   input, rank, MLC_MAX_RANK);
  if (rank > 0)
    MLC_REQUIRE(shape);
  MlcSetting setting = {.kind = MLC_PIN_SHAPE, .value.rank = rank};
  int64_t least[MLC_MAX_RANK];
  for (int32_t i = 0; i < rank; ++i) {
    setting.value.shape[i] = shape[i];
    least[i] = shape[i] == MLC_DYNAMIC ? 1 : shape[i];
  }
  if (mlcByteSize((DLDataType){kDLInt, 8, 1}, rank, least) < 0)
    return mlcFail(MLC_INVALID_ARGUMENT,
                   "the shape of input '%s' has a negative or impossibly large size", input);
  return append(options, input, &setting);
}

MlcStatus mlcOptionsAddState(MlcOptions *options, const char *result, const char *input) {
  MLC_REQUIRE(options);
  MLC_REQUIRE(result);
  MLC_REQUIRE(input);
  MlcSetting setting = {.kind = MLC_ADD_STATE, .stateInput = strdup(input)};
  return setting.stateInput ? append(options, result, &setting) : mlcFailOnMemory();
}

MlcStatus mlcOptionsSliceResult(MlcOptions *options, const char *result, int32_t axis,
                                int64_t start, int64_t size) {
  MLC_REQUIRE(options);
  MLC_REQUIRE(result);
  return append(options, result,
                &(MlcSetting){.kind = MLC_SLICE_RESULT, .slice = {axis, start, size}});
}

MlcStatus mlcOptionsBindInput(MlcOptions *options, const char *input, const DLTensor *value) {
  MLC_REQUIRE(options);
  MLC_REQUIRE(input);
  MLC_REQUIRE(value);
  MlcTensorInfo anything = {.name = input, .dtype = value->dtype, .rank = MLC_DYNAMIC};
  MLC_TRY(mlcCheckTensor(value, &anything, "input"));
  MlcSetting setting = {.kind = MLC_BIND_INPUT, .dtype = value->dtype, .value.rank = value->ndim};
  for (int32_t i = 0; i < value->ndim; ++i)
    setting.value.shape[i] = value->shape[i];
  setting.valueBytes = mlcByteSize(value->dtype, value->ndim, value->shape);
  setting.value.data = malloc(setting.valueBytes + 1);
  if (!setting.value.data)
    return mlcFailOnMemory();
  DLTensor copy = mlcContiguousLike(value, setting.value.data);
  mlcCopyTensor(&copy, value);
  return append(options, input, &setting);
}
