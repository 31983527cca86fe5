// Lets Ctrl-C stop work in the library. Python's own handler of SIGINT only sets a flag, which
// nothing reads until the work returns.
#ifndef MLC_PYTHON_NATIVE_INTERRUPT_H
#define MLC_PYTHON_NATIVE_INTERRUPT_H

#include "python/native/python.h"

// One of the C APIs' SetCancelled functions.
typedef void (*SetCancelled)(void *object, bool cancelled);

bool prepareInterrupts(void);

// Until endWatch, SIGINT also cancels `object`, if it is going to raise KeyboardInterrupt on this
// thread. Under any other handler the program means to go on, and so the work does too.
// Returns 1 if endWatch must follow, 0 if not, and -1 with an exception.
int beginWatch(SetCancelled setCancelled, void *object);
// Leaves the object no longer cancelled.
void endWatch(void);

// interruptibly(set_cancelled, object, function, arguments) calls function(*arguments) under a
// watch. The first two are addresses.
PyObject *callInterruptibly(PyObject *module, PyObject *arguments);

#endif // MLC_PYTHON_NATIVE_INTERRUPT_H
