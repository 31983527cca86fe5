#include "python/native/interrupt.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

// Python runs its handlers only on the main thread, so there is one watch at most.
static struct {
  SetCancelled setCancelled;
  void *_Atomic object;
  struct sigaction previous;
  atomic_bool hasCancelled;
  // The signal may arrive on any thread.
  atomic_int runningHandlers;
} watch;

static unsigned long mainThread;
static PyObject *getHandler, *defaultHandler, *signalNumber;

static void onInterrupt(int number) {
  int callersError = errno;
  ++watch.runningHandlers;
  // This does what Python's own handler would, and is as safe here.
  PyErr_SetInterrupt();
  void *object = watch.object;
  if (object) {
    watch.hasCancelled = true;
    watch.setCancelled(object, true);
  }
  --watch.runningHandlers;
  errno = callersError;
}

// The thread that forked becomes the main one, and any watch was another thread's.
static void resumeChild(void) {
  mainThread = (unsigned long)pthread_self();
  if (atomic_exchange(&watch.object, NULL))
    sigaction(SIGINT, &watch.previous, NULL);
  watch.hasCancelled = false;
  watch.runningHandlers = 0;
}

static bool findMainThread(void) {
  PyObject *find = importFrom("threading", "main_thread");
  PyObject *thread = find ? PyObject_CallObject(find, NULL) : NULL;
  PyObject *identity = thread ? PyObject_GetAttrString(thread, "ident") : NULL;
  if (identity)
    mainThread = PyLong_AsUnsignedLong(identity);
  Py_XDECREF(identity);
  Py_XDECREF(thread);
  Py_XDECREF(find);
  return !PyErr_Occurred();
}

bool prepareInterrupts(void) {
  pthread_atfork(NULL, NULL, resumeChild);
  // signal.getsignal is this one and a conversion to an enum, which takes longer than a whole call.
  return findMainThread() && (getHandler = importFrom("_signal", "getsignal")) &&
         (defaultHandler = importFrom("signal", "default_int_handler")) &&
         (signalNumber = PyLong_FromLong(SIGINT));
}

int beginWatch(SetCancelled setCancelled, void *object) {
  // A handler of another signal may call a model from within a watch.
  if ((unsigned long)pthread_self() != mainThread || watch.object)
    return 0;
  PyObject *handler = PyObject_CallFunctionObjArgs(getHandler, signalNumber, NULL);
  if (!handler)
    return -1;
  bool raises = handler == defaultHandler;
  Py_DECREF(handler);
  if (!raises)
    return 0;

  // signal.signal would replace a handler that stayed, as Jupyter does before every cell.
  struct sigaction action = {.sa_handler = onInterrupt, .sa_flags = SA_ONSTACK};
  watch.setCancelled = setCancelled;
  watch.object = object;
  sigaction(SIGINT, &action, &watch.previous);
  // One that came just before would otherwise wait for the end of the work.
  if (PyErr_CheckSignals() == 0)
    return 1;
  endWatch();
  return -1;
}

void endWatch(void) {
  sigaction(SIGINT, &watch.previous, NULL);
  void *object = atomic_exchange(&watch.object, NULL);
  while (watch.runningHandlers > 0)
    sched_yield();
  if (atomic_exchange(&watch.hasCancelled, false))
    watch.setCancelled(object, false);
}

PyObject *callInterruptibly(PyObject *module, PyObject *arguments) {
  unsigned long setCancelled = 0, object = 0;
  PyObject *function = NULL, *passed = NULL;
  if (!PyArg_ParseTuple(arguments, "kkOO!", &setCancelled, &object, &function, &PyTuple_Type,
                        &passed))
    return NULL;
  int watching = beginWatch((SetCancelled)setCancelled, (void *)object);
  if (watching < 0)
    return NULL;
  PyObject *result = PyObject_Call(function, passed, NULL);
  if (watching)
    endWatch();
  if (result && PyErr_CheckSignals() < 0)
    Py_CLEAR(result);
  return result;
}
