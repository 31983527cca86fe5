// mlc._native: the parts of the package that ctypes is too slow for, or cannot do.
#include "python/native/call.h"
#include "python/native/interrupt.h"
#include "python/native/tensors.h"

static PyMethodDef functions[] = {
    {"call", callSession, METH_VARARGS, NULL},
    {"interruptibly", callInterruptibly, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "mlc._native", .m_size = -1,
                                 .m_methods = functions};

// NOLINTNEXTLINE(readability-identifier-naming): Python looks for this name.
PyMODINIT_FUNC PyInit__native(void) {
  return prepareTensors() && prepareInterrupts() ? PyModule_Create(&definition) : NULL;
}
