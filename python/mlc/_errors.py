"""An exception for each status of the C API."""

from __future__ import annotations

from typing import NoReturn


class Error(Exception):
    """Any failure that mlc reports."""

    index: int | None = None
    """Which of several texts or pictures it is about."""


class InvalidArgument(Error, ValueError):
    """A tensor, name or option does not fit."""


class InvalidModel(Error):
    """The model is malformed, or cannot run here."""


class InvalidState(Error):
    """A state file is unusable, or a failed call left the state torn."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class RunError(Error, RuntimeError):
    """The model failed a check while it ran."""


class OutOfMemory(Error, MemoryError):
    """The system refused an allocation."""


class InternalError(Error):
    """A bug in mlc."""


class Cancelled(Error):
    """RunOptions.terminate stopped the call."""


class TooLong(InvalidArgument):
    """A text has more tokens than the model takes."""


_BY_STATUS: dict[int, type[Error]] = {
    1: InvalidArgument,
    2: InvalidModel,
    3: InvalidState,
    4: FileError,
    5: RunError,
    6: OutOfMemory,
    7: InternalError,
    8: Cancelled,
    9: TooLong,
}


def raise_error(status: int, message: bytes, text_index: int = -1) -> NoReturn:
    error = _BY_STATUS.get(status, Error)(message.decode(errors="replace"))
    raise about(error, "text", text_index) if text_index >= 0 else error


def about(error: Error, kind: str, index: int) -> Error:
    """Makes an error say which of several inputs it is about."""
    error.args = (f"{kind} {index}: {error}",)
    error.index = index
    return error
