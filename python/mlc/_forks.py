"""Locks that no other thread holds when the process forks.

A child could never take such a lock, and what it guards would be half changed. So a fork waits for each. No thread
may take one of these while it holds another.
"""

from __future__ import annotations

import os
import threading
import time
import weakref

_locks: set[weakref.ref[threading.RLock]] = set()
_one_fork = threading.RLock()
# What each thread that is about to fork has taken.
_taken: dict[int, list[threading.RLock]] = {}


class Lock:
    """Used as `with lock.turn():`. Python's own lock does the entering, which Ctrl-C cannot leave half done."""

    def __init__(self) -> None:
        # Re-entrant, for a signal handler that saves the state of the session that it has interrupted.
        self._lock = threading.RLock()
        _locks.add(weakref.ref(self._lock, _locks.discard))

    def turn(self) -> threading.RLock:
        # Locks are not fair, so a thread that calls in a loop could keep a fork waiting for ever.
        if _taken:
            time.sleep(0.001)
        return self._lock


def _take_all() -> None:
    taken = _taken[threading.get_ident()] = []
    waiting = {_one_fork}
    while waiting:
        for lock in waiting:
            lock.acquire()
            taken.append(lock)
        # Other threads may have made more meanwhile.
        waiting = {each for reference in tuple(_locks) if (each := reference()) is not None}.difference(taken)


def _release_all() -> None:
    for lock in reversed(_taken.pop(threading.get_ident(), [])):
        lock.release()


def _resume_child() -> None:
    _release_all()
    _taken.clear()


os.register_at_fork(before=_take_all, after_in_parent=_release_all, after_in_child=_resume_child)
