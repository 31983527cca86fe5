"""A compiled model's signature, and the calling of its functions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mlc import _arguments, _native, _tensors
from mlc._errors import InvalidArgument
from mlc._library import Handle, library
from mlc._source import Source
from mlc._values import SparseValue, Value, read_result, read_value


def list_names(names: Any) -> str:
    return ", ".join(map(repr, names)) or "none"


def check_feed(feed: Any, input_names: Sequence[str]) -> None:
    if not isinstance(feed, Mapping):
        raise _arguments.wrong_type("input_feed", "a dict from names to tensors", feed)
    if unknown := [name for name in feed if name not in input_names]:
        raise InvalidArgument(f"there is no input {list_names(unknown)}; the inputs are {list_names(input_names)}")
    if missing := [name for name in input_names if name not in feed]:
        raise InvalidArgument(f"the feed lacks input {list_names(missing)}")


class Function:
    """Works out beforehand all that it can, since a small model takes less time than a few lines of Python."""

    def __init__(self, index: int, inputs: list[Value], results: list[Value]) -> None:
        self.inputs = inputs
        self.results = results
        self._index = index
        self._input_names = [value.name for value in inputs]
        self._input_set = set(self._input_names)
        self._sparse_inputs = [position for position, value in enumerate(inputs) if isinstance(value, SparseValue)]
        self._all_results = list(range(len(results)))
        self._result_positions = {value.name: position for position, value in enumerate(results)}
        self._layouts = tuple((value.fixed_shape, _tensors.dtype_named(value.element)) for value in results)
        self._presents = any(value.present for value in results)

    def call(self, session: int, output_names: Sequence[str] | None, feed: Mapping[str, Any]) -> list[Any]:
        if type(feed) is not dict or feed.keys() != self._input_set:
            check_feed(feed, self._input_names)
        inputs = [feed[name] for name in self._input_names]
        for position in self._sparse_inputs:
            inputs[position] = self._convert(position, inputs[position])
        wanted = self._find_results(output_names) if output_names else self._all_results
        arrays = _native.call(session, self._index, inputs, self._convert, self._layouts, wanted)
        return self._present(wanted, arrays) if self._presents else arrays

    def _convert(self, position: int, value: Any) -> np.ndarray:
        return self.inputs[position].convert(value)

    def _find_results(self, names: Sequence[str]) -> list[int]:
        if isinstance(names, str):
            raise _arguments.wrong_type("output_names", "a list", names)
        try:
            return [self._result_positions[name] for name in names]
        except KeyError as error:
            known = list_names(self._result_positions)
            raise InvalidArgument(f"there is no output {error}; the outputs are {known}") from None

    def _present(self, wanted: list[int], arrays: list[np.ndarray]) -> list[Any]:
        presenters = (self.results[position].present for position in wanted)
        return [present(array) if present else array for present, array in zip(presenters, arrays)]


class Model:
    """It never changes, so sessions and threads share it."""

    def __init__(self, handle: Handle, source: Source) -> None:
        self.handle = handle
        self.labels = self._read_names(library.mlcModelLabelCount, library.mlcModelLabel)
        self.score_names = self._read_names(library.mlcModelScoreNameCount, library.mlcModelScoreName)
        self.state = [read_value(info) for info in self._read_infos(library.mlcModelStateCount, library.mlcModelState)]
        declarations = source.read_declarations() if self.labels or self.score_names else None
        declared_types = {output.name: output.type for output in declarations.outputs} if declarations else {}
        names = self._read_names(library.mlcModelFunctionCount, library.mlcModelFunctionName)
        self.functions = {name: self._read_function(index, declared_types) for index, name in enumerate(names)}
        self._usual_function = self.functions[names[0]] if len(names) == 1 else self.functions.get("main")

    def find_function(self, name: str | None) -> Function:
        function = self._usual_function if name is None else self.functions.get(name)
        if function is None:
            problem = "choose one with function=" if name is None else f"there is no function {name!r}"
            raise InvalidArgument(f"{problem}; the model's functions are {list_names(self.functions)}")
        return function

    def find_state(self, name: str) -> int:
        names = [value.name for value in self.state]
        if name not in names:
            raise InvalidArgument(f"there is no state {name!r}; the model has {list_names(names)}")
        return names.index(name)

    def _read_names(self, count: Callable[..., int], get: Callable[..., bytes]) -> list[str]:
        return [_arguments.read_name(get(self.handle, index)) for index in range(count(self.handle))]

    def _read_infos(self, count: Callable[..., int], get: Callable[..., Any], *function: int) -> list[Any]:
        return [get(self.handle, *function, index).contents for index in range(count(self.handle, *function))]

    def _read_function(self, index: int, declared_types: Mapping[str, str]) -> Function:
        inputs = [
            read_value(info) for info in self._read_infos(library.mlcModelInputCount, library.mlcModelInput, index)
        ]
        results = [
            read_result(info, declared_types.get(_arguments.read_name(info.name), ""), self.labels, self.score_names)
            for info in self._read_infos(library.mlcModelResultCount, library.mlcModelResult, index)
        ]
        return Function(index, inputs, results)
