#include "runtime/file.h"

#include "runtime/clock.h"
#include "runtime/error.h"
#include "runtime/write.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <linux/xattr.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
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

// Where the last part of a path starts.
static int folderLength(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (int)(slash + 1 - path) : 0;
}

typedef struct {
  char text[PATH_MAX + 1];
} Folder;

static Folder folderOf(const char *path) {
  Folder folder;
  snprintf(folder.text, sizeof folder.text, "%.*s.", folderLength(path), path);
  return folder;
}

static bool liesInProc(const char *path) {
  struct statfs system;
  return statfs(folderOf(path).text, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

// What a name leads to.
typedef struct {
  bool exists;
  struct stat status;
  // Through a link such as /proc/self/fd/1, which stands for an open file and not for a name.
  bool isOpenFile;
  int ownDescriptor; // That file's number in this process, or -1.
} Target;

static bool isStream(const Target *target) {
  return target->exists && (target->isOpenFile || !S_ISREG(target->status.st_mode));
}

// Unlike realpath, this also arrives at a file that does not exist yet. Sets errno if it fails.
static bool followLinks(char name[PATH_MAX], bool *isOpenFile) {
  enum { MOST_LINKS = 40 }; // As in Linux.
  for (int count = 0; count <= MOST_LINKS; ++count) {
    char next[PATH_MAX];
    ssize_t length = readlink(name, next, sizeof next);
    if (length < 0)
      return errno == EINVAL || errno == ENOENT;
    *isOpenFile = liesInProc(name);
    if (*isOpenFile)
      return true;
    int kept = next[0] == '/' ? 0 : folderLength(name);
    if (kept + length >= PATH_MAX) {
      errno = ENAMETOOLONG;
      return false;
    }
    memcpy(name + kept, next, length);
    name[kept + length] = '\0';
  }
  errno = ELOOP;
  return false;
}

static int findOwnDescriptor(const char *link, const struct stat *wanted) {
  char *end;
  long number = strtol(link + folderLength(link), &end, 10);
  struct stat own;
  bool same = !*end && fstat((int)number, &own) == 0 && own.st_dev == wanted->st_dev &&
              own.st_ino == wanted->st_ino;
  return same ? (int)number : -1;
}

// Fills in the file's destination, and refuses a target that can be seen to take no writing.
static MlcStatus findTarget(const char *path, bool evenIfProtected, MlcOutputFile *file,
                            Target *target) {
  *file = (MlcOutputFile){.path = path};
  *target = (Target){.ownDescriptor = -1};
  // The kernel goes first, because it may forbid following a stranger's link.
  target->exists = stat(path, &target->status) == 0;
  if (!target->exists && (errno != ENOENT || !*path))
    return mlcFailOnFile("write", path);
  if (S_ISDIR(target->status.st_mode))
    return failOnKind("write", path, &target->status);
  snprintf(file->destination, sizeof file->destination, "%s", path);
  if (!followLinks(file->destination, &target->isOpenFile))
    return mlcFailOnFile("write", path);

  if (target->isOpenFile)
    target->ownDescriptor = findOwnDescriptor(file->destination, &target->status);
  if (target->ownDescriptor >= 0) {
    if ((fcntl(target->ownDescriptor, F_GETFL) & O_ACCMODE) == O_RDONLY)
      return mlcFail(MLC_FILE_ERROR, "cannot write '%s': it is open only for reading", path);
    return MLC_OK;
  }
  if (S_ISSOCK(target->status.st_mode))
    return failOnKind("write", path, &target->status);
  if (target->exists && (isStream(target) || !evenIfProtected) && access(path, W_OK))
    return mlcFailOnFile("write", path);
  return MLC_OK;
}

static MlcStatus openStream(MlcOutputFile *file, const Target *target) {
  file->kind = MLC_OUTPUT_STREAM;
  // A duplicate shares the position, so what the process writes there next comes after this.
  if (target->ownDescriptor >= 0)
    file->descriptor = fcntl(target->ownDescriptor, F_DUPFD_CLOEXEC, 0);
  else
    file->descriptor = open(file->path, O_WRONLY | O_NOCTTY | O_CLOEXEC |
                                            (S_ISREG(target->status.st_mode) ? O_APPEND : 0));
  return file->descriptor < 0 ? mlcFailOnFile("write", file->path) : MLC_OK;
}

static void copyAccessList(const MlcOutputFile *file) {
  const char *name = XATTR_NAME_POSIX_ACL_ACCESS;
  char list[4096];
  ssize_t bytes = getxattr(file->destination, name, list, sizeof list);
  if (bytes > 0)
    fsetxattr(file->descriptor, name, list, bytes, 0);
  else
    fremovexattr(file->descriptor, name); // The folder may have handed one down.
}

// As far as the user's rights go: only root can give a file away.
static void copyOwnerAndMode(const MlcOutputFile *file, const struct stat *old) {
  mode_t mode = old->st_mode & ACCESSPERMS;
  // Another group gets no more than everyone had.
  if (fchown(file->descriptor, (uid_t)-1, old->st_gid))
    mode &= ~S_IRWXG | (mode & S_IRWXO) << 3;
  copyAccessList(file);
  fchmod(file->descriptor, mode);
  (void)fchown(file->descriptor, old->st_uid, (gid_t)-1);
}

static MlcStatus openTemporary(MlcOutputFile *file, const Target *target) {
  snprintf(file->temporary, sizeof file->temporary,
           "%.*s" MLC_TEMPORARY_PREFIX "%x-%" PRIx64 MLC_TEMPORARY_SUFFIX,
           folderLength(file->destination), file->destination, (unsigned)gettid(),
           (uint64_t)mlcNanoseconds());
  mode_t mode = target->exists ? 0600 : 0666;
  // A file with no name leaves nothing behind if the process dies. Not every file system has them.
  file->descriptor = open(folderOf(file->destination).text, O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
  file->kind = file->descriptor < 0 ? MLC_OUTPUT_NAMED : MLC_OUTPUT_UNNAMED;
  if (file->kind == MLC_OUTPUT_NAMED)
    file->descriptor = open(file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (file->descriptor < 0)
    return mlcFailOnFile("write", file->path);
  if (target->exists)
    copyOwnerAndMode(file, &target->status);
  return MLC_OK;
}

static MlcStatus openOutput(const char *path, bool evenIfProtected, MlcOutputFile *file) {
  Target target;
  MLC_TRY(findTarget(path, evenIfProtected, file, &target));
  return isStream(&target) ? openStream(file, &target) : openTemporary(file, &target);
}

static MlcStatus checkOutput(const char *path, bool evenIfProtected) {
  MlcOutputFile file;
  Target target;
  MLC_TRY(findTarget(path, evenIfProtected, &file, &target));
  // Opening a pipe would wait for its reader, and closing it would send the reader away.
  if (isStream(&target))
    return MLC_OK;
  MLC_TRY(openTemporary(&file, &target));
  mlcDiscardOutput(&file);
  return MLC_OK;
}

MlcStatus mlcOpenOutput(const char *path, MlcOutputFile *file) {
  return openOutput(path, /*evenIfProtected=*/false, file);
}

MlcStatus mlcOpenReplacement(const char *path, MlcOutputFile *file) {
  return openOutput(path, /*evenIfProtected=*/true, file);
}

MlcStatus mlcCheckOutput(const char *path) { return checkOutput(path, /*evenIfProtected=*/false); }

MlcStatus mlcCheckReplacement(const char *path) {
  return checkOutput(path, /*evenIfProtected=*/true);
}

void mlcAppend(MlcOutputFile *file, const void *data, int64_t bytes) {
  if (!file->error)
    file->error = mlcWriteAll(file->descriptor, data, bytes);
  file->size += bytes;
}

// Keeps errno, if a system call that returned `result` is the first to fail.
static void note(MlcOutputFile *file, int result) {
  if (result < 0 && !file->error)
    file->error = errno;
}

// Pipes, most devices and some file systems' folders have nothing to synchronise.
static int synchronize(int descriptor) { return fsync(descriptor) && errno != EINVAL ? -1 : 0; }

// A new name is on the disk only once its folder is.
static void synchronizeFolder(MlcOutputFile *file) {
  int folder = open(folderOf(file->destination).text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  // A folder may let a user write and not read.
  if (folder < 0)
    return;
  note(file, synchronize(folder));
  close(folder);
}

static void takeDestination(MlcOutputFile *file, bool durable) {
  if (!file->error)
    note(file, rename(file->temporary, file->destination));
  if (file->error)
    unlink(file->temporary);
  else if (durable)
    synchronizeFolder(file);
}

MlcStatus mlcCommitOutput(MlcOutputFile *file, bool durable) {
  if (!file->error && durable)
    note(file, synchronize(file->descriptor));
  if (!file->error && file->kind == MLC_OUTPUT_UNNAMED) {
    char handle[32];
    snprintf(handle, sizeof handle, "/proc/self/fd/%d", file->descriptor);
    note(file, linkat(AT_FDCWD, handle, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW));
  }
  note(file, close(file->descriptor));
  if (file->kind != MLC_OUTPUT_STREAM)
    takeDestination(file, durable);
  if (!file->error)
    return MLC_OK;
  errno = file->error;
  return mlcFailOnFile("write", file->path);
}

void mlcDiscardOutput(MlcOutputFile *file) {
  close(file->descriptor);
  if (file->kind == MLC_OUTPUT_NAMED)
    unlink(file->temporary);
}
