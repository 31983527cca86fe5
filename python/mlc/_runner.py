"""Lets any number of threads call a model, although each of the library's sessions serves one at a time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from mlc import _arguments, _forks
from mlc._library import Handle, create, library
from mlc._model import Function, Model
from mlc._onnxruntime import RunOptions


class Runner:
    """Calls take turns on one session if the model has state. Otherwise each has a session to itself."""

    def __init__(self, model: Model, options: Mapping[str, Any], session: Handle | None = None) -> None:
        self.model = model
        self.options = options
        """What the model was compiled with."""
        self.session = session or self._create_session()
        """Holds the state. `lock` guards it."""
        self.lock = _forks.Lock()
        # The GIL guards this. A session that is in a call is not here, so a forked child never meets it.
        self._idle: list[Handle] = []

    def clone(self) -> Runner:
        with self.lock.turn():
            session = create("Session", library.mlcSessionClone, self.session)
        return Runner(self.model, self.options, session)

    def run(
        self, function: Function, names: Sequence[str] | None, feed: Mapping[str, Any], options: RunOptions | None
    ) -> list[Any]:
        if self.model.state:
            with self.lock.turn():
                return _call(function, self.session, names, feed, options)
        try:
            session = self._idle.pop()
        except IndexError:
            session = self._create_session()
        try:
            return _call(function, session, names, feed, options)
        finally:
            self._idle.append(session)

    def _create_session(self) -> Handle:
        return create("Session", library.mlcSessionCreate, self.model.handle)


def _call(
    function: Function, session: Handle, names: Sequence[str] | None, feed: Mapping[str, Any], options: Any
) -> list[Any]:
    if options is None:
        return function.call(session.address, names, feed)
    if not isinstance(options, RunOptions):
        raise _arguments.wrong_type("run_options", "an mlc.RunOptions", options)
    with options._control(session):
        return function.call(session.address, names, feed)
