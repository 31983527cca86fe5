// A state file is little-endian:
//   a Header;
//   for each global, its sizes as int64 and then its elements in row-major order, in the type
//   that it is declared with, whatever it is stored in;
//   a uint64 checksum, chained over the header and each global's sizes and elements.
#include "runtime/checksum.h"
#include "runtime/error.h"
#include "runtime/file.h"
#include "runtime/state.h"
#include "runtime/tensor.h"

#include <string.h>
#include <unistd.h>

#define MAGIC "MLCSTATE"
enum { VERSION = 1 };

typedef struct {
  char magic[8];
  uint32_t version;
  int32_t globalCount;
  uint64_t identity;
} Header;

// One model can be compiled with different inputs as its state, so their names and types count too.
static uint64_t identityOf(const MlcModule *module) {
  uint64_t identity = module->identity;
  for (int32_t i = 0; i < module->globalCount; ++i) {
    const MlcValueInfo *value = &module->globals[i].value;
    identity = mlcChecksum(value->name, (int64_t)strlen(value->name), identity);
    identity = mlcChecksum(&value->element, sizeof value->element, identity);
  }
  return identity;
}

static void appendPart(MlcOutputFile *file, uint64_t *checksum, const void *data, int64_t bytes) {
  mlcAppend(file, data, bytes);
  *checksum = mlcChecksum(data, bytes, *checksum);
}

// Whether a global's storage has the bytes that a file has.
static bool liesAsInFile(const DLTensor *stored, const MlcTensorInfo *info) {
  return mlcIsContiguous(stored) && mlcIsSameType(stored->dtype, info->dtype);
}

// `staging` has room for any global that does not lie as in the file.
static void appendState(const MlcSession *session, MlcOutputFile *file, char *staging) {
  const MlcModule *module = session->model->parts.module;
  Header header = {
      .version = VERSION, .globalCount = module->globalCount, .identity = identityOf(module)};
  memcpy(header.magic, MAGIC, sizeof header.magic);
  uint64_t checksum = 0;
  appendPart(file, &checksum, &header, sizeof header);
  for (int32_t i = 0; i < module->globalCount; ++i) {
    const MlcTensorInfo *info = mlcModelState(session->model, i);
    DLTensor value = mlcViewState(session, i);
    if (!liesAsInFile(&value, info)) {
      DLTensor copy = mlcContiguousLike(&value, staging);
      copy.dtype = info->dtype;
      mlcCopyTensor(&copy, &value);
      value = copy;
    }
    appendPart(file, &checksum, value.shape, value.ndim * (int64_t)sizeof *value.shape);
    appendPart(file, &checksum, value.data, mlcByteSize(value.dtype, value.ndim, value.shape));
  }
  mlcAppend(file, &checksum, sizeof checksum);
}

MlcStatus mlcSessionSaveState(const MlcSession *session, const char *path) {
  MLC_REQUIRE(session);
  MLC_REQUIRE(path);
  MLC_TRY(mlcCheckStateIsWhole(session));
  int64_t largest = 0;
  for (int32_t i = 0; i < mlcModelStateCount(session->model); ++i) {
    const MlcTensorInfo *info = mlcModelState(session->model, i);
    DLTensor value = mlcViewState(session, i);
    int64_t bytes = mlcByteSize(info->dtype, value.ndim, value.shape);
    if (bytes > largest && !liesAsInFile(&value, info))
      largest = bytes;
  }
  MlcHeap heap = {0};
  MlcBlock staging;
  if (!mlcAllocate(&heap, largest, &staging))
    return mlcFailOnMemory();
  MlcOutputFile file;
  MlcStatus status = mlcOpenOutput(path, &file);
  if (status == MLC_OK) {
    appendState(session, &file, staging.data);
    status = mlcCommitOutput(&file, true);
  }
  mlcRelease(&heap, &staging);
  return status;
}

typedef struct {
  MlcInputFile file;
  int64_t offset;
  uint64_t checksum;
} Reader;

static MlcStatus refuse(const Reader *reader, const char *reason) {
  return mlcFail(MLC_INVALID_STATE, "state file '%s' %s", reader->file.path, reason);
}

static MlcStatus checkRemaining(const Reader *reader, int64_t bytes) {
  return bytes <= reader->file.size - reader->offset ? MLC_OK : refuse(reader, "is truncated");
}

static MlcStatus readPart(Reader *reader, void *data, int64_t bytes) {
  MLC_TRY(checkRemaining(reader, bytes));
  MLC_TRY(mlcReadAt(&reader->file, reader->offset, data, bytes));
  reader->offset += bytes;
  reader->checksum = mlcChecksum(data, bytes, reader->checksum);
  return MLC_OK;
}

static MlcStatus readHeader(Reader *reader, const MlcModule *module) {
  Header header;
  int64_t start = reader->file.size < 8 ? reader->file.size : 8;
  MLC_TRY(mlcReadAt(&reader->file, 0, header.magic, start));
  if (memcmp(header.magic, MAGIC, start) != 0)
    return mlcFail(MLC_INVALID_STATE, "'%s' is not an mlc state file", reader->file.path);
  MLC_TRY(readPart(reader, &header, sizeof header));
  if (header.version != VERSION)
    return mlcFail(MLC_INVALID_STATE, "state file '%s' has version %u, and this mlc reads up to %d",
                   reader->file.path, header.version, VERSION);
  if (header.identity != identityOf(module) || header.globalCount != module->globalCount)
    return refuse(reader, "belongs to another model");
  return MLC_OK;
}

static MlcStatus readElements(Reader *reader, MlcHeap *heap, const MlcTensorInfo *info,
                              const DLTensor *stored) {
  int64_t bytes = mlcByteSize(info->dtype, stored->ndim, stored->shape);
  if (liesAsInFile(stored, info))
    return readPart(reader, stored->data, bytes);
  MlcBlock staging;
  if (!mlcAllocate(heap, bytes, &staging))
    return mlcFailOnMemory();
  MlcStatus status = readPart(reader, staging.data, bytes);
  DLTensor declared = mlcContiguousLike(stored, staging.data);
  declared.dtype = info->dtype;
  if (status == MLC_OK && !mlcCopyTensor(stored, &declared))
    status = mlcFailOnOverflow(MLC_INVALID_STATE, info);
  mlcRelease(heap, &staging);
  return status;
}

static MlcStatus readState(MlcSession *session, MlcStateSlot *slots, void *argument) {
  Reader *reader = argument;
  MLC_TRY(readHeader(reader, session->model->parts.module));
  for (int32_t i = 0; i < mlcModelStateCount(session->model); ++i) {
    const MlcTensorInfo *info = mlcModelState(session->model, i);
    int64_t shape[MLC_MAX_RANK];
    MLC_TRY(readPart(reader, shape, info->rank * (int64_t)sizeof *shape));
    int64_t bytes = mlcByteSize(info->dtype, info->rank, shape);
    if (bytes < 0)
      return refuse(reader, "is damaged: it holds an impossible size");
    for (int32_t d = 0; d < info->rank; ++d)
      if (info->shape[d] != MLC_DYNAMIC && info->shape[d] != shape[d])
        return mlcFail(MLC_INVALID_STATE, "state file '%s' holds '%s' as %s, expected %s",
                       reader->file.path, info->name,
                       mlcDescribe(info->dtype, info->rank, shape).text,
                       mlcDescribe(info->dtype, info->rank, info->shape).text);
    MLC_TRY(checkRemaining(reader, bytes));
    if (!mlcCreateStateSlot(session, i, shape, &slots[i]))
      return mlcFailOnMemory();
    DLTensor stored = mlcViewStateSlot(session, i, &slots[i]);
    MLC_TRY(readElements(reader, &session->heap, info, &stored));
  }
  uint64_t computed = reader->checksum, stored = 0;
  MLC_TRY(readPart(reader, &stored, sizeof stored));
  if (stored != computed)
    return refuse(reader, "is damaged: its checksum does not match");
  if (reader->offset != reader->file.size)
    return refuse(reader, "is damaged: it has bytes after its end");
  return MLC_OK;
}

MlcStatus mlcSessionLoadState(MlcSession *session, const char *path) {
  MLC_REQUIRE(session);
  MLC_REQUIRE(path);
  Reader reader = {0};
  MLC_TRY(mlcOpenInput(path, &reader.file));
  MlcStatus status = mlcReplaceState(session, readState, &reader);
  close(reader.file.descriptor);
  return status;
}
