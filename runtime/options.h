// The inside of MlcOptions, for the loaders.
#ifndef MLC_RUNTIME_OPTIONS_H
#define MLC_RUNTIME_OPTIONS_H

#include "runtime/abi.h"
#include "runtime/mlc.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-*, performance-enum-size): this is C.

typedef enum { MLC_PIN_SHAPE, MLC_ADD_STATE, MLC_SLICE_RESULT, MLC_BIND_INPUT } MlcSettingKind;

// An option that is about one input or result, and can be given for many.
typedef struct MlcSetting {
  struct MlcSetting *next;
  MlcSettingKind kind;
  char *name;
  char *stateInput;
  struct {
    int64_t axis, start, size;
  } slice;
  DLDataType dtype;
  MlcBuffer value; // A pinned shape has no data.
  int64_t valueBytes;
} MlcSetting;

struct MlcOptions {
  int32_t threads;
  bool cache;
  void (*report)(void *user, const char *stage);
  void *reportUser;
  bool optimize;
  bool separateTemporaries;
  MlcPrecision precision;
  bool strictMath;
  int32_t targetCores;
  char *targetCpu;      // Null for the host.
  MlcSetting *settings; // In the order they were given.
};

// `options`, or the defaults if it is null.
const MlcOptions *mlcOrDefaults(const MlcOptions *options);

// Whether any option would change a compilation.
bool mlcSteersCompilation(const MlcOptions *options);

MlcStatus mlcCheckThreadCount(int32_t threads);

// NOLINTEND(modernize-*, performance-enum-size)

#ifdef __cplusplus
}
#endif

#endif // MLC_RUNTIME_OPTIONS_H
