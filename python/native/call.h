// mlcSessionCall on Python's arrays.
#ifndef MLC_PYTHON_NATIVE_CALL_H
#define MLC_PYTHON_NATIVE_CALL_H

#include "python/native/python.h"

// `call` in _native.pyi, which describes the arguments.
PyObject *callSession(PyObject *module, PyObject *arguments);

#endif // MLC_PYTHON_NATIVE_CALL_H
