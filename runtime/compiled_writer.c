#include "runtime/abi.h"
#include "runtime/checksum.h"
#include "runtime/compiled_file.h"
#include "runtime/compiled_format.h"
#include "runtime/error.h"
#include "runtime/file.h"
#include "runtime/memory.h"

#include <stdlib.h>
#include <string.h>

// Writes whole checksum blocks, which also lets the page cache hold the file in huge pages.
typedef struct {
  MlcOutputFile file;
  uint64_t checksum;
  int64_t used;
  char block[MLC_CHECKSUM_BLOCK];
} Writer;

static int64_t position(const Writer *writer) { return writer->file.size + writer->used; }

static void writeBlock(Writer *writer, const char *block, int64_t bytes) {
  writer->checksum += mlcChecksum(block, bytes, writer->file.size);
  mlcAppend(&writer->file, block, bytes);
}

static void flush(Writer *writer) {
  if (writer->used > 0)
    writeBlock(writer, writer->block, writer->used);
  writer->used = 0;
}

// Null `data` stands for zeros.
static void put(Writer *writer, const void *data, int64_t bytes) {
  for (int64_t done = 0; done < bytes && !writer->file.error;) {
    int64_t room = MLC_CHECKSUM_BLOCK - writer->used;
    int64_t count = bytes - done < room ? bytes - done : room;
    if (data && count == MLC_CHECKSUM_BLOCK) {
      writeBlock(writer, (const char *)data + done, count);
      done += count;
      continue;
    }
    if (data)
      memcpy(writer->block + writer->used, (const char *)data + done, count);
    else
      memset(writer->block + writer->used, 0, count);
    done += count;
    writer->used += count;
    if (count == room)
      flush(writer);
  }
}

static void align(Writer *writer) {
  put(writer, NULL, mlcRoundUp(position(writer), MLC_ALIGNMENT) - position(writer));
}

static void putParts(Writer *writer, const MlcCompiledParts *parts, int64_t *offsets) {
  MlcTrailer trailer = {.weightCount = parts->weightCount,
                        .notesBytes = parts->notes.size,
                        .version = MLC_COMPILED_VERSION};
  memcpy(trailer.magic, MLC_COMPILED_MAGIC, sizeof trailer.magic);
  put(writer, parts->sharedObject.data, parts->sharedObject.size);
  align(writer);
  for (int64_t i = 0; i < parts->weightCount; ++i) {
    offsets[i] = position(writer);
    put(writer, parts->weights[i].data, parts->weights[i].size);
    align(writer);
    trailer.weightBytes += parts->weights[i].size;
  }
  put(writer, NULL, MLC_WEIGHT_SLACK);
  trailer.tableOffset = position(writer);
  put(writer, offsets, parts->weightCount * (int64_t)sizeof *offsets);
  put(writer, parts->notes.data, parts->notes.size);

  put(writer, &trailer, offsetof(MlcTrailer, checksum));
  flush(writer);
  trailer.checksum = writer->checksum;
  mlcAppend(&writer->file, (const char *)&trailer + offsetof(MlcTrailer, checksum),
            sizeof trailer - offsetof(MlcTrailer, checksum));
}

MlcStatus mlcWriteCompiled(const char *path, const MlcCompiledParts *parts, bool durable) {
  Writer *writer = calloc(1, sizeof *writer);
  int64_t *offsets = calloc(parts->weightCount + 1, sizeof *offsets);
  if (!writer || !offsets) {
    free(writer);
    free(offsets);
    return mlcFailOnMemory();
  }
  MlcStatus status = mlcOpenOutput(path, &writer->file);
  if (status == MLC_OK) {
    putParts(writer, parts, offsets);
    status = mlcCommitOutput(&writer->file, durable);
  }
  free(writer);
  free(offsets);
  return status;
}
