// Reading a file by offset, and replacing one atomically.
#ifndef MLC_RUNTIME_FILE_H
#define MLC_RUNTIME_FILE_H

#include "runtime/mlc.h"

#include <limits.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-*, performance-enum-size): this is C.

typedef struct {
  const char *path;
  int descriptor;
  int64_t size;
} MlcInputFile;

// The caller closes the descriptor. Only a regular file opens.
MlcStatus mlcOpenInput(const char *path, MlcInputFile *file);
// Reads exactly `bytes`, from any number of threads.
MlcStatus mlcReadAt(const MlcInputFile *file, int64_t offset, void *data, int64_t bytes);

// A temporary's name starts and ends with these.
#define MLC_TEMPORARY_PREFIX ".mlc-"
#define MLC_TEMPORARY_SUFFIX ".tmp"

typedef enum {
  MLC_OUTPUT_UNNAMED, // A temporary that gets its name when it is whole.
  MLC_OUTPUT_NAMED,   // A temporary that has had its name from the start.
  MLC_OUTPUT_STREAM,  // The destination itself.
} MlcOutputKind;

// A file is written beside its destination, which is where any links lead, and takes its place, its
// owner and its mode only when it is whole. A pipe, a device and an open file such as /dev/stdout
// are streams: they are written where they stand.
typedef struct {
  const char *path;
  int descriptor;
  int error; // The errno of the first write that failed.
  int64_t size;
  MlcOutputKind kind;
  char destination[PATH_MAX];
  char temporary[PATH_MAX + 40];
} MlcOutputFile;

// Unless this fails, mlcCommitOutput or mlcDiscardOutput must follow.
MlcStatus mlcOpenOutput(const char *path, MlcOutputFile *file);
// The same even if the destination is write-protected, which `mlc --output` allows.
MlcStatus mlcOpenReplacement(const char *path, MlcOutputFile *file);
// These fail as the two above would, but leave no trace, so that a name is refused before any work.
MlcStatus mlcCheckOutput(const char *path);
MlcStatus mlcCheckReplacement(const char *path);

// Failures wait for mlcCommitOutput, and raise no signal.
void mlcAppend(MlcOutputFile *file, const void *data, int64_t bytes);
// A `durable` file and its name are on the disk, so that it also survives a power cut.
MlcStatus mlcCommitOutput(MlcOutputFile *file, bool durable);
void mlcDiscardOutput(MlcOutputFile *file);

// NOLINTEND(modernize-*, performance-enum-size)

#ifdef __cplusplus
}
#endif

#endif // MLC_RUNTIME_FILE_H
