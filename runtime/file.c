#include "runtime/file.h"

#include "runtime/clock.h"
#include "runtime/error.h"
#include "runtime/write.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static MlcStatus failOnKind(const char *verb, const char *path, const struct stat *status) {
  return mlcFail(MLC_FILE_ERROR, "cannot %s '%s': it is %s", verb, path,
                 S_ISDIR(status->st_mode) ? "a folder" : "not a regular file");
}

MlcStatus mlcOpenInput(const char *path, MlcInputFile *file) {
  // Opening a pipe would otherwise wait for its writer.
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0)
    return mlcFailOnFile("read", path);
  struct stat status = {0};
  if (fstat(descriptor, &status) || !S_ISREG(status.st_mode)) {
    close(descriptor);
    return failOnKind("read", path, &status);
  }
  *file = (MlcInputFile){path, descriptor, status.st_size};
  return MLC_OK;
}

MlcStatus mlcReadAt(const MlcInputFile *file, int64_t offset, void *data, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    ssize_t count = pread(file->descriptor, (char *)data + done, bytes - done, offset + done);
    if (count == 0)
      return mlcFail(MLC_FILE_ERROR, "'%s' shrank while it was read", file->path);
    if (count < 0 && errno != EINTR)
      return mlcFailOnFile("read", file->path);
    done += count > 0 ? count : 0;
  }
  return MLC_OK;
}

MlcStatus mlcOpenOutput(const char *path, MlcOutputFile *file) {
  if (access(path, W_OK) && errno != ENOENT)
    return mlcFailOnFile("write", path);
  return mlcOpenReplacement(path, file);
}

MlcStatus mlcOpenReplacement(const char *path, MlcOutputFile *file) {
  *file = (MlcOutputFile){.path = path};
  struct stat old;
  bool exists = stat(path, &old) == 0;
  if (exists && !S_ISREG(old.st_mode))
    return failOnKind("write", path, &old);
  if (!exists && errno != ENOENT)
    return mlcFailOnFile("write", path);
  // A link stays a link: what it names is replaced.
  if (!exists)
    snprintf(file->destination, sizeof file->destination, "%s", path);
  else if (!realpath(path, file->destination))
    return mlcFailOnFile("write", path);

  const char *slash = strrchr(file->destination, '/');
  int folderLength = slash ? (int)(slash + 1 - file->destination) : 0;
  // A file with no name leaves nothing behind if the process dies. Not every file system has them.
  snprintf(file->temporary, sizeof file->temporary, "%.*s.", folderLength, file->destination);
  file->descriptor = open(file->temporary, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
  file->named = file->descriptor < 0;
  snprintf(file->temporary, sizeof file->temporary, "%.*s.mlc-%x-%" PRIx64 ".tmp", folderLength,
           file->destination, (unsigned)gettid(), (uint64_t)mlcNanoseconds());
  if (file->named)
    file->descriptor = open(file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file->descriptor < 0)
    return mlcFailOnFile("write", path);
  if (exists)
    fchmod(file->descriptor, old.st_mode & ACCESSPERMS);
  return MLC_OK;
}

void mlcAppend(MlcOutputFile *file, const void *data, int64_t bytes) {
  for (int64_t done = 0; done < bytes && !file->error;) {
    ssize_t count = mlcWrite(file->descriptor, (const char *)data + done, bytes - done);
    if (count < 0 && errno != EINTR)
      file->error = errno;
    done += count > 0 ? count : 0;
  }
  file->size += bytes;
}

MlcStatus mlcCommitOutput(MlcOutputFile *file, bool durable) {
  if (!file->error && durable && fsync(file->descriptor))
    file->error = errno;
  char handle[32];
  snprintf(handle, sizeof handle, "/proc/self/fd/%d", file->descriptor);
  if (!file->error && !file->named &&
      linkat(AT_FDCWD, handle, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW))
    file->error = errno;
  if (close(file->descriptor) && !file->error)
    file->error = errno;
  if (!file->error && rename(file->temporary, file->destination))
    file->error = errno;
  if (!file->error)
    return MLC_OK;
  unlink(file->temporary);
  errno = file->error;
  return mlcFailOnFile("write", file->path);
}

void mlcDiscardOutput(MlcOutputFile *file) {
  close(file->descriptor);
  if (file->named)
    unlink(file->temporary);
}
