#include "runtime/fork.h"

#include <pthread.h>

// A fork is its writer. It prefers readers, which is what lets a thread enter again.
static pthread_rwlock_t delays = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t forking = PTHREAD_MUTEX_INITIALIZER;

void mlcDelayForks(void) { pthread_rwlock_rdlock(&delays); }

void mlcAllowForks(void) { pthread_rwlock_unlock(&delays); }

void mlcYieldToForks(void) {
  pthread_mutex_lock(&forking);
  pthread_mutex_unlock(&forking);
}

static void beforeFork(void) {
  pthread_mutex_lock(&forking);
  pthread_rwlock_wrlock(&delays);
}

static void resumeParent(void) {
  pthread_rwlock_unlock(&delays);
  pthread_mutex_unlock(&forking);
}

// The locks know of waiters that the child does not have.
static void resumeChild(void) {
  pthread_rwlock_init(&delays, NULL);
  pthread_mutex_init(&forking, NULL);
}

__attribute__((constructor)) static void watchForks(void) {
  pthread_atfork(beforeFork, resumeParent, resumeChild);
}
