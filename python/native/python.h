// CPython's limited API, so that one build serves every version from 3.9 on.
#ifndef MLC_PYTHON_NATIVE_PYTHON_H
#define MLC_PYTHON_NATIVE_PYTHON_H

#define Py_LIMITED_API 0x03090000
#include <python3.11/Python.h>

#include <stdbool.h>

// A new reference, or null with an exception.
static inline PyObject *importFrom(const char *moduleName, const char *name) {
  PyObject *module = PyImport_ImportModule(moduleName);
  PyObject *value = module ? PyObject_GetAttrString(module, name) : NULL;
  Py_XDECREF(module);
  return value;
}

#endif // MLC_PYTHON_NATIVE_PYTHON_H
