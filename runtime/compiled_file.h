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
bool mlcBytesLookCompiled(MlcBytes bytes);

// A file's checksum is the mlcChecksumBlocks of all but this many bytes at its end.
enum { MLC_UNCHECKED_TAIL = 24 }; // NOLINT(performance-enum-size): this is C.

// How the cache decides whether a file may be loaded.
typedef struct {
  // Whether the file is wanted. Its notes have not been checksummed yet.
  bool (*accepts)(void *user, MlcBytes notes);
  // Whether the mlcChecksumBlocks of `bytes`, which are mapped from `descriptor`, is `expected`.
  bool (*hasChecksum)(void *user, int descriptor, MlcBytes bytes, uint64_t expected);
  void *user;
} MlcLoadChecks;

// No code of a file runs, or is even linked, unless its checksum holds. `checks` may be null.
MlcStatus mlcLoadCompiled(const char *path, const MlcOptions *options, const MlcLoadChecks *checks,
                          MlcModel **model);
MlcStatus mlcLoadCompiledBytes(MlcBytes bytes, const char *name, const MlcOptions *options,
                               MlcModel **model);

// NOLINTEND(modernize-*)

#ifdef __cplusplus
}
#endif

#endif // MLC_RUNTIME_COMPILED_FILE_H
