// A compiled model on disk: what `mlc compile` writes, and what the cache holds.
//
// It is an ELF shared object that defines `mlc_module` and `mlc_imports`, followed by the weights,
// an int64 file offset for each, notes, and a trailer. All is little-endian.
#ifndef MLC_RUNTIME_COMPILED_FILE_H
#define MLC_RUNTIME_COMPILED_FILE_H

#include "runtime/mlc.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-*): this is C.

typedef struct {
  const void *data;
  int64_t size;
} MlcBytes;

typedef struct {
  // Its `mlc_imports` is a list of MlcSymbol, whose addresses the loader fills in. Calling through
  // them lets it run in a program that does not export the runtime.
  MlcBytes sharedObject;
  const MlcBytes *weights;
  int64_t weightCount;
  MlcBytes notes; // They mean nothing to the runtime.
} MlcCompiledParts;

// Replaces `path` atomically. `durable` is as in mlcCommitOutput.
MlcStatus mlcWriteCompiled(const char *path, const MlcCompiledParts *parts, bool durable);

// Whether a file starts as a compiled model does.
bool mlcLooksCompiled(const char *path);

// Decides from a file's notes whether it is wanted. They have not been checksummed yet.
typedef struct {
  bool (*accepts)(void *user, MlcBytes notes);
  void *user;
} MlcNotesFilter;

// No code of a file runs, or is even linked, unless its checksum holds. `filter` may be null.
MlcStatus mlcLoadCompiled(const char *path, const MlcOptions *options, const MlcNotesFilter *filter,
                          MlcModel **model);

// NOLINTEND(modernize-*)

#ifdef __cplusplus
}
#endif

#endif // MLC_RUNTIME_COMPILED_FILE_H
