#include "runtime/write.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

static int writeAll(int descriptor, const char *data, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    ssize_t count = write(descriptor, data + done, bytes - done);
    if (count >= 0)
      done += count;
    else if (errno == EAGAIN) // A duplicate is as non-blocking as its original.
      poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
    else if (errno != EINTR)
      return errno;
  }
  return 0;
}

// A closed pipe and the limit on a file's size each send the writing thread a signal that is fatal
// by default. It is held back and taken here, which leaves the process's handlers alone.
int mlcWriteAll(int descriptor, const void *data, int64_t bytes) {
  sigset_t raised, usual, pending;
  sigemptyset(&raised);
  sigaddset(&raised, SIGPIPE);
  sigaddset(&raised, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &raised, &usual);
  sigpending(&pending);
  int error = writeAll(descriptor, data, bytes);
  int number = error == EPIPE ? SIGPIPE : SIGXFSZ;
  // One that was waiting already is the host's.
  if ((error == EPIPE || error == EFBIG) && !sigismember(&pending, number)) {
    sigemptyset(&raised);
    sigaddset(&raised, number);
    sigtimedwait(&raised, NULL, &(struct timespec){0});
  }
  pthread_sigmask(SIG_SETMASK, &usual, NULL);
  return error;
}
