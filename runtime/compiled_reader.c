#include "runtime/architecture.h"
#include "runtime/checksum.h"
#include "runtime/compiled_file.h"
#include "runtime/compiled_format.h"
#include "runtime/error.h"
#include "runtime/file.h"
#include "runtime/fork.h"
#include "runtime/host.h"
#include "runtime/memory.h"
#include "runtime/options.h"
#include "runtime/team.h"
#include "runtime/write.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <inttypes.h>
#include <linux/mman.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
  int descriptor;
  struct stat opened;
  char *bytes;
  int64_t size;
  void *code;
  void *libm;
  const void **weights;
} Loaded;

// A daemon closes every descriptor as it starts, and their numbers then come to mean other files.
static void closeIfStillOpen(const Loaded *loaded) {
  struct stat now;
  if (fstat(loaded->descriptor, &now) == 0 && now.st_dev == loaded->opened.st_dev &&
      now.st_ino == loaded->opened.st_ino)
    close(loaded->descriptor);
}

static void unload(void *owner) {
  Loaded *loaded = owner;
  mlcDelayForks();
  if (loaded->code)
    dlclose(loaded->code);
  if (loaded->libm)
    dlclose(loaded->libm);
  mlcAllowForks();
  if (loaded->bytes)
    munmap(loaded->bytes, loaded->size);
  closeIfStillOpen(loaded);
  free((void *)loaded->weights);
  free(loaded);
}

static bool startsAsElf(const MlcInputFile *file) {
  char start[SELFMAG];
  return file->size >= SELFMAG && mlcReadAt(file, 0, start, SELFMAG) == MLC_OK &&
         memcmp(start, ELFMAG, SELFMAG) == 0;
}

bool mlcLooksCompiled(const char *path) {
  // Opening a pipe would disturb its writer.
  struct stat status;
  MlcInputFile file;
  if (stat(path, &status) || !S_ISREG(status.st_mode) || mlcOpenInput(path, &file) != MLC_OK)
    return false;
  bool elf = startsAsElf(&file);
  close(file.descriptor);
  return elf;
}

static MlcStatus refuse(const MlcInputFile *file, const char *reason) {
  return mlcFail(MLC_INVALID_MODEL, "'%s' %s", file->path, reason);
}

static MlcStatus readTrailer(const MlcInputFile *file, MlcTrailer *trailer) {
  if (!startsAsElf(file))
    return refuse(file, "is not a compiled model; make one with `mlc compile`");
  int64_t end = file->size - (int64_t)sizeof *trailer;
  if (end >= 0)
    MLC_TRY(mlcReadAt(file, end, trailer, sizeof *trailer));
  if (end < 0 || memcmp(trailer->magic, MLC_COMPILED_MAGIC, sizeof trailer->magic) != 0)
    return refuse(file,
                  "was not written by `mlc compile`, or has been truncated or stripped since");
  if (trailer->version != MLC_COMPILED_VERSION)
    return mlcFail(MLC_INVALID_MODEL, "'%s' has version %" PRId64 ", and this mlc reads up to %d",
                   file->path, trailer->version, MLC_COMPILED_VERSION);
  if (trailer->tableOffset < 0 || trailer->tableOffset > end || trailer->weightCount < 0 ||
      trailer->weightCount > INT32_MAX || trailer->notesBytes < 0 ||
      trailer->notesBytes !=
          end - trailer->tableOffset - trailer->weightCount * (int64_t)sizeof(int64_t))
    return refuse(file, "is damaged: its parts do not add up to its size");
  return MLC_OK;
}

static MlcStatus checkArchitecture(const MlcInputFile *file, const Loaded *loaded) {
  Elf64_Half machine = ((const Elf64_Ehdr *)loaded->bytes)->e_machine;
  if (machine == MLC_ELF_MACHINE)
    return MLC_OK;
  return mlcFail(MLC_INVALID_MODEL, "'%s' was compiled for %s, and this CPU is " MLC_ARCHITECTURE,
                 file->path,
                 machine == EM_AARCH64  ? "AArch64"
                 : machine == EM_X86_64 ? "x86-64"
                                        : "another architecture");
}

static MlcStatus mapWeights(const MlcInputFile *file, const MlcTrailer *trailer, Loaded *loaded) {
  loaded->weights = (const void **)calloc(trailer->weightCount + 1, sizeof *loaded->weights);
  if (!loaded->weights)
    return mlcFailOnMemory();
  for (int64_t i = 0; i < trailer->weightCount; ++i) {
    int64_t offset;
    memcpy(&offset, loaded->bytes + trailer->tableOffset + i * sizeof offset, sizeof offset);
    if (offset < 0 || offset > trailer->tableOffset || offset % MLC_ALIGNMENT)
      return refuse(file, "is damaged: a weight lies outside it");
    loaded->weights[i] = loaded->bytes + offset;
  }
  return MLC_OK;
}

static void (*findImport(const Loaded *loaded, const char *name))(void) {
  for (const MlcSymbol *symbol = mlcRuntimeSymbols(); symbol->name; ++symbol)
    if (strcmp(symbol->name, name) == 0)
      return symbol->address;
  // The C library is found through libm, which needs it.
  return (void (*)(void))dlsym(loaded->libm, name);
}

static MlcStatus linkCode(const MlcInputFile *file, Loaded *loaded, const MlcModule **module) {
  // Going through the descriptor loads the very file that was checked, and the process's number
  // lets a debugger find it too. dlopen would take a name that it has seen to mean the same file,
  // and descriptors are reused, so the name also spells a serial number in "/" and "./".
  static uint64_t serial;
  char name[256] = "/proc/";
  size_t used = strlen(name);
  ssize_t digits = readlink("/proc/self", name + used, 32);
  if (digits < 0)
    return mlcFailOnFile("read", "/proc/self");
  used += digits;
  for (uint64_t bits = ++serial; bits; bits /= 2)
    used += snprintf(name + used, sizeof name - used, bits % 2 ? "/." : "/");
  snprintf(name + used, sizeof name - used, "/fd/%d", file->descriptor);

  loaded->libm = dlopen(LIBM_SO, RTLD_NOW);
  loaded->code = loaded->libm ? dlopen(name, RTLD_NOW) : NULL;
  if (!loaded->code)
    return mlcFail(MLC_INVALID_MODEL, "cannot load the code of '%s': %s", file->path, dlerror());
  *module = dlsym(loaded->code, "mlc_module");
  MlcSymbol *import = dlsym(loaded->code, "mlc_imports");
  if (!*module || !import)
    return refuse(file, "holds no model");
  for (; import->name; ++import) {
    // Another model of the same file may be running already.
    if (!import->address && !(import->address = findImport(loaded, import->name)))
      return mlcFail(MLC_INVALID_MODEL, "'%s' needs a newer mlc or C library, which has '%s'",
                     file->path, import->name);
  }
  return MLC_OK;
}

typedef struct {
  const Loaded *loaded;
  int64_t pages;
  _Atomic int64_t next;
} Population;

static MlcErrorSite populatePages(const void *arguments, int64_t piece, int64_t pieces,
                                  void *scratch) {
  // The file's start has been read in small pages. Reading on from there would have the kernel read
  // ahead in small pages to the very end, so the start comes last.
  enum { FIRST_PAGE = 2 };
  Population *all = (Population *)arguments;
  for (int64_t page; (page = atomic_fetch_add(&all->next, 1)) < all->pages;) {
    int64_t at = (FIRST_PAGE + page) % all->pages * MLC_HUGE_PAGE, left = all->loaded->size - at;
    madvise(all->loaded->bytes + at, left < MLC_HUGE_PAGE ? left : MLC_HUGE_PAGE,
            MADV_POPULATE_READ);
  }
  return 0;
}

// Maps all of the file, in huge pages where it can, so that no call waits for a page. It reads only
// what the system does not have in memory.
static void populate(const Loaded *loaded, int32_t threads) {
  Population all = {loaded, mlcRoundUp(loaded->size, MLC_HUGE_PAGE) / MLC_HUGE_PAGE};
  MlcTeam team = {all.pages > 4 ? threads : 1};
  mlcRunJob(&(MlcJob){populatePages, &all, mlcTeamSize(&team)});
}

static MlcStatus readAndCheck(const MlcInputFile *file, const MlcTrailer *trailer,
                              const MlcLoadChecks *checks, const MlcModelParts *parts) {
  _Static_assert(sizeof *trailer - offsetof(MlcTrailer, checksum) == MLC_UNCHECKED_TAIL,
                 "the checksum covers all that precedes it");
  const char *bytes = ((const Loaded *)parts->owner)->bytes;
  const char *notes = bytes + file->size - sizeof *trailer - trailer->notesBytes;
  if (checks && !checks->accepts(checks->user, (MlcBytes){notes, trailer->notesBytes}))
    return refuse(file, "is out of date");
  populate(parts->owner, parts->threads);
  MlcBytes checked = {bytes, file->size - MLC_UNCHECKED_TAIL};
  bool isWhole =
      checks ? checks->hasChecksum(checks->user, file->descriptor, checked, trailer->checksum)
             : mlcChecksumBlocks(checked.data, checked.size, parts->threads,
                                 /*releases=*/false) == trailer->checksum;
  return isWhole ? MLC_OK : refuse(file, "is damaged: its checksum does not match");
}

static MlcStatus load(const MlcInputFile *file, const MlcLoadChecks *checks, MlcModelParts *parts) {
  Loaded *loaded = parts->owner;
  MlcTrailer trailer = {0};
  MLC_TRY(readTrailer(file, &trailer));
  char *bytes = mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, file->descriptor, 0);
  if (bytes == MAP_FAILED)
    return mlcFailOnFile("map", file->path);
  loaded->bytes = bytes;
  loaded->size = file->size;
  madvise(bytes, file->size, MADV_HUGEPAGE);

  MLC_TRY(readAndCheck(file, &trailer, checks, parts));
  MLC_TRY(checkArchitecture(file, loaded));
  MLC_TRY(mapWeights(file, &trailer, loaded));

  static pthread_mutex_t linking = PTHREAD_MUTEX_INITIALIZER;
  mlcDelayForks();
  pthread_mutex_lock(&linking);
  MlcStatus status = linkCode(file, loaded, &parts->module);
  pthread_mutex_unlock(&linking);
  mlcAllowForks();
  if (status == MLC_OK && parts->module->weightCount != trailer.weightCount)
    return refuse(file, "is damaged: its code and its weights do not belong together");
  parts->weights = loaded->weights;
  parts->weightBytes = trailer.weightBytes;
  return status;
}

static MlcStatus refuseSteering(const char *path) {
  return mlcFail(MLC_INVALID_ARGUMENT,
                 "'%s' is already compiled, so no option that steers compilation can apply to it",
                 path);
}

// Takes over the file's descriptor.
static MlcStatus loadOpened(const MlcInputFile *file, const MlcOptions *options,
                            const MlcLoadChecks *checks, MlcModel **model) {
  Loaded *loaded = calloc(1, sizeof *loaded);
  if (!loaded) {
    close(file->descriptor);
    return mlcFailOnMemory();
  }
  loaded->descriptor = file->descriptor;
  fstat(file->descriptor, &loaded->opened);
  MlcModelParts parts = {.threads = options->threads ? options->threads : mlcDefaultThreadCount(),
                         .release = unload,
                         .owner = loaded};
  MlcStatus status = load(file, checks, &parts);
  if (status == MLC_OK)
    return mlcAdoptModel(&parts, model);
  unload(loaded);
  return status;
}

MlcStatus mlcLoadCompiled(const char *path, const MlcOptions *options, const MlcLoadChecks *checks,
                          MlcModel **model) {
  options = mlcOrDefaults(options);
  if (mlcSteersCompilation(options) && mlcLooksCompiled(path))
    return refuseSteering(path);
  MlcInputFile file;
  MLC_TRY(mlcOpenInput(path, &file));
  return loadOpened(&file, options, checks, model);
}

bool mlcBytesLookCompiled(MlcBytes bytes) {
  return bytes.size >= SELFMAG && memcmp(bytes.data, ELFMAG, SELFMAG) == 0;
}

// The dynamic loader takes only files, so the bytes become one that lives in memory.
MlcStatus mlcLoadCompiledBytes(MlcBytes bytes, const char *name, const MlcOptions *options,
                               MlcModel **model) {
  options = mlcOrDefaults(options);
  if (mlcSteersCompilation(options) && mlcBytesLookCompiled(bytes))
    return refuseSteering(name);
  MlcInputFile file = {name, memfd_create("mlc", MFD_CLOEXEC), bytes.size};
  if (file.descriptor < 0)
    return mlcFailOnFile("copy", name);
  int error = mlcWriteAll(file.descriptor, bytes.data, bytes.size);
  if (!error)
    return loadOpened(&file, options, NULL, model);
  close(file.descriptor);
  errno = error;
  return mlcFailOnFile("copy", name);
}
