#ifndef MLC_RUNTIME_WRITE_H
#define MLC_RUNTIME_WRITE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Returns 0 or an errno. A closed pipe or the limit on a file's size only fails it: the signals
// that come with those would by default kill the host.
int mlcWriteAll(int descriptor, const void *data, int64_t bytes);

#ifdef __cplusplus
}
#endif

#endif // MLC_RUNTIME_WRITE_H
