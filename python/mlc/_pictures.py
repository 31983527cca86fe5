"""Classifies pictures."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mlc import _arguments, _forks, _tensors
from mlc._arguments import Bytes, FilePath
from mlc._errors import Error, about
from mlc._library import Handle, create, library
from mlc._options import Options
from mlc._task import ClassScore, Task, check_top, rank_classes

if TYPE_CHECKING:
    from typing_extensions import Unpack


class PictureClassifier(Task):
    """Prepares each picture as the model's folder says. Threads take turns."""

    def __init__(self, model: FilePath, **options: Unpack[Options]) -> None:
        super().__init__(model, options)

    def classify(self, pictures: Iterable[FilePath | Bytes], top: int | None = 5) -> list[list[ClassScore]]:
        """For the path or the bytes of each JPEG or PNG file, its `top` likeliest classes, or else all, best first."""
        check_top(top)
        results = []
        for index, picture in enumerate(_arguments.several(pictures, "pictures")):
            try:
                results.append(self._classify_one(_read(picture, f"picture {index}"), top))
            except Error as error:
                about(error, "picture", index)
                raise
        return results

    def _load(self, path: bytes, options: Handle) -> None:
        self._classifier = create("PictureClassifier", library.mlcPictureClassifierLoad, path, options)
        self._lock = _forks.Lock()

    def _classify_one(self, content: bytes, top: int | None) -> list[ClassScore]:
        scores = Handle("Task")
        with self._lock.turn():
            self._classifier.call(library.mlcPictureClassifierRun, content, len(content), scores.out)
            find_label = partial(library.mlcPictureClassifierLabel, self._classifier)
            return rank_classes(_tensors.adopt(scores)[0], top, find_label)


def _read(picture: FilePath | Bytes, what: str) -> bytes:
    if isinstance(picture, _arguments.BYTES):
        return bytes(picture)
    if not isinstance(picture, (str, os.PathLike)):
        raise _arguments.wrong_type(what, "the path or the bytes of a file", picture)
    return Path(picture).read_bytes()
