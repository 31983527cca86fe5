"""Embeds, reranks and classifies texts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from mlc import _arguments, _forks, _tensors
from mlc._arguments import FilePath
from mlc._library import Handle, Text, create, library
from mlc._options import Options
from mlc._task import ClassScore, Task, check_top, rank_classes

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Encoder(Task):
    """A text that is too long for the model raises TooLong, unless `truncate` is set here or in the call.

    Texts of about one length run together, so give them by the thousand where you can. Threads take turns.
    """

    def __init__(self, model: FilePath, *, truncate: bool = False, **options: Unpack[Options]) -> None:
        self._truncate = _arguments.flag(truncate, "truncate")
        super().__init__(model, options)

    def embed(self, texts: Iterable[str], *, truncate: bool | None = None) -> np.ndarray:
        """A row of float32 for each text, of length 1."""
        return self._score(library.mlcEncoderEmbed, texts, truncate)

    def rerank(self, query: str, texts: Iterable[str], *, truncate: bool | None = None) -> np.ndarray:
        """A logit for how well each text answers the query."""
        return self._score(library.mlcEncoderRerank, texts, truncate, _arguments.text(query, "the query")).reshape(-1)

    def classify(
        self, texts: Iterable[str], top: int | None = 5, *, truncate: bool | None = None
    ) -> list[list[ClassScore]]:
        """For each text, its `top` likeliest classes, or else all of them, best first."""
        check_top(top)
        rows = self._score(library.mlcEncoderClassify, texts, truncate)
        with self._lock.turn():
            return [rank_classes(row, top, partial(library.mlcEncoderLabel, self._encoder)) for row in rows]

    def _load(self, path: bytes, options: Handle) -> None:
        self._encoder = create("Encoder", library.mlcEncoderLoad, path, options)
        self._lock = _forks.Lock()

    def _score(self, job: Any, texts: Iterable[str], truncate: bool | None, *query: Text) -> np.ndarray:
        views = [_arguments.text(text, f"text {i}") for i, text in enumerate(_arguments.several(texts, "texts"))]
        truncates = self._truncate if truncate is None else _arguments.flag(truncate, "truncate")
        rows = Handle("Task")
        with self._lock.turn():
            library.mlcEncoderSetTruncation(self._encoder, truncates)
            self._encoder.call(job, *query, (Text * len(views))(*views), len(views), rows.out)
        return _tensors.adopt(rows)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "truncate": self._truncate}

    def __setstate__(self, pickled: Mapping[str, Any]) -> None:
        self._truncate = pickled["truncate"]
        super().__setstate__(pickled)
