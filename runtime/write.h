#ifndef MLC_RUNTIME_WRITE_H
#define MLC_RUNTIME_WRITE_H

#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

// write(2), except that the limit on a file's size only fails it with EFBIG. The signal that comes
// with that would by default kill the host.
ssize_t mlcWrite(int descriptor, const void *data, size_t bytes);

#ifdef __cplusplus
}
#endif

#endif // MLC_RUNTIME_WRITE_H
