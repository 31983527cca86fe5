"""Calls a model on rows of Arrow arrays. A row is one place along the first axis of every input and result."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlc import InferenceSession, NodeArg

# By ONNX's name for an element: the model's type, and the nearest that Spark has, which lacks unsigned ones.
_TYPES = {
    "tensor(float)": (pa.float32(), pa.float32()),
    "tensor(double)": (pa.float64(), pa.float64()),
    "tensor(float16)": (pa.float16(), pa.float32()),
    "tensor(bool)": (pa.bool_(), pa.bool_()),
    "tensor(int8)": (pa.int8(), pa.int8()),
    "tensor(int16)": (pa.int16(), pa.int16()),
    "tensor(int32)": (pa.int32(), pa.int32()),
    "tensor(int64)": (pa.int64(), pa.int64()),
    "tensor(uint8)": (pa.uint8(), pa.int16()),
    "tensor(uint16)": (pa.uint16(), pa.int32()),
    "tensor(uint32)": (pa.uint32(), pa.int64()),
    "tensor(uint64)": (pa.uint64(), pa.int64()),
    "tensor(string)": (pa.string(), pa.string()),
}
# A classifier's scores by class.
_MAPS = {
    "seq(map(string,tensor(float)))": pa.map_(pa.string(), pa.float32()),
    "seq(map(int64,tensor(float)))": pa.map_(pa.int64(), pa.float32()),
}


def row_type(tensor: NodeArg) -> pa.DataType:
    """The type of a column that holds one of a session's inputs or results."""
    if tensor.type in _MAPS:
        return _MAPS[tensor.type]
    if tensor.type not in _TYPES:
        raise TypeError(f"'{tensor.name}' is a {tensor.type}, which no column can hold")
    if not tensor.shape:
        raise ValueError(f"'{tensor.name}' has no first axis for the rows")
    row = _TYPES[tensor.type][1]
    for _ in tensor.shape[1:]:
        row = pa.list_(row)
    return row


def _is_list(array: pa.Array) -> bool:
    return pa.types.is_list(array.type) or pa.types.is_large_list(array.type)


def _lengths(lists: pa.Array) -> np.ndarray:
    return pc.list_value_length(lists).fill_null(0).to_numpy()


def has_nulls(column: pa.Array) -> np.ndarray:
    """For each row, whether it is null or has a null anywhere inside it."""
    found = column.is_null().to_numpy(zero_copy_only=False, writable=True)
    if pa.types.is_struct(column.type):
        for field in column.flatten():
            found |= has_nulls(field)
    elif _is_list(column) and (inner := has_nulls(column.flatten())).any():
        found[np.repeat(np.arange(len(column)), _lengths(column))[inner]] = True
    return found


def _row_shapes(column: pa.Array, name: str) -> np.ndarray:
    """A row of sizes for each row, with one size for each level of nesting."""
    shapes = np.zeros((len(column), 0), np.int64)
    rows = np.arange(len(column))
    while _is_list(column):
        lengths, sizes = _lengths(column), np.zeros(len(shapes), np.int64)
        sizes[rows] = lengths
        if (sizes[rows] != lengths).any():
            raise ValueError(f"a row for '{name}' holds arrays of different lengths")
        shapes = np.column_stack([shapes, sizes])
        rows, column = np.repeat(rows, lengths), column.flatten()
    return shapes


def _to_tensor(column: pa.Array, shape: Sequence[int], tensor: NodeArg) -> np.ndarray:
    """Stacks rows that all have this shape. A number or a flat array fills an input of any rank."""
    count, kind = len(column), column.type
    while _is_list(column):
        column = column.flatten()
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or pa.types.is_boolean(column.type)):
        raise TypeError(f"'{tensor.name}' takes numbers or arrays of them, not {kind}")
    wanted = _TYPES[tensor.type][0]
    # Floats may be rounded, but integers must keep their values.
    values = column.cast(wanted, safe=not pa.types.is_floating(wanted)).to_numpy(zero_copy_only=False)
    sizes = [size if isinstance(size, int) else -1 for size in tensor.shape[1:]]
    if len(shape) == len(sizes):
        return values.reshape(count, *shape)
    known = math.prod(size for size in sizes if size >= 0)
    fits = math.prod(shape) % known == 0 if sizes.count(-1) == 1 else -1 not in sizes and math.prod(shape) == known
    if len(shape) > 1 or not fits:
        raise ValueError(f"a row of shape {list(shape)} does not fit '{tensor.name}', of shape {tensor.shape}")
    return values.reshape(count, *sizes)


def to_column(tensor: Any, row: pa.DataType) -> pa.Array:
    """A row for each place along the first axis of an array, or for each of a list of dicts."""
    if pa.types.is_map(row):
        return pa.array(tensor, row)
    element = row
    while pa.types.is_list(element):
        element = element.value_type
    column = pa.array(tensor.reshape(-1)).cast(element)
    for axis in reversed(range(1, tensor.ndim)):
        offsets = np.arange(math.prod(tensor.shape[:axis]) + 1) * tensor.shape[axis]
        column = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), column)
    return column


def run_rows(
    session: InferenceSession, columns: Sequence[pa.Array], outputs: Sequence[str], batch_size: int
) -> pa.StructArray:
    """`columns` are in the order of the inputs, and have no nulls. Rows of one shape run together."""
    inputs = session.get_inputs()
    shapes = [_row_shapes(column, tensor.name) for column, tensor in zip(columns, inputs)]
    keys = np.column_stack([np.zeros(len(columns[0]), np.int64), *shapes])
    order = np.lexsort(keys.T)
    starts = np.flatnonzero(np.diff(keys[order], axis=0).any(axis=1)) + 1
    parts = []
    for rows in np.split(order, starts):
        feed = {
            tensor.name: _to_tensor(column.take(rows), shape[rows[0]].tolist(), tensor)
            for tensor, column, shape in zip(inputs, columns, shapes)
        }
        parts += _run_batches(session, feed, outputs, batch_size)
    return pa.concat_arrays(parts).take(np.argsort(order))


def _run_batches(
    session: InferenceSession, feed: dict[str, np.ndarray], outputs: Sequence[str], batch_size: int
) -> list[pa.StructArray]:
    fixed = next((tensor.shape[0] for tensor in session.get_inputs() if isinstance(tensor.shape[0], int)), None)
    kinds = {tensor.name: row_type(tensor) for tensor in session.get_outputs() if tensor.name in outputs}
    total, step = len(next(iter(feed.values()))), fixed or batch_size
    parts = []
    for start in range(0, total, step):
        count = min(step, total - start)
        # A model that fixes its first axis gets the last row again.
        rows = np.minimum(np.arange(start, start + step), total - 1) if fixed else slice(start, start + count)
        results = session.run(list(outputs), {name: tensor[rows] for name, tensor in feed.items()})
        for name, result in zip(outputs, results):
            if len(result) != (fixed or count):
                raise ValueError(f"'{name}' has {len(result)} rows for {fixed or count}; leave it out of `outputs`")
        fields = [to_column(result[:count], kinds[name]) for name, result in zip(outputs, results)]
        parts.append(pa.StructArray.from_arrays(fields, names=outputs))
    return parts
