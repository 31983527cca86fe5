"""What programs that were written for ONNX Runtime name beside InferenceSession."""

from __future__ import annotations

import enum
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from mlc import _arguments
from mlc._errors import InvalidArgument
from mlc._library import Handle, library

_PROVIDER = "CPUExecutionProvider"


@dataclass(frozen=True)
class NodeArg:
    """An input, an output or a piece of state."""

    name: str
    type: str
    """Such as "tensor(float)"."""
    shape: list[Any]
    """An int for each fixed size. An open one has its name, or else None."""


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class _Settings:
    """Takes only the attributes that its class has, so that no setting is silently lost."""

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and not hasattr(type(self), name):
            raise AttributeError(f"mlc does not support {type(self).__name__}.{name}")
        super().__setattr__(name, value)


class SessionOptions(_Settings):
    """mlc follows `intra_op_num_threads`. The others tune only ONNX Runtime's speed or logs, and have no effect."""

    intra_op_num_threads = 0
    inter_op_num_threads = 0
    execution_mode = ExecutionMode.ORT_SEQUENTIAL
    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_cpu_mem_arena = True
    enable_mem_pattern = True
    enable_mem_reuse = True
    use_deterministic_compute = False
    log_severity_level = -1
    log_verbosity_level = 0
    logid = ""
    # These two must stay as they are, since mlc would write no file.
    enable_profiling = False
    optimized_model_filepath = ""

    def add_session_config_entry(self, key: str, value: str) -> None:
        if key not in ("session.intra_op.allow_spinning", "session.inter_op.allow_spinning"):
            raise InvalidArgument(f"mlc does not support the session's entry {key!r}")


# Keeps `terminate` from reaching a session that has gone on to another call.
_cancelling = threading.RLock()


def _renew_lock() -> None:
    global _cancelling
    _cancelling = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)


class RunOptions(_Settings):
    """While `terminate` is set, the calls that were given these options raise Cancelled."""

    log_severity_level = -1
    log_verbosity_level = 0
    logid = ""

    def __init__(self) -> None:
        self._terminate = False
        self._running: set[Handle] = set()

    @property
    def terminate(self) -> bool:
        return self._terminate

    @terminate.setter
    def terminate(self, value: bool) -> None:
        with _cancelling:
            self._terminate = bool(value)
            for session in self._running:
                library.mlcSessionSetCancelled(session, self._terminate)

    @contextmanager
    def _control(self, session: Handle) -> Iterator[None]:
        try:
            with _cancelling:
                self._running.add(session)
                library.mlcSessionSetCancelled(session, self._terminate)
            yield
        finally:
            with _cancelling:
                self._running.discard(session)
                library.mlcSessionSetCancelled(session, False)


def get_available_providers() -> list[str]:
    return [_PROVIDER]


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(severity: int) -> None:
    """mlc logs nothing at any level."""


def check_providers(providers: Sequence[Any] | None) -> None:
    """As in ONNX Runtime, a provider that is missing gives way to the next."""
    names = [each if isinstance(each, str) else each[0] for each in _arguments.several(providers or [], "providers")]
    if names and _PROVIDER not in names:
        raise InvalidArgument(f"mlc has only the {_PROVIDER}, which is not among {names}")


def read_threads(options: SessionOptions) -> int:
    # ONNX Runtime's own class does not show all that was set on it, such as weights that replace the model's.
    if not isinstance(options, SessionOptions):
        raise TypeError(f"sess_options must be an mlc.SessionOptions, not {type(options)}")
    for name in ("enable_profiling", "optimized_model_filepath"):
        if getattr(options, name):
            raise InvalidArgument(f"mlc does not support SessionOptions.{name}")
    return options.intra_op_num_threads
