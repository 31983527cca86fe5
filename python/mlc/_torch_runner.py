"""Runs a graph's core on mlc, with its weights as constants.

Dynamo passes weights as arguments, and uses one graph for every instance of a class. mlc is fast only
if it can fold and pack them. So a runner keeps a session for each set of weights that it is given.
"""

from __future__ import annotations

import tempfile
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx
import torch

from mlc import Error, InferenceSession, _arguments, _forks
from mlc._options import create_options
from mlc._torch_onnx import save
from mlc._torch_split import Core, Unsupported
from mlc._torch_weights import Snapshot, addresses_of

_Precision = Literal["f32", "bf16", "int8", "int4"]

# A session whose weights change within this many calls was not worth compiling. After a few such in a row,
# the weights that changed become inputs.
_WORTHWHILE_CALLS = 8
_MOST_WASTED_SESSIONS = 3
# More than the layers of any model, which may all share a graph.
_MOST_SESSIONS = 256
# Of a result's largest number, by the graph's narrowest type. These catch a wrong translation, not rounding.
_TOLERANCES = {torch.float64: 1e-9, torch.float32: 1e-3, torch.float16: 3e-2, torch.bfloat16: 1e-1}


@dataclass(frozen=True)
class Settings:
    """The `options` of `torch.compile`."""

    precision: _Precision = "f32"
    strict_math: bool = False
    freeze: bool = True

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Settings:
        known = [field.name for field in fields(cls)]
        for name in options:
            if name not in known:
                raise ValueError(f"mlc has no option {name!r}, only {', '.join(known)}")
        settings = cls(**options)
        # Later, a bad value would pass for a graph that mlc refuses.
        create_options({"precision": settings.precision, "strict_math": settings.strict_math})
        _arguments.flag(settings.freeze, "freeze")
        return settings


class _Binding:
    """A session, and the weights that are in it. The session goes when one of them is freed."""

    def __init__(self, session: InferenceSession, weights: Sequence[torch.Tensor], inputs: dict[str, int]) -> None:
        # The snapshot must not refer back to this object, or dropping it would leave the session to the collector.
        self._held = held = [session]
        self.snapshot = Snapshot(weights, on_free=held.clear)
        self.inputs = inputs
        """The argument that each of the session's inputs takes."""
        self.calls = 0

    @property
    def session(self) -> InferenceSession | None:
        return next(iter(self._held), None)


class Runner:
    """Is called as the core is. It raises `Unsupported` if mlc refuses the core, or disagrees with PyTorch."""

    def __init__(self, core: Core, model: onnx.ModelProto, settings: Settings) -> None:
        self._reference = core.module
        self._model = model
        self._settings = settings
        self._frozen = core.weights if settings.freeze else []
        self._bindings: dict[tuple[int, ...], _Binding] = {}
        self._wasted_sessions = 0
        self._lock = _forks.Lock()
        values = [node.meta.get("val") for node in core.module.graph.nodes]
        self._tolerance = max(_TOLERANCES.get(getattr(value, "dtype", None), 0.0) for value in values)

    def __call__(self, *arguments: Any) -> Sequence[torch.Tensor]:
        with self._lock.turn():
            binding = self._find(arguments)
            if binding is None:
                return self._bind(arguments)
            binding.calls += 1
            session = binding.session
        assert session is not None, "the arguments keep the weights alive"
        try:
            return _run(session, binding.inputs, arguments)
        except Error as error:
            # Such as an index out of range, for which the caller expects PyTorch's own exception.
            self._reference(*arguments)
            raise Unsupported(str(error)) from error

    def _find(self, arguments: Sequence[Any]) -> _Binding | None:
        weights = [arguments[index] for index in self._frozen]
        binding = self._bindings.get(addresses_of(weights))
        return binding if binding and binding.session and binding.snapshot.is_unwritten(weights) else None

    def _bind(self, arguments: Sequence[Any]) -> Sequence[torch.Tensor]:
        """Compiles for these weights, and makes the first call."""
        expected = self._reference(*arguments)
        self._thaw_untracked(arguments)
        self._retire_predecessors(arguments)
        weights = {index: arguments[index] for index in self._frozen}
        inputs = {value.name: index for index, value in enumerate(self._model.graph.input) if index not in weights}
        try:
            with tempfile.TemporaryDirectory(prefix="mlc-") as folder:
                path = save(self._model, weights, Path(folder))
                # The error of a narrow precision would hide that of a wrong translation.
                session = self._compile(path, "f32")
                results = _run(session, inputs, arguments)
                for result, wanted in zip(results, expected):
                    self._verify(result, wanted)
                if self._settings.precision != "f32":
                    del session
                    session = self._compile(path, self._settings.precision)
                    results = _run(session, inputs, arguments)
        except Error as error:
            raise Unsupported(str(error)) from error
        binding = _Binding(session, list(weights.values()), inputs)
        self._bindings[binding.snapshot.addresses] = binding
        return results

    def _compile(self, path: Path, precision: _Precision) -> InferenceSession:
        session = InferenceSession(
            path,
            # Dynamo makes a new graph when this changes.
            threads=torch.get_num_threads(),
            precision=precision,
            strict_math=self._settings.strict_math,
            # The cache goes by a file's path, and this one never comes again.
            cache=False,
        )
        # This refuses a model that would be compiled for each call's shapes, by when its file is gone.
        session.get_functions()
        return session

    def _verify(self, result: torch.Tensor, expected: torch.Tensor) -> None:
        if (result.shape, result.dtype) != (expected.shape, expected.dtype):
            raise Unsupported(
                f"its translation gives {result.dtype} {list(result.shape)} for {expected.dtype} {list(expected.shape)}"
            )
        if not expected.numel():
            return
        if expected.is_floating_point():
            largest = expected.nan_to_num(0, 0, 0).abs().max().item()
            agrees = torch.allclose(result, expected, rtol=0, atol=self._tolerance * largest, equal_nan=True)
        else:
            agrees = torch.equal(result, expected)
        if not agrees:
            raise Unsupported("its first result differs from PyTorch's")

    def _thaw_untracked(self, arguments: Sequence[Any]) -> None:
        untracked = [index for index in self._frozen if arguments[index].is_inference()]
        if any(isinstance(arguments[index], torch.nn.Parameter) for index in untracked):
            _warn_of_inputs("parameters made under torch.inference_mode(), whose changes PyTorch does not count")
        self._thaw(untracked)

    def _retire_predecessors(self, arguments: Sequence[Any]) -> None:
        """Drops the sessions for earlier states of this instance, and for instances that are gone."""
        weights = [arguments[index] for index in self._frozen]
        addresses = addresses_of(weights)
        changed: set[int] = set()
        for key, binding in list(self._bindings.items()):
            shared = sum(old == new for old, new in zip(key, addresses))
            if binding.session is None or 2 * shared >= len(weights):
                del self._bindings[key]
                self._wasted_sessions = self._wasted_sessions + 1 if binding.calls < _WORTHWHILE_CALLS else 0
                changed.update(self._frozen[index] for index in binding.snapshot.changes(weights))
        if len(self._bindings) >= _MOST_SESSIONS:
            changed = set(self._frozen)
        elif self._wasted_sessions < _MOST_WASTED_SESSIONS:
            return
        if changed:
            _warn_of_inputs(f"{len(changed)} of a graph's weights, which keep changing")
        self._wasted_sessions = 0
        self._thaw(list(changed))

    def _thaw(self, indices: Sequence[int]) -> None:
        if indices:
            self._frozen = [index for index in self._frozen if index not in indices]
            self._bindings.clear()


def _warn_of_inputs(weights: str) -> None:
    warnings.warn(f"mlc runs more slowly, since it cannot pack {weights}", RuntimeWarning, stacklevel=2)


def _run(session: InferenceSession, inputs: Mapping[str, int], arguments: Sequence[Any]) -> list[torch.Tensor]:
    results = session.run(None, {name: _to_input(arguments[index]) for name, index in inputs.items()})
    return list(map(_to_tensor, results))


def _to_input(argument: Any) -> Any:
    if isinstance(argument, torch.Tensor):
        return argument.detach()
    # The exporter's types for Python's numbers.
    return np.array(argument, np.float32 if isinstance(argument, float) else None)


def _to_tensor(result: np.ndarray) -> torch.Tensor:
    if result.dtype.name == "bfloat16":
        return torch.from_numpy(result.view(np.uint16)).view(torch.bfloat16)
    return torch.from_numpy(result)
