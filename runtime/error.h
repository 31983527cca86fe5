// The message behind mlcLastError.
#ifndef MLC_RUNTIME_ERROR_H
#define MLC_RUNTIME_ERROR_H

#include "runtime/mlc.h"

#ifdef __cplusplus
extern "C" {
#endif

// Records the calling thread's message, and returns `status`.
__attribute__((format(printf, 2, 3))) MlcStatus mlcFail(MlcStatus status, const char *format, ...);

// Reports errno, as in "cannot write 'x': No space left on device".
MlcStatus mlcFailOnFile(const char *verb, const char *path);

MlcStatus mlcFailOnMemory(void);

#ifdef __cplusplus
}
#endif

#define MLC_TRY(call)                                                                              \
  do {                                                                                             \
    MlcStatus tried = (call);                                                                      \
    if (tried != MLC_OK)                                                                           \
      return tried;                                                                                \
  } while (0)

#define MLC_REQUIRE(pointer)                                                                       \
  do {                                                                                             \
    if (!(pointer))                                                                                \
      return mlcFail(MLC_INVALID_ARGUMENT, "%s: '%s' is null", __func__, #pointer);                \
  } while (0)

#endif // MLC_RUNTIME_ERROR_H
