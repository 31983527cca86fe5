// The layout that the reader and the writer of compiled models share.
#ifndef MLC_RUNTIME_COMPILED_FORMAT_H
#define MLC_RUNTIME_COMPILED_FORMAT_H

#include <stdint.h>

#define MLC_COMPILED_MAGIC "MLCMODEL"

enum {
  MLC_COMPILED_VERSION = 1,
  // Kernels may read this far past the end of a weight.
  MLC_WEIGHT_SLACK = 4096,
};

// The file's last bytes. Every version ends in `version` and `magic`.
typedef struct {
  int64_t weightBytes;
  int64_t weightCount;
  int64_t tableOffset;
  int64_t notesBytes;
  // The mlcChecksumBlocks of all that precedes this field.
  uint64_t checksum;
  int64_t version;
  char magic[8];
} MlcTrailer;

#endif // MLC_RUNTIME_COMPILED_FORMAT_H
