"""Checks values on their way to C, where ctypes would wrap a number around or end a name at a NUL."""

from __future__ import annotations

import numbers
import operator
import os
from collections.abc import Iterable
from typing import Any, Union

import numpy as np

from mlc._errors import InvalidArgument
from mlc._library import Text

FilePath = Union[str, "os.PathLike[str]"]
Bytes = Union[bytes, bytearray, memoryview]
BYTES = (bytes, bytearray, memoryview)


def wrong_type(what: str, expected: str, value: object) -> TypeError:
    return TypeError(f"{what} must be {expected}, not {type(value).__name__}")


def integer(value: Any, what: str, bits: int = 64, *, signed: bool = True) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise wrong_type(what, "an integer", value)
    least = -(2 ** (bits - 1)) if signed else 0
    if not least <= operator.index(value) < least + 2**bits:
        raise InvalidArgument(f"{what} is out of range: {value}")
    return operator.index(value)


def real(value: Any, what: str) -> float:
    if not isinstance(value, numbers.Real):
        raise wrong_type(what, "a number", value)
    return float(value)


def flag(value: Any, what: str) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise wrong_type(what, "True or False", value)
    return bool(value)


def name(value: Any, what: str) -> bytes:
    if not isinstance(value, str):
        raise wrong_type(what, "a str", value)
    if "\0" in value:
        raise InvalidArgument(f"{what} holds a NUL")
    return value.encode(errors="surrogateescape")


def read_name(value: bytes) -> str:
    return value.decode(errors="surrogateescape")


def path(value: Any, what: str) -> bytes:
    """Absolute, so that it means the same file after a change of folder, and never standard input."""
    if not isinstance(value, (str, os.PathLike)):
        raise wrong_type(what, "a path", value)
    encoded = os.fsencode(value)
    if not encoded or b"\0" in encoded:
        raise InvalidArgument(f"{what} is empty, or holds a NUL")
    return encoded if os.path.isabs(encoded) else os.path.join(os.getcwdb(), encoded)


def text(value: Any, what: str) -> Text:
    if not isinstance(value, str):
        raise wrong_type(what, "a str", value)
    encoded = value.encode()
    return Text(encoded, len(encoded))


def several(values: Any, what: str) -> list[Any]:
    """Refuses one text or one file, which would otherwise pass for a list of its characters."""
    if isinstance(values, (str, *BYTES)) or not isinstance(values, Iterable):
        raise wrong_type(what, "a list", values)
    return list(values)
