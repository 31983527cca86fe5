"""SciPy's sparse arrays, to and from the vectors of bytes that a call takes and gives."""

from __future__ import annotations

import ctypes
import re
import sys
from typing import Any

import numpy as np

from mlc import _tensors
from mlc._errors import InvalidArgument
from mlc._library import Tensor, create, library

_ELEMENTS = {
    "i1": "bool",
    "index": "int64",
    "bf16": "bfloat16",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}
# The levels whose arrays are exactly SciPy's.
_FORMATS: dict[tuple[str, ...], str] = {("d0:dense", "d1:compressed"): "csr", ("d1:dense", "d0:compressed"): "csc"}


def is_sparse(value: Any) -> bool:
    """A program that holds one of SciPy's arrays has imported it, so this need not."""
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value)


class SparseType:
    """A type such as "?x?xf32 d0:dense d1:compressed pos32 crd32"."""

    def __init__(self, text: str) -> None:
        self._text = text.encode()
        tensor, *words = text.split()
        *sizes, element = re.split(r"(?<=[\d?])x", tensor)
        self.shape = [None if size == "?" else int(size) for size in sizes]
        self.element = _ELEMENTS[element]
        self._format = _FORMATS.get(tuple(word for word in words if ":" in word), "coo")

    def pack(self, value: Any, what: str) -> np.ndarray:
        try:
            return self._pack(value) if is_sparse(value) else self._pack_dense(value)
        except InvalidArgument as error:
            raise InvalidArgument(f"{what}: {error}") from None

    def _pack(self, matrix: Any) -> np.ndarray:
        self._check_rank(matrix.shape)
        if matrix.format == self._format != "coo" and matrix.has_canonical_format:
            arrays = [np.ascontiguousarray(matrix.indptr), np.ascontiguousarray(matrix.indices[: matrix.nnz])]
            arrays.append(self._convert(matrix.data[: matrix.nnz]))
            levels = (Tensor * len(arrays))(*map(_tensors.describe, arrays))
            return self._create(library.mlcSparseTensorFromLevels, matrix.shape, levels, len(levels))
        entries = matrix.tocoo()
        # Only SciPy 1.13 and later have `coords`, and other ranks.
        coordinates = (entries.row, entries.col) if len(matrix.shape) == 2 else entries.coords
        return self._pack_entries(matrix.shape, np.stack(coordinates, axis=1), entries.data)

    def _pack_dense(self, value: Any) -> np.ndarray:
        array = _tensors.to_array(value, "it", self.element)
        self._check_rank(array.shape)
        is_entry = array != 0
        return self._pack_entries(array.shape, np.argwhere(is_entry), array[is_entry])

    def _pack_entries(self, shape: tuple[int, ...], coordinates: np.ndarray, values: np.ndarray) -> np.ndarray:
        arrays = np.ascontiguousarray(coordinates), self._convert(values)
        return self._create(library.mlcSparseTensorFromEntries, shape, *map(_tensors.describe, arrays))

    def _create(self, function: Any, shape: tuple[int, ...], *arguments: Any) -> np.ndarray:
        return _tensors.adopt(
            create("SparseTensor", function, self._text, len(shape), _tensors.sizes(shape), *arguments)
        )

    def _check_rank(self, shape: tuple[int, ...]) -> None:
        if len(shape) != len(self.shape):
            raise InvalidArgument(f"it has rank {len(shape)}, expected {len(self.shape)}")

    def _convert(self, values: np.ndarray) -> np.ndarray:
        # SciPy makes float64 unless told otherwise, and packing copies the values anyway.
        return _tensors.convert_numbers(values, _tensors.dtype_named(self.element), "it")

    def unpack(self, packed: np.ndarray) -> Any:
        import scipy.sparse

        tensor = _tensors.describe(packed)
        rank, shape, count = ctypes.c_int32(), ctypes.POINTER(ctypes.c_int64)(), ctypes.c_int64()
        library.mlcSparseTensorShape(tensor, *map(ctypes.byref, (rank, shape, count)))
        coordinates = np.empty((count.value, rank.value), np.int64)
        values = np.empty(count.value, _tensors.dtype_named(self.element))
        library.mlcSparseTensorEntries(tensor, coordinates.ctypes.data, values.ctypes.data)
        entries = scipy.sparse.coo_array((values, tuple(coordinates.T)), shape=tuple(shape[: rank.value]))
        return entries.asformat(self._format)
