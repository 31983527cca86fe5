"""The inputs, results and state of a compiled model, and how each looks in Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlc import _arguments, _tensors
from mlc._errors import InvalidArgument
from mlc._library import TensorInfo
from mlc._onnxruntime import NodeArg
from mlc._sparse import SparseType, is_sparse


class Value:
    """A tensor of numbers."""

    present: Callable[[np.ndarray], Any] | None = None
    """Turns a result's array into what the caller gets, where that is something else."""

    def __init__(self, info: TensorInfo) -> None:
        self.name = _arguments.read_name(info.name)
        self.element = _tensors.name_of(info.dtype)
        self.shape = [
            info.shape[axis] if info.shape[axis] >= 0 else _arguments.read_name(info.dim_names[axis]) or None
            for axis in range(info.rank)
        ]
        is_fixed = info.rank >= 0 and all(isinstance(size, int) for size in self.shape)
        self.fixed_shape = tuple(info.shape[: info.rank]) if is_fixed else None

    def describe(self) -> NodeArg:
        return NodeArg(self.name, f"tensor({_tensors.onnx_element(self.element)})", list(self.shape))

    def convert(self, value: Any, role: str = "input") -> np.ndarray:
        what = f"{role} {self.name!r}"
        if is_sparse(value):
            raise InvalidArgument(f"{what} is dense, but was given a sparse array; `toarray()` makes one dense")
        return _tensors.to_array(value, what, self.element)


class SparseValue(Value):
    def __init__(self, info: TensorInfo) -> None:
        super().__init__(info)
        self._type = SparseType(info.sparse.decode())
        self.present = self._type.unpack

    def describe(self) -> NodeArg:
        element = _tensors.onnx_element(self._type.element)
        return NodeArg(self.name, f"sparse_tensor({element})", list(self._type.shape))

    def convert(self, value: Any, role: str = "input") -> np.ndarray:
        return self._type.pack(value, f"{role} {self.name!r}")


class TextResult(Value):
    """The model gives the numbers of labels."""

    def __init__(self, info: TensorInfo, labels: Sequence[str]) -> None:
        super().__init__(info)
        texts = np.array(labels, dtype=object)
        self.present = lambda numbers: texts[numbers.reshape(-1)].reshape(numbers.shape)

    def describe(self) -> NodeArg:
        return NodeArg(self.name, "tensor(string)", list(self.shape))


class MapsResult(Value):
    """What a ZipMap gives: for each row of scores, a dict from their classes."""

    def __init__(self, info: TensorInfo, declared_type: str, classes: Sequence[Any]) -> None:
        super().__init__(info)
        self._declared_type = declared_type
        self.present = lambda scores: [dict(zip(classes, row)) for row in scores.reshape(-1, len(classes)).tolist()]

    def describe(self) -> NodeArg:
        return NodeArg(self.name, self._declared_type, [])


def read_value(info: TensorInfo) -> Value:
    return SparseValue(info) if info.sparse else Value(info)


def read_result(info: TensorInfo, declared_type: str, labels: Sequence[str], score_names: Sequence[str]) -> Value:
    if declared_type == "tensor(string)":
        return TextResult(info, labels)
    if declared_type.startswith("seq(map(") and score_names and info.shape[info.rank - 1] == len(score_names):
        if declared_type.startswith("seq(map(string"):
            return MapsResult(info, declared_type, score_names)
        if all(name.lstrip("-").isdigit() for name in score_names):
            return MapsResult(info, declared_type, [int(name) for name in score_names])
    return read_value(info)
