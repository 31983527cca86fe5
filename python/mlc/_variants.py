"""Models in which a rank or an axis depends on an input, and which are thus compiled when a call gives it."""

from __future__ import annotations

import copy
import os
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import numpy as np

from mlc import _forks, _loading, _tensors
from mlc._errors import FileError, InvalidModel
from mlc._model import Model, check_feed
from mlc._runner import Runner
from mlc._source import Declarations, InputsNeeded, Source

# Each has its own copy of the weights. One that is dropped comes back quickly from the cache on disk.
_MOST_KEPT = 8


class Variants:
    def __init__(self, source: Source, options: Mapping[str, Any], needed: InputsNeeded) -> None:
        declarations = source.read_declarations()
        if declarations is None:
            raise InvalidModel(needed.reason)
        inputs = [value for value in declarations.inputs if value.name in needed.input_names]
        self.declarations = Declarations(inputs, declarations.outputs)
        self.reason = needed.reason
        self._source = source
        self._stamp = source.read_stamp()
        self._options = options
        self._needed = needed
        self._needs_value = dict(needed.needs_value)
        self._kept: OrderedDict[Any, Runner] = OrderedDict()
        self._lock = _forks.Lock()

    def clone(self) -> Variants:
        clone = copy.copy(self)
        clone._needs_value, clone._kept, clone._lock = dict(self._needs_value), OrderedDict(), _forks.Lock()
        return clone

    def find(self, feed: Mapping[str, Any]) -> Runner:
        check_feed(feed, self._needed.input_names)
        with self._lock.turn():
            # State belongs to one compilation, so a thread that waited here must not make another.
            for runner in self._kept.values():
                if runner.model.state:
                    return runner
            # Once it has some inputs, a later node may ask for more.
            while True:
                arrays = {name: self._read(name, feed[name]) for name in self._needs_value}
                key = tuple(
                    (array.shape, array.dtype, array.tobytes()) if self._needs_value[name] else array.shape
                    for name, array in arrays.items()
                )
                if key in self._kept:
                    self._kept.move_to_end(key)
                    return self._kept[key]
                outcome = self._compile(self._fix(arrays))
                if isinstance(outcome, InputsNeeded):
                    self._add_needs(outcome)
                    continue
                self._kept[key] = outcome
                if len(self._kept) > _MOST_KEPT:
                    self._kept.popitem(last=False)

    def _read(self, name: str, value: Any) -> np.ndarray:
        declared = next(each.type for each in self.declarations.inputs if each.name == name)
        return _tensors.to_array(value, f"input {name!r}", _tensors.name_of_onnx(declared))

    def _fix(self, arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
        shapes, values = dict(self._options.get("shapes", {})), dict(self._options.get("values", {}))
        for name, array in arrays.items():
            if self._needs_value[name]:
                values[name] = array.copy()
            else:
                shapes[name] = array.shape
        return {**self._options, "shapes": shapes, "values": values}

    def _compile(self, options: Mapping[str, Any]) -> Runner | InputsNeeded:
        loaded = _loading.interruptibly(lambda: self._source.load(options))
        if self._source.read_stamp() != self._stamp:
            raise FileError(f"{os.fsdecode(self._source.name)} has changed since the session was made")
        return loaded if isinstance(loaded, InputsNeeded) else Runner(Model(loaded, self._source), options)

    def _add_needs(self, needed: InputsNeeded) -> None:
        before = dict(self._needs_value)
        for name, needs_value in needed.needs_value.items():
            self._needs_value[name] = needs_value or before.get(name, False)
        if self._needs_value == before:
            raise InvalidModel(needed.reason)
        self._kept.clear()
