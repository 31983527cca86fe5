"""NumPy's arrays and the C API's tensors, where speed does not matter. A call's own go through _native."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlc._errors import InvalidArgument
from mlc._library import DataType, Handle, Tensor

_CPU = 1
_BFLOAT = 4
# DLPack's codes, by NumPy's kinds.
_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
_KINDS = {code: kind for kind, code in _CODES.items()}
# Where ONNX's name for an element differs from NumPy's.
_TO_ONNX = {"float32": "float", "float64": "double"}
_FROM_ONNX = {onnx: numpy for numpy, onnx in _TO_ONNX.items()}


def name_of(dtype: DataType) -> str:
    """NumPy's name for a type."""
    return "bfloat16" if dtype.code == _BFLOAT else np.dtype(f"{_KINDS[dtype.code]}{dtype.bits // 8}").name


def name_of_onnx(tensor_type: str) -> str:
    """NumPy's name for the element of a type such as "tensor(float)"."""
    element = tensor_type.removeprefix("tensor(").removesuffix(")")
    return _FROM_ONNX.get(element, element)


def onnx_element(name: str) -> str:
    return _TO_ONNX.get(name, name)


def dtype_named(name: str) -> np.dtype:
    if name == "bfloat16":
        try:
            import ml_dtypes
        except ImportError as error:
            raise ImportError("NumPy needs the ml_dtypes package to hold bfloat16") from error
        return np.dtype(ml_dtypes.bfloat16)
    return np.dtype(name)


def to_array(value: Any, what: str, element: str | None = None) -> np.ndarray:
    """A contiguous array in this machine's byte order. Python's own numbers and lists get the type `element`."""
    array = _from_dlpack(value) if _is_foreign_tensor(value) else np.asarray(value)
    if array.dtype.kind not in _CODES and array.dtype.name != "bfloat16":
        found = array.dtype if isinstance(value, np.ndarray) else type(value).__name__
        raise InvalidArgument(f"{what} must be a tensor of numbers, not {found}")
    if element and isinstance(value, (list, tuple, int, float, complex)) and not isinstance(value, np.generic):
        dtype = dtype_named(element)
        # To find one type for a list, NumPy may have rounded its integers.
        is_doubtful = array.dtype.kind == "f" and dtype.kind in "iu"
        return _convert_exactly(value, dtype, what) if is_doubtful else convert_numbers(array, dtype, what)
    return np.asarray(array, dtype=array.dtype.newbyteorder("="), order="C")


def _is_foreign_tensor(value: Any) -> bool:
    return hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray)


def _from_dlpack(value: Any) -> np.ndarray:
    # PyTorch may negate a tensor by setting a flag, which its `__dlpack__` leaves out.
    return np.from_dlpack(value.resolve_neg() if hasattr(value, "resolve_neg") else value)


def convert_numbers(array: np.ndarray, dtype: np.dtype, what: str) -> np.ndarray:
    if array.dtype.kind != "c" or dtype.kind == "c":
        with np.errstate(invalid="ignore"):
            converted = np.asarray(array, dtype, order="C")
        # Only floats may be rounded.
        if dtype.kind not in "iub" or converted is array or np.array_equal(converted, array):
            return converted
    raise InvalidArgument(f"{what} has numbers that {dtype} cannot hold")


def _convert_exactly(numbers: Any, dtype: np.dtype, what: str) -> np.ndarray:
    exact, limits = np.array(numbers, object), np.iinfo(dtype)
    if not all(limits.min <= number <= limits.max and number == int(number) for number in exact.flat):
        raise InvalidArgument(f"{what} has numbers that {dtype} cannot hold")
    return exact.astype(dtype)


def sizes(values: Sequence[int]) -> Any:
    return (ctypes.c_int64 * len(values))(*values)


def describe(array: np.ndarray) -> Tensor:
    """Points at what to_array gave, which must outlive the tensor."""
    code = _CODES.get(array.dtype.kind, _BFLOAT)
    return Tensor(array.ctypes.data, _CPU, 0, array.ndim, DataType(code, 8 * array.itemsize, 1), sizes(array.shape))


class _Memory:
    """Shows NumPy a tensor of the library as raw elements, and keeps its owner alive."""

    def __init__(self, tensor: Tensor, owner: Handle | None) -> None:
        width = tensor.dtype.bits // 8
        self._owner = owner
        self.__array_interface__ = {
            "version": 3,
            "typestr": f"|V{width}",
            "data": (tensor.data + tensor.byte_offset, False),
            "shape": tuple(tensor.shape[: tensor.rank]),
            "strides": tuple(width * stride for stride in tensor.strides[: tensor.rank]) if tensor.strides else None,
        }


def view(tensor: Tensor, owner: Handle | None = None) -> np.ndarray:
    dtype = dtype_named(name_of(tensor.dtype))
    if not tensor.data:
        return np.empty(tensor.shape[: tensor.rank], dtype)
    return np.asarray(_Memory(tensor, owner)).view(dtype)


def adopt(handle: Handle) -> np.ndarray:
    """An array that owns a tensor which the library made."""
    return view(Tensor.from_address(handle.address), handle)
