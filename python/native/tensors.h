// Python's arrays as DLTensors. Everything here needs the GIL, and fails with an exception set.
#ifndef MLC_PYTHON_NATIVE_TENSORS_H
#define MLC_PYTHON_NATIVE_TENSORS_H

#include "python/native/python.h"

#include <dlpack/dlpack.h>

enum { MAX_RANK = 16 };

// What a DLTensor needs to stay valid. Zeros are an empty one.
typedef struct {
  PyObject *owner;
  int64_t strides[MAX_RANK];
} Loan;

typedef enum { BORROW_DONE, BORROW_UNSUITED, BORROW_FAILED } Borrowing;

bool prepareTensors(void);

// Points `tensor` at the memory of a NumPy array or a DLPack tensor. Any other value is unsuited,
// and so is one that DLPack cannot describe; no exception is then set.
Borrowing borrowTensor(PyObject *value, DLTensor *tensor, Loan *loan);

// A new, uninitialised NumPy array, which `tensor` then points at.
PyObject *createArray(PyObject *shape, PyObject *dtype, DLTensor *tensor, Loan *loan);

// A new NumPy array with the elements of a contiguous tensor.
PyObject *copyToArray(const DLTensor *tensor, PyObject *dtype);

#endif // MLC_PYTHON_NATIVE_TENSORS_H
