// Where the files lie that the frontend has mapped for reading, so that the compiler can tell which
// constants' pages may be dropped and read again. Any thread may call these.
#ifndef MLC_RUNTIME_MAPPED_FILES_H
#define MLC_RUNTIME_MAPPED_FILES_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-*): this is C.

// Its owner keeps it in place from listing to unlisting.
typedef struct MlcMappedFile {
  const char *begin, *end;
  struct MlcMappedFile *next;
} MlcMappedFile;

void mlcListMappedFile(MlcMappedFile *file);
void mlcUnlistMappedFile(MlcMappedFile *file);
bool mlcIsInMappedFile(const char *begin, const char *end);

// NOLINTEND(modernize-*)

#ifdef __cplusplus
}
#endif

#endif // MLC_RUNTIME_MAPPED_FILES_H
