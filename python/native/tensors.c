#include "python/native/tensors.h"

#include <string.h>

// What the capsule of NumPy's `__array_struct__` holds. The buffer protocol is not in the limited
// API before 3.11, and NumPy 1 does not export a read-only array through DLPack.
typedef struct {
  int two;
  int rank;
  char kind;
  int elementBytes;
  int flags;
  int64_t *shape;
  int64_t *byteStrides;
  void *data;
} ArrayInterface;

enum { NOT_SWAPPED = 0x200 };

// A smaller copy is over before another thread could take the GIL.
enum { LONG_COPY_BYTES = 1 << 18 };

static PyObject *arrayType, *emptyArray;
static PyObject *arrayStructName, *dlpackName, *isNegatedName, *noArguments, *versionKeyword;

bool prepareTensors(void) {
  return (arrayType = importFrom("numpy", "ndarray")) &&
         (emptyArray = importFrom("numpy", "empty")) &&
         (arrayStructName = PyUnicode_InternFromString("__array_struct__")) &&
         (dlpackName = PyUnicode_InternFromString("__dlpack__")) &&
         (isNegatedName = PyUnicode_InternFromString("is_neg")) && (noArguments = PyTuple_New(0)) &&
         (versionKeyword =
              Py_BuildValue("{s(ii)}", "max_version", DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION));
}

// The types of ml_dtypes all pass for raw bytes, so only the name tells.
static bool holdsBfloat16(PyObject *array) {
  PyObject *dtype = PyObject_GetAttrString(array, "dtype");
  PyObject *name = dtype ? PyObject_Str(dtype) : NULL;
  bool holds = name && PyUnicode_CompareWithASCIIString(name, "bfloat16") == 0;
  Py_XDECREF(name);
  Py_XDECREF(dtype);
  PyErr_Clear();
  return holds;
}

// -1 if DLPack has none.
static int findTypeCode(PyObject *array, const ArrayInterface *interface) {
  switch (interface->kind) {
  case 'b':
    return kDLBool;
  case 'i':
    return kDLInt;
  case 'u':
    return kDLUInt;
  case 'f':
    return interface->elementBytes <= 8 ? kDLFloat : -1;
  case 'c':
    return interface->elementBytes <= 16 ? kDLComplex : -1;
  case 'V':
    return holdsBfloat16(array) ? kDLBfloat : -1;
  default:
    return -1;
  }
}

static Borrowing borrowArray(PyObject *array, DLTensor *tensor, Loan *loan) {
  loan->owner = PyObject_GetAttr(array, arrayStructName);
  const ArrayInterface *interface = loan->owner ? PyCapsule_GetPointer(loan->owner, NULL) : NULL;
  if (!interface)
    return BORROW_FAILED;
  if (interface->rank > MAX_RANK) {
    PyErr_Format(PyExc_ValueError, "a rank of %d is above the limit of %d", interface->rank,
                 MAX_RANK);
    return BORROW_FAILED;
  }
  int code = findTypeCode(array, interface);
  if (code < 0 || !(interface->flags & NOT_SWAPPED))
    return BORROW_UNSUITED;
  for (int i = 0; i < interface->rank; ++i) {
    if (interface->byteStrides[i] % interface->elementBytes != 0)
      return BORROW_UNSUITED;
    loan->strides[i] = interface->byteStrides[i] / interface->elementBytes;
  }
  *tensor = (DLTensor){.data = interface->data,
                       .device = {kDLCPU, 0},
                       .ndim = interface->rank,
                       .dtype = {code, 8 * interface->elementBytes, 1},
                       .shape = interface->shape,
                       .strides = loan->strides};
  return BORROW_DONE;
}

// The capsule is not consumed, so its own destructor gives the tensor back.
static Borrowing borrowDlpack(PyObject *export, DLTensor *tensor, Loan *loan) {
  loan->owner = PyObject_Call(export, noArguments, versionKeyword);
  // This is how the protocol finds a producer from before DLPack 1.0.
  if (!loan->owner && PyErr_ExceptionMatches(PyExc_TypeError)) {
    PyErr_Clear();
    loan->owner = PyObject_Call(export, noArguments, NULL);
  }
  if (!loan->owner)
    return BORROW_FAILED;
  if (PyCapsule_IsValid(loan->owner, "dltensor")) {
    *tensor = ((DLManagedTensor *)PyCapsule_GetPointer(loan->owner, "dltensor"))->dl_tensor;
    return BORROW_DONE;
  }
  if (PyCapsule_IsValid(loan->owner, "dltensor_versioned")) {
    DLManagedTensorVersioned *managed = PyCapsule_GetPointer(loan->owner, "dltensor_versioned");
    if (managed->version.major == DLPACK_MAJOR_VERSION) {
      *tensor = managed->dl_tensor;
      return BORROW_DONE;
    }
  }
  PyErr_SetString(PyExc_BufferError, "__dlpack__ gave no tensor of DLPack 1 or earlier");
  return BORROW_FAILED;
}

// PyTorch may negate a tensor by setting a flag, which its `__dlpack__` leaves out.
static bool isLazilyNegated(PyObject *value) {
  PyObject *answer = PyObject_CallMethodObjArgs(value, isNegatedName, NULL);
  bool negated = answer == Py_True;
  Py_XDECREF(answer);
  PyErr_Clear();
  return negated;
}

Borrowing borrowTensor(PyObject *value, DLTensor *tensor, Loan *loan) {
  Py_CLEAR(loan->owner);
  if (PyObject_TypeCheck(value, (PyTypeObject *)arrayType))
    return borrowArray(value, tensor, loan);
  PyObject *export = PyObject_GetAttr(value, dlpackName);
  if (!export) {
    if (!PyErr_ExceptionMatches(PyExc_AttributeError))
      return BORROW_FAILED;
    PyErr_Clear();
    return BORROW_UNSUITED;
  }
  Borrowing outcome = isLazilyNegated(value) ? BORROW_UNSUITED : borrowDlpack(export, tensor, loan);
  Py_DECREF(export);
  return outcome;
}

PyObject *createArray(PyObject *shape, PyObject *dtype, DLTensor *tensor, Loan *loan) {
  PyObject *array = PyObject_CallFunctionObjArgs(emptyArray, shape, dtype, NULL);
  if (array && borrowArray(array, tensor, loan) != BORROW_DONE)
    Py_CLEAR(array);
  return array;
}

static PyObject *shapeOf(const DLTensor *tensor) {
  PyObject *shape = PyTuple_New(tensor->ndim);
  for (int32_t i = 0; shape && i < tensor->ndim; ++i) {
    PyObject *size = PyLong_FromLongLong(tensor->shape[i]);
    if (!size || PyTuple_SetItem(shape, i, size) < 0)
      Py_CLEAR(shape);
  }
  return shape;
}

PyObject *copyToArray(const DLTensor *tensor, PyObject *dtype) {
  size_t bytes = tensor->dtype.bits / 8;
  for (int32_t i = 0; i < tensor->ndim; ++i)
    bytes *= tensor->shape[i];
  DLTensor copy;
  Loan loan = {0};
  PyObject *shape = shapeOf(tensor);
  PyObject *array = shape ? createArray(shape, dtype, &copy, &loan) : NULL;
  if (array && bytes > 0) {
    PyThreadState *thread = bytes >= LONG_COPY_BYTES ? PyEval_SaveThread() : NULL;
    memcpy(copy.data, (const char *)tensor->data + tensor->byte_offset, bytes);
    if (thread)
      PyEval_RestoreThread(thread);
  }
  Py_XDECREF(loan.owner);
  Py_XDECREF(shape);
  return array;
}
