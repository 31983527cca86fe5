"""What the classes that do whole jobs share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypedDict

import numpy as np

from mlc import _arguments, _loading
from mlc._arguments import FilePath
from mlc._errors import InvalidArgument
from mlc._library import Handle
from mlc._options import create_options, settle


class Task:
    """It pickles as its model's name and its options, and is loaded again from those."""

    def __init__(self, model: FilePath, options: Mapping[str, Any]) -> None:
        self._open(_loading.model_name(model), settle(options))

    def _open(self, name: bytes, options: Mapping[str, Any]) -> None:
        self._recipe = name, options
        handle = create_options(options)
        _loading.interruptibly(lambda: self._load(_loading.fetch(name), handle))

    def _load(self, path: bytes, options: Handle) -> None:
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        return {"recipe": self._recipe}

    def __setstate__(self, pickled: Mapping[str, Any]) -> None:
        self._open(*pickled["recipe"])


class ClassScore(TypedDict):
    label: str
    score: float


def check_top(top: int | None) -> None:
    if top is not None and _arguments.integer(top, "top") < 1:
        raise InvalidArgument(f"top must be at least 1, not {top}")


def rank_classes(scores: np.ndarray, top: int | None, find_label: Callable[[int], bytes | None]) -> list[ClassScore]:
    # A NaN ranks first, so that it is seen.
    best = np.argsort(np.where(np.isnan(scores), -np.inf, -scores), kind="stable")[:top].tolist()
    return [
        {"label": _arguments.read_name(find_label(index) or b"LABEL_%d" % index), "score": float(scores[index])}
        for index in best
    ]
