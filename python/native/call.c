#include "python/native/call.h"

#include "python/native/interrupt.h"
#include "python/native/tensors.h"
#include "runtime/mlc.h"

typedef struct {
  MlcSession *session;
  int function;
  PyObject *values, *convert, *layouts, *wanted;
  int32_t inputCount, resultCount;
  // Each has the inputs' and then the results'.
  DLTensor *tensors;
  Loan *loans;
  // For each result, its array once it has one.
  PyObject **arrays;
} Call;

static bool borrowInput(Call *call, int32_t index) {
  DLTensor *tensor = &call->tensors[index];
  Loan *loan = &call->loans[index];
  PyObject *value = PyList_GetItem(call->values, index);
  Borrowing outcome = borrowTensor(value, tensor, loan);
  if (outcome != BORROW_UNSUITED)
    return outcome == BORROW_DONE;
  PyObject *converted = PyObject_CallFunction(call->convert, "iO", index, value);
  outcome = converted ? borrowTensor(converted, tensor, loan) : BORROW_FAILED;
  Py_XDECREF(converted);
  if (outcome == BORROW_UNSUITED)
    PyErr_Format(PyExc_TypeError, "input %d is not a tensor of numbers", index);
  return outcome == BORROW_DONE;
}

static PyObject *fixedShapeOf(const Call *call, Py_ssize_t result) {
  return PyTuple_GetItem(PyTuple_GetItem(call->layouts, result), 0);
}

static PyObject *dtypeOf(const Call *call, Py_ssize_t result) {
  return PyTuple_GetItem(PyTuple_GetItem(call->layouts, result), 1);
}

static Py_ssize_t wantedResult(const Call *call, Py_ssize_t position) {
  return PyLong_AsSsize_t(PyList_GetItem(call->wanted, position));
}

// The model writes a result whose shape is known straight into the caller's array.
static bool createFixedResults(Call *call) {
  for (Py_ssize_t position = 0; position < PyList_Size(call->wanted); ++position) {
    Py_ssize_t result = wantedResult(call, position), slot = call->inputCount + result;
    PyObject *shape = fixedShapeOf(call, result);
    if (shape == Py_None || call->arrays[result])
      continue;
    call->arrays[result] =
        createArray(shape, dtypeOf(call, result), &call->tensors[slot], &call->loans[slot]);
    if (!call->arrays[result])
      return false;
  }
  return true;
}

static void raiseFailure(MlcStatus status) {
  PyObject *raiseError = importFrom("mlc._errors", "raise_error");
  if (raiseError)
    Py_XDECREF(PyObject_CallFunction(raiseError, "iy", status, mlcLastError()));
  Py_XDECREF(raiseError);
}

static void cancelSession(void *session, bool cancelled) {
  mlcSessionSetCancelled(session, cancelled);
}

static bool run(const Call *call) {
  int watching = beginWatch(cancelSession, call->session);
  if (watching < 0)
    return false;
  PyThreadState *thread = PyEval_SaveThread();
  MlcStatus status = mlcSessionCall(call->session, call->function, call->tensors, call->inputCount,
                                    call->tensors + call->inputCount, call->resultCount);
  PyEval_RestoreThread(thread);
  if (watching)
    endWatch();
  if (status != MLC_OK && PyErr_CheckSignals() == 0)
    raiseFailure(status);
  return status == MLC_OK;
}

static PyObject *collectResults(Call *call) {
  Py_ssize_t count = PyList_Size(call->wanted);
  PyObject *list = PyList_New(count);
  for (Py_ssize_t position = 0; list && position < count; ++position) {
    Py_ssize_t result = wantedResult(call, position);
    PyObject **array = &call->arrays[result];
    if (!*array)
      *array = copyToArray(mlcSessionResult(call->session, (int32_t)result), dtypeOf(call, result));
    Py_XINCREF(*array);
    if (!*array || PyList_SetItem(list, position, *array) < 0)
      Py_CLEAR(list);
  }
  return list;
}

static PyObject *perform(Call *call) {
  for (int32_t i = 0; i < call->inputCount; ++i)
    if (!borrowInput(call, i))
      return NULL;
  return createFixedResults(call) && run(call) ? collectResults(call) : NULL;
}

PyObject *callSession(PyObject *module, PyObject *arguments) {
  Call call = {0};
  unsigned long session = 0;
  if (!PyArg_ParseTuple(arguments, "kiO!OO!O!", &session, &call.function, &PyList_Type,
                        &call.values, &call.convert, &PyTuple_Type, &call.layouts, &PyList_Type,
                        &call.wanted))
    return NULL;
  call.session = (MlcSession *)session;
  call.inputCount = (int32_t)PyList_Size(call.values);
  call.resultCount = (int32_t)PyTuple_Size(call.layouts);
  int32_t count = call.inputCount + call.resultCount;
  call.tensors = calloc(count + 1, sizeof(DLTensor) + sizeof(Loan) + sizeof(PyObject *));
  if (!call.tensors)
    return PyErr_NoMemory();
  call.loans = (Loan *)(call.tensors + count);
  call.arrays = (PyObject **)(call.loans + count);

  PyObject *results = perform(&call);

  for (int32_t i = 0; i < count; ++i)
    Py_XDECREF(call.loans[i].owner);
  for (int32_t i = 0; i < call.resultCount; ++i)
    Py_XDECREF(call.arrays[i]);
  free(call.tensors);
  return results;
}
