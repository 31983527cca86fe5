#include "runtime/write.h"

#include <errno.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

ssize_t mlcWrite(int descriptor, const void *data, size_t bytes) {
  sigset_t tooLarge, callerMask;
  sigemptyset(&tooLarge);
  sigaddset(&tooLarge, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &tooLarge, &callerMask);
  ssize_t count = write(descriptor, data, bytes);
  int error = errno;
  // The signal goes to the thread that wrote.
  if (count < 0 && error == EFBIG)
    sigtimedwait(&tooLarge, NULL, &(struct timespec){0});
  pthread_sigmask(SIG_SETMASK, &callerMask, NULL);
  errno = error;
  return count;
}
