"""Finds models by name, and loads them so that Ctrl-C works meanwhile."""

from __future__ import annotations

import atexit
import ctypes
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from mlc import _arguments
from mlc._library import Progress, create, library

T = TypeVar("T")

_abandoned: list[Future[Any]] = []
_loader = threading.local()


def model_name(model: Any) -> bytes:
    """A name that means the same model in another process."""
    if isinstance(model, str) and model.startswith("hf:"):
        return _arguments.name(model, "the model's name")
    return _arguments.path(model, "the model")


def fetch(name: bytes) -> bytes:
    """Downloads a model of the Hub. Any other name stays as it is."""
    is_abandoned = getattr(_loader, "is_abandoned", lambda: False)
    return _take_path(library.mlcFetchModel, name, Progress(lambda *_: not is_abandoned()), None)


def find_file(name: bytes) -> bytes:
    return _take_path(library.mlcFindModelFile, fetch(name))


def _take_path(function: Any, *arguments: Any) -> bytes:
    path = create("Task", function, *arguments)
    return ctypes.string_at(path.address)


def interruptibly(load: Callable[[], T]) -> T:
    """Nothing stops a compilation, so the main thread only waits for one. One that it abandons still fills the cache."""
    if threading.current_thread() is not threading.main_thread():
        return load()
    outcome: Future[T] = Future()

    def work() -> None:
        _loader.is_abandoned = lambda: outcome in _abandoned
        try:
            outcome.set_result(load())
        except BaseException as error:  # noqa: BLE001 (the waiting thread raises it)
            outcome.set_exception(error)

    thread = threading.Thread(target=work, name="mlc-load", daemon=True)
    try:
        thread.start()
        outcome.exception()
    except BaseException:
        if thread.ident is not None and not outcome.done():
            _abandoned.append(outcome)
            outcome.add_done_callback(_abandoned.remove)
        raise
    thread.join()
    return outcome.result()


@atexit.register
def _wait_for_abandoned() -> None:
    """C's `exit` would destroy what they use. A script that ends on KeyboardInterrupt dies of the signal instead."""
    if type(getattr(sys, "last_value", None)) is not KeyboardInterrupt or hasattr(sys, "ps1"):
        for outcome in _abandoned.copy():
            outcome.exception()


os.register_at_fork(after_in_child=_abandoned.clear)
