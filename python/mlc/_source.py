"""Where a session's model comes from, and its compilation."""

from __future__ import annotations

import ctypes
import itertools
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from mlc import _arguments, _loading
from mlc._errors import InvalidArgument, InvalidModel
from mlc._library import Handle, create, library
from mlc._onnxruntime import NodeArg
from mlc._options import create_options

_FORMATS = ("onnx", "onnxtxt", "mlir")


@dataclass
class InputsNeeded:
    """A rank or an axis depends on some inputs, so the model cannot be compiled without them."""

    reason: str
    needs_value: dict[str, bool]
    """For each of those inputs. If not, its shape is enough."""
    input_names: list[str]
    """Of all the inputs of a call."""


class Declarations(NamedTuple):
    """What an ONNX file says of its graph."""

    inputs: list[NodeArg]
    outputs: list[NodeArg]


@dataclass(frozen=True)
class Source:
    name: bytes
    content: bytes | None = None

    @staticmethod
    def of(model: Any, format: str | None) -> Source:
        if not isinstance(model, _arguments.BYTES):
            if format is not None:
                raise InvalidArgument("format= is for bytes; a file's name tells its format")
            return Source(_loading.model_name(model))
        content = bytes(model)
        # The library tells the other formats by their first bytes.
        if format is None and content[:4096].lstrip().startswith(b"<"):
            format = "onnxtxt"
        if format not in (None, *_FORMATS):
            raise InvalidArgument(f"the format is {format!r}, expected one of {', '.join(_FORMATS)}")
        return Source(f"model.{format}".encode() if format else b"model", content)

    def locate(self) -> Source:
        """The same with the name of a local file in place of a folder's or the Hub's."""
        return self if self.content is not None else Source(_loading.find_file(self.name))

    def read_stamp(self) -> tuple[int, ...] | None:
        """Changes when the file does. None for bytes, and for a file that is gone."""
        if self.content is not None or not os.path.exists(self.name):
            return None
        status = os.stat(self.name)
        return status.st_ino, status.st_size, status.st_mtime_ns

    def load(self, options: Mapping[str, Any]) -> Handle | InputsNeeded:
        handle = create_options(options)
        try:
            if self.content is None:
                return create("Model", library.mlcModelLoad, self.name, handle)
            return create("Model", library.mlcModelLoadFromMemory, self.content, len(self.content), self.name, handle)
        except InvalidModel as error:
            if not library.mlcNeededInput(0):
                raise
            return _read_needs(str(error))

    def read_declarations(self) -> Declarations | None:
        """None unless this is ONNX. It reads the whole file, so only models that need it pay."""
        content = self.content
        if content is None:
            with open(os.fsdecode(self.name), "rb") as file:
                content = file.read()
        is_text = self.name.lower().endswith((b".onnxtxt", b".onnxtext"))
        text = Handle("Task", library.mlcPythonDeclarations(content, len(content), is_text))
        if not text.address:
            return None
        graph = json.loads(ctypes.string_at(text.address))
        return Declarations(*([NodeArg(**value) for value in graph[side]] for side in Declarations._fields))


def _read_needs(reason: str) -> InputsNeeded:
    needs = [need.contents for need in itertools.takewhile(bool, map(library.mlcNeededInput, itertools.count()))]
    names = itertools.takewhile(lambda name: name is not None, needs[0].input_names)
    return InputsNeeded(
        reason,
        {_arguments.read_name(need.name): need.needs_value for need in needs},
        [_arguments.read_name(name) for name in names],
    )
