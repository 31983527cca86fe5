"""Transcribes speech."""

from __future__ import annotations

import ctypes
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mlc import _arguments, _forks, _library, _tensors
from mlc._arguments import Bytes, FilePath
from mlc._errors import InvalidArgument
from mlc._library import Handle, create, library
from mlc._options import Options
from mlc._task import Task

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from typing_extensions import Unpack

_NO_LIMIT = -1


@dataclass(frozen=True)
class Segment:
    start: float
    """In seconds."""
    end: float
    text: str


@dataclass(frozen=True)
class Transcript:
    text: str
    language: str
    segments: list[Segment]


class Transcriber(Task):
    """A Whisper model. Threads take turns."""

    def __init__(self, model: FilePath, **options: Unpack[Options]) -> None:
        super().__init__(model, options)

    @property
    def sample_rate(self) -> int:
        """The samples a second that an array must have."""
        return self._sample_rate

    def transcribe(
        self, recording: FilePath | Bytes | ArrayLike, language: str | None = None, *, timestamps: bool = False
    ) -> Transcript:
        """`recording` is the path or the bytes of a sound file, or a vector of floats from -1 to 1.

        `language` is a code such as "en", and is otherwise detected. A recording that fits the model's window is one
        segment, unless `timestamps` is set.
        """
        code = None if language is None else _arguments.name(language, "the language")
        timed = _arguments.flag(timestamps, "timestamps")
        samples = self._read(recording)
        text, segments = "", []
        pointer = ctypes.POINTER(_library.Segment)()
        with self._lock.turn():
            self._transcriber.call(library.mlcTranscriberStart, samples.ctypes.data, len(samples), code, timed)
            while True:
                self._transcriber.call(library.mlcTranscriberNext, ctypes.byref(pointer))
                if not pointer:
                    break
                words = pointer.contents.text.read()
                text += words
                segments.append(Segment(pointer.contents.start, pointer.contents.end, words.strip()))
            return Transcript(text.strip(), library.mlcTranscriberLanguage(self._transcriber).decode(), segments)

    def _load(self, path: bytes, options: Handle) -> None:
        self._transcriber = create("Transcriber", library.mlcTranscriberLoad, path, options)
        self._sample_rate: int = library.mlcTranscriberSampleRate(self._transcriber)
        self._lock = _forks.Lock()

    def _read(self, recording: Any) -> np.ndarray:
        if isinstance(recording, (str, os.PathLike)):
            path = _arguments.path(recording, "the recording")
            return _tensors.adopt(create("Task", library.mlcSoundRead, path, self._sample_rate))
        if isinstance(recording, _arguments.BYTES):
            content = bytes(recording)
            decoded = create("Task", library.mlcSoundDecode, content, len(content), self._sample_rate, _NO_LIMIT)
            return _tensors.adopt(decoded)
        samples = _tensors.to_array(recording, "the recording", "float32")
        if samples.ndim != 1 or samples.dtype.kind != "f":
            found = f"{samples.dtype} of shape {samples.shape}"
            raise InvalidArgument(f"samples must be one vector of floats from -1 to 1, not {found}")
        return samples.astype(np.float32, copy=False)
