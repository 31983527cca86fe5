"""InferenceSession, which calls one model."""

from __future__ import annotations

import copy
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from mlc import _arguments, _loading, _onnxruntime, _tensors
from mlc._arguments import Bytes, FilePath
from mlc._errors import InvalidArgument
from mlc._library import Tensor, library
from mlc._model import Model
from mlc._onnxruntime import NodeArg, RunOptions, SessionOptions
from mlc._options import Options, create_options, settle
from mlc._runner import Runner
from mlc._source import InputsNeeded, Source
from mlc._variants import Variants

if TYPE_CHECKING:
    from typing_extensions import Unpack


class InferenceSession:
    """A compiled model with its state. Any number of threads may use it at once.

    `path_or_bytes` is a file of ONNX, of MLIR or from `mlc compile`, the bytes of one, a folder, or
    "hf:OWNER/NAME[:FILE]". `format` holds bytes to one format. `function` is the one to call where the model has
    several. The other keywords are those of Options.
    """

    def __init__(
        self,
        path_or_bytes: FilePath | Bytes,
        sess_options: SessionOptions | None = None,
        providers: Sequence[str | tuple[str, Mapping[str, Any]]] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        function: str | None = None,
        format: Literal["onnx", "onnxtxt", "mlir"] | None = None,
        **options: Unpack[Options],
    ) -> None:
        _onnxruntime.check_providers(providers)
        settled = settle(options)
        if sess_options is not None:
            settled.setdefault("threads", _onnxruntime.read_threads(sess_options))
        self._open(Source.of(path_or_bytes, format), function, settled)

    def _open(self, source: Source, function: str | None, options: Mapping[str, Any]) -> None:
        self._source = source
        self._function = function
        self._options = options
        self._compiled: Runner | Variants = _loading.interruptibly(lambda: _compile(source.locate(), options))
        if function is not None and isinstance(self._compiled, Runner):
            self._compiled.model.find_function(function)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
        *,
        function: str | None = None,
    ) -> list[Any]:
        """Gives the named outputs, or else all of them, as new arrays."""
        runner = self._compiled
        if not isinstance(runner, Runner):
            runner = runner.find(input_feed)
            # State belongs to one compilation, so there can be no other.
            if runner.model.state:
                self._compiled = runner
        called = runner.model.find_function(function or self._function)
        return runner.run(called, output_names, input_feed, run_options)

    def get_inputs(self, function: str | None = None) -> list[NodeArg]:
        if isinstance(self._compiled, Variants):
            return copy.deepcopy(self._compiled.declarations.inputs)
        return [value.describe() for value in self._model.find_function(function or self._function).inputs]

    def get_outputs(self, function: str | None = None) -> list[NodeArg]:
        if isinstance(self._compiled, Variants):
            return copy.deepcopy(self._compiled.declarations.outputs)
        return [value.describe() for value in self._model.find_function(function or self._function).results]

    def get_providers(self) -> list[str]:
        return _onnxruntime.get_available_providers()

    def get_functions(self) -> list[str]:
        return list(self._model.functions)

    def get_labels(self) -> list[str]:
        """The texts that a classifier's results stand for, where a compiled file gives only their numbers."""
        return list(self._model.labels)

    def get_score_names(self) -> list[str]:
        """What each of a classifier's scores stands for."""
        return list(self._model.score_names)

    def get_state(self) -> list[NodeArg]:
        return [value.describe() for value in self._model.state]

    def read_state(self, name: str) -> np.ndarray:
        """A copy of a piece of state."""
        runner, tensor = self._runner, Tensor()
        with runner.lock.turn():
            library.mlcSessionReadState(runner.session, runner.model.find_state(name), tensor)
            return _tensors.view(tensor).copy()

    def write_state(self, name: str, value: Any) -> None:
        runner = self._runner
        index = runner.model.find_state(name)
        array = runner.model.state[index].convert(value, "state")
        with runner.lock.turn():
            library.mlcSessionWriteState(runner.session, index, _tensors.describe(array))

    def truncate_state(self, names: str, axis: int, size: int) -> None:
        """Keeps the first `size` positions along `axis` of all state that fits `names`, where `*` is any text."""
        self._use_state(
            library.mlcSessionTruncateState,
            _arguments.name(names, "names"),
            _arguments.integer(axis, "axis", 32),
            _arguments.integer(size, "size"),
        )

    def reset_state(self) -> None:
        # Until a model is compiled, its state has not left its initial values.
        if isinstance(self._compiled, Runner):
            self._use_state(library.mlcSessionResetState)

    def save_state(self, path: FilePath) -> None:
        self._use_state(library.mlcSessionSaveState, _arguments.path(path, "the state file"))

    def load_state(self, path: FilePath) -> None:
        self._use_state(library.mlcSessionLoadState, _arguments.path(path, "the state file"))

    def __copy__(self) -> InferenceSession:
        """Shares the code and the weights, and copies the state."""
        clone = object.__new__(type(self))
        clone.__dict__.update(self.__dict__)
        clone._compiled = self._compiled.clone()
        return clone

    def __getstate__(self) -> dict[str, Any]:
        options, state = self._options, None
        if isinstance(self._compiled, Runner) and self._model.state:
            options = self._compiled.options
            with tempfile.TemporaryDirectory() as folder:
                self.save_state(Path(folder, "state"))
                state = Path(folder, "state").read_bytes()
        source = (self._source.name, self._source.content)
        return {"source": source, "function": self._function, "options": options, "state": state}

    def __setstate__(self, pickled: Mapping[str, Any]) -> None:
        self._open(Source(*pickled["source"]), pickled["function"], pickled["options"])
        if pickled["state"] is not None:
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "state").write_bytes(pickled["state"])
                self.load_state(Path(folder, "state"))

    @property
    def _runner(self) -> Runner:
        if isinstance(self._compiled, Variants):
            raise InvalidArgument(f"{self._compiled.reason}; give it with values= or shapes=")
        return self._compiled

    @property
    def _model(self) -> Model:
        return self._runner.model

    def _use_state(self, function: Any, *arguments: Any) -> None:
        runner = self._runner
        with runner.lock.turn():
            function(runner.session, *arguments)


def _compile(source: Source, options: Mapping[str, Any]) -> Runner | Variants:
    loaded = source.load(options)
    if isinstance(loaded, InputsNeeded):
        return Variants(source, options, loaded)
    return Runner(Model(loaded, source), options)


def compile_to_file(model: FilePath, output: FilePath, **options: Unpack[Options]) -> None:
    """Writes code and weights as one file, as `mlc compile` does."""
    name, path = _loading.model_name(model), _arguments.path(output, "the output")
    handle = create_options(settle(options))
    _loading.interruptibly(lambda: library.mlcCompileToFile(_loading.find_file(name), handle, path))
