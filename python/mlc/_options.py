"""The keywords that say how a model is compiled."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from mlc import _arguments, _tensors
from mlc._errors import InvalidArgument
from mlc._library import Handle, create, library


class Options(TypedDict, total=False):
    """The keywords that every class takes with its model. None leaves one at its default."""

    threads: int | None
    """By default, one for each core that the process may use."""
    cache: bool | None
    """Whether compilations are kept on disk."""
    precision: Literal["f32", "bf16", "int8", "int4"] | None
    strict_math: bool | None
    """Leaves out the rewrites whose error can exceed that of a plain sum."""
    optimize: bool | None
    """False compiles plain serial loops."""
    target_cpu: str | None
    target_cores: int | None
    separate_temporaries: bool | None
    shapes: Mapping[str, Sequence[int | None]] | None
    """Fixes the sizes of inputs. None or -1 leaves one open."""
    values: Mapping[str, Any] | None
    """Fixes the values of inputs that a rank or an axis depends on."""
    state: Mapping[str, str] | None
    """Makes each result the next call's input. `*` matches the same text in both names."""
    slices: Mapping[str, tuple[int, int, int]] | None
    """Computes only a part of results: an axis, a start and a size."""


_PRECISIONS = ("f32", "bf16", "int8", "int4")
_FLAGS = {
    "cache": library.mlcOptionsSetCache,
    "optimize": library.mlcOptionsSetOptimize,
    "separate_temporaries": library.mlcOptionsSetSeparateTemporaries,
    "strict_math": library.mlcOptionsSetStrictMath,
}


def _pin_shape(handle: Handle, name: bytes, shape: Any) -> None:
    sizes = [
        -1 if size is None else _arguments.integer(size, "a size") for size in _arguments.several(shape, "a shape")
    ]
    library.mlcOptionsPinShape(handle, name, len(sizes), _tensors.sizes(sizes))


def _bind_value(handle: Handle, name: bytes, value: Any) -> None:
    array = _tensors.to_array(value, f"the value of {_arguments.read_name(name)!r}")
    library.mlcOptionsBindInput(handle, name, _tensors.describe(array))


def _add_state(handle: Handle, result: bytes, input_name: Any) -> None:
    library.mlcOptionsAddState(handle, result, _arguments.name(input_name, "the input of a piece of state"))


def _slice_result(handle: Handle, name: bytes, part: Any) -> None:
    numbers = _arguments.several(part, "a slice")
    if len(numbers) != 3:
        raise InvalidArgument(f"a slice is (axis, start, size), not {part}")
    axis, start, size = (_arguments.integer(number, "a number of a slice") for number in numbers)
    library.mlcOptionsSliceResult(handle, name, _arguments.integer(axis, "the axis of a slice", 32), start, size)


_MAPPINGS = {"shapes": _pin_shape, "values": _bind_value, "state": _add_state, "slices": _slice_result}


def _apply(handle: Handle, key: str, value: Any) -> None:
    if key in _FLAGS:
        _FLAGS[key](handle, _arguments.flag(value, key))
    elif key in _MAPPINGS:
        for name, entry in value.items():
            _MAPPINGS[key](handle, _arguments.name(name, f"a name in {key}"), entry)
    elif key == "threads":
        library.mlcOptionsSetThreads(handle, _arguments.integer(value, key, 32))
    elif key == "target_cores":
        library.mlcOptionsSetTargetCores(handle, _arguments.integer(value, key, 32))
    elif key == "target_cpu":
        library.mlcOptionsSetTargetCpu(handle, _arguments.name(value, key))
    elif key == "precision":
        if value not in _PRECISIONS:
            raise InvalidArgument(f"the precision is {value!r}, expected one of {', '.join(_PRECISIONS)}")
        library.mlcOptionsSetPrecision(handle, _PRECISIONS.index(value))


def settle(options: Mapping[str, Any]) -> dict[str, Any]:
    """A copy that can be pickled, which the caller's later changes do not reach."""
    settled = {}
    for key, value in options.items():
        if key not in Options.__annotations__:
            raise TypeError(f"there is no option {key!r}; the options are {', '.join(Options.__annotations__)}")
        if value is None:
            continue
        if key in _MAPPINGS and not isinstance(value, Mapping):
            raise _arguments.wrong_type(key, "a dict", value)
        settled[key] = copy.deepcopy(dict(value)) if key in _MAPPINGS else value
    return settled


def create_options(settled: Mapping[str, Any]) -> Handle:
    handle = create("Options", library.mlcOptionsCreate)
    for key, value in settled.items():
        _apply(handle, key, value)
    return handle
