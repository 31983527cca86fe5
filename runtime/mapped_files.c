#include "runtime/mapped_files.h"

#include "runtime/fork.h"

#include <pthread.h>

static MlcMappedFile *files;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock(void) {
  mlcDelayForks();
  pthread_mutex_lock(&mutex);
}

static void unlock(void) {
  pthread_mutex_unlock(&mutex);
  mlcAllowForks();
}

void mlcListMappedFile(MlcMappedFile *file) {
  lock();
  file->next = files;
  files = file;
  unlock();
}

void mlcUnlistMappedFile(MlcMappedFile *file) {
  lock();
  MlcMappedFile **link = &files;
  while (*link != file)
    link = &(*link)->next;
  *link = file->next;
  unlock();
}

bool mlcIsInMappedFile(const char *begin, const char *end) {
  lock();
  const MlcMappedFile *file = files;
  while (file && (begin < file->begin || file->end < end))
    file = file->next;
  unlock();
  return file;
}
