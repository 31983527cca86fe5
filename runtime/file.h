// Reading a file by offset, and replacing one atomically.
#ifndef MLC_RUNTIME_FILE_H
#define MLC_RUNTIME_FILE_H

#include "runtime/mlc.h"

#include <limits.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-*): this is C.

typedef struct {
  const char *path;
  int descriptor;
  int64_t size;
} MlcInputFile;

// The caller closes the descriptor. Only a regular file opens.
MlcStatus mlcOpenInput(const char *path, MlcInputFile *file);
// Reads exactly `bytes`, from any number of threads.
MlcStatus mlcReadAt(const MlcInputFile *file, int64_t offset, void *data, int64_t bytes);

// Written beside its destination, whose place it takes only when it is whole.
typedef struct {
  const char *path;
  int descriptor;
  int error; // The errno of the first write that failed.
  int64_t size;
  bool named; // Whether `temporary` has been its name from the start.
  char destination[PATH_MAX];
  char temporary[PATH_MAX + 40];
} MlcOutputFile;

// Unless this fails, mlcCommitOutput or mlcDiscardOutput must follow.
MlcStatus mlcOpenOutput(const char *path, MlcOutputFile *file);
// The same even if the destination is write-protected, which `mlc --output` allows.
MlcStatus mlcOpenReplacement(const char *path, MlcOutputFile *file);
// Failures wait for mlcCommitOutput.
void mlcAppend(MlcOutputFile *file, const void *data, int64_t bytes);
// A `durable` file is on the disk before it is renamed, so that it also survives a power cut.
MlcStatus mlcCommitOutput(MlcOutputFile *file, bool durable);
void mlcDiscardOutput(MlcOutputFile *file);

// NOLINTEND(modernize-*)

#ifdef __cplusplus
}
#endif

#endif // MLC_RUNTIME_FILE_H
