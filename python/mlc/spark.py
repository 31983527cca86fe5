"""Applies a model or a task to the columns of a Spark DataFrame, through Arrow.

Each function gives a Column, which is null where an input is. Its `model` is a name that every executor
can open, or that of a file or folder from `SparkContext.addFile`. Other keywords are those of `mlc.Options`.
A Python worker loads a model once, and runs it on as many threads as its task has CPUs.
"""

from __future__ import annotations

import glob
import os
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from pyspark import SparkFiles, TaskContext
from pyspark.sql import Column
from pyspark.sql.functions import arrow_udf
from pyspark.sql.pandas.types import from_arrow_type

import mlc
from mlc import _arguments, _spark_tensors
from mlc._arguments import FilePath
from mlc._options import create_options, settle
from mlc._task import check_top

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["chat", "classify", "classify_pictures", "embed", "generate", "predict", "rerank", "transcribe"]

# A worker outlives its jobs, so it forgets the model that it has used longest ago.
_MODELS_PER_WORKER = 4

_VECTOR = pa.list_(pa.float32())
_CLASSES = pa.list_(pa.struct([("label", pa.string()), ("score", pa.float32())]))
_SEGMENT = pa.struct([("start", pa.float64()), ("end", pa.float64()), ("text", pa.string())])
_TRANSCRIPT = pa.struct([("text", pa.string()), ("language", pa.string()), ("segments", pa.list_(_SEGMENT))])


def predict(
    model: FilePath,
    inputs: Column | str | Mapping[str, Column | str],
    *,
    outputs: str | Sequence[str] | None = None,
    batch_size: int = 64,
    **options: Unpack[mlc.Options],
) -> Column:
    """Runs any model whose inputs and outputs have a first axis for the rows.

    `inputs` is the column for the only input, or one for each by its name. The result is a struct of the `outputs`,
    by default all; but it is the output itself if that is one name, or the model has no other. The driver loads
    the model too, to learn their types.
    """
    if _arguments.integer(batch_size, "batch_size") < 1:
        raise mlc.InvalidArgument(f"batch_size must be at least 1, not {batch_size}")
    recipe = _Recipe.of(mlc.InferenceSession, model, options)
    session = recipe.load()
    if session.get_state():
        raise mlc.InvalidArgument("the model has state, so a row's answer would depend on the rows before it")
    columns = _match_inputs(session, inputs)
    available = {output.name: output for output in session.get_outputs()}
    names = list(available) if outputs is None else [outputs] if isinstance(outputs, str) else list(outputs)
    if not names or not set(names) <= set(available):
        raise mlc.InvalidArgument(f"outputs must be among {list(available)}, not {names}")
    kind = pa.struct([(name, _spark_tensors.row_type(available[name])) for name in names])
    is_bare = isinstance(outputs, str) or (outputs is None and len(names) == 1)

    def run(session: mlc.InferenceSession, *arrays: pa.Array) -> pa.Array:
        results = _spark_tensors.run_rows(session, arrays, names, batch_size)
        return results.field(0) if is_bare else results

    return _apply("predict", recipe, run, kind.field(0).type if is_bare else kind, columns)


def embed(model: FilePath, text: Column | str, *, truncate: bool = False, **options: Unpack[mlc.Options]) -> Column:
    """A vector of length 1 for each text."""

    def run(encoder: mlc.Encoder, texts: pa.Array) -> pa.Array:
        return _spark_tensors.to_column(encoder.embed(texts.to_pylist(), truncate=truncate), _VECTOR)

    return _apply("embed", _Recipe.of(mlc.Encoder, model, options), run, _VECTOR, [text])


def rerank(
    model: FilePath, query: Column | str, text: Column | str, *, truncate: bool = False, **options: Unpack[mlc.Options]
) -> Column:
    """A logit for how well each text answers its row's query. For one query, pass `lit(query)`."""

    def run(encoder: mlc.Encoder, queries: pa.Array, texts: pa.Array) -> pa.Array:
        rows_by_query: dict[str, list[int]] = {}
        for row, question in enumerate(queries.to_pylist()):
            rows_by_query.setdefault(question, []).append(row)
        scores = np.empty(len(texts), np.float32)
        for question, rows in rows_by_query.items():
            scores[rows] = encoder.rerank(question, texts.take(rows).to_pylist(), truncate=truncate)
        return pa.array(scores)

    return _apply("rerank", _Recipe.of(mlc.Encoder, model, options), run, pa.float32(), [query, text])


def classify(
    model: FilePath, text: Column | str, *, top: int | None = 5, truncate: bool = False, **options: Unpack[mlc.Options]
) -> Column:
    """The `label` and `score` of each text's `top` likeliest classes, or else of all, best first."""
    check_top(top)

    def run(encoder: mlc.Encoder, texts: pa.Array) -> pa.Array:
        return pa.array(encoder.classify(texts.to_pylist(), top, truncate=truncate), _CLASSES)

    return _apply("classify", _Recipe.of(mlc.Encoder, model, options), run, _CLASSES, [text])


def classify_pictures(
    model: FilePath, picture: Column | str, *, top: int | None = 5, **options: Unpack[mlc.Options]
) -> Column:
    """As `classify`, for the bytes of JPEG or PNG files."""
    check_top(top)

    def run(classifier: mlc.PictureClassifier, pictures: pa.Array) -> pa.Array:
        return pa.array(classifier.classify(_read_files(pictures), top), _CLASSES)

    return _apply("classify_pictures", _Recipe.of(mlc.PictureClassifier, model, options), run, _CLASSES, [picture])


def transcribe(
    model: FilePath,
    recording: Column | str,
    *,
    language: str | None = None,
    timestamps: bool = False,
    **options: Unpack[mlc.Options],
) -> Column:
    """The `text`, `language` and `segments` of the bytes of sound files."""

    def run(transcriber: mlc.Transcriber, recordings: pa.Array) -> pa.Array:
        transcripts = (
            transcriber.transcribe(file, language, timestamps=timestamps) for file in _read_files(recordings)
        )
        return pa.array(list(map(asdict, transcripts)), _TRANSCRIPT)

    return _apply("transcribe", _Recipe.of(mlc.Transcriber, model, options), run, _TRANSCRIPT, [recording])


def generate(model: FilePath, prompt: Column | str, **settings: Any) -> Column:
    """The text that follows each prompt. The keywords are those of `mlc.Sampling` and `mlc.Options`."""
    return _generate(mlc.Generator.generate, model, prompt, settings)


def chat(model: FilePath, messages: Column | str, **settings: Any) -> Column:
    """As `generate`, for the reply to each array of structs with a `role` and a `content`."""
    return _generate(mlc.Generator.chat, model, messages, settings)


def _generate(method: Callable[..., str], model: FilePath, column: Column | str, settings: dict[str, Any]) -> Column:
    sampling = {key: value for key, value in settings.items() if key in mlc.Sampling.__annotations__}
    recipe = _Recipe.of(mlc.Generator, model, {key: value for key, value in settings.items() if key not in sampling})

    def run(generator: mlc.Generator, prompts: pa.Array) -> pa.Array:
        return pa.array([method(generator, prompt, **sampling) for prompt in prompts.to_pylist()], pa.string())

    is_random = bool(sampling.get("temperature")) and sampling.get("seed") is None
    return _apply(method.__name__, recipe, run, pa.string(), [column], is_random)


def _match_inputs(session: mlc.InferenceSession, inputs: Any) -> list[Column | str]:
    for tensor in session.get_inputs():
        _spark_tensors.row_type(tensor)
    names = [tensor.name for tensor in session.get_inputs()]
    if not isinstance(inputs, Mapping) and len(names) == 1:
        return [inputs]
    if not isinstance(inputs, Mapping) or not names or set(inputs) != set(names):
        raise mlc.InvalidArgument(f"inputs must be a dict with a column for each of {names}")
    return [inputs[name] for name in names]


def _read_files(contents: pa.Array) -> list[bytes]:
    """The tasks would open a text as a path, which would let a table's data name any file of an executor."""
    if not (pa.types.is_binary(contents.type) or pa.types.is_large_binary(contents.type)):
        raise TypeError(f"expected a binary column, as the binaryFile format reads, not {contents.type}")
    return contents.to_pylist()


def _apply(
    name: str,
    recipe: _Recipe,
    run: Callable[..., pa.Array],
    kind: pa.DataType,
    columns: Sequence[Column | str],
    is_random: bool = False,
) -> Column:
    """`run` gets the loaded model, and the rows of a batch that have no nulls."""

    def run_batch(*arrays):  # type: ignore[no-untyped-def]  # Spark would take hints for another kind of function.
        missing = np.logical_or.reduce([_spark_tensors.has_nulls(array) for array in arrays])
        if missing.all():
            return pa.nulls(len(missing), kind)
        if not missing.any():
            return run(recipe.load(), *arrays)
        results = run(recipe.load(), *(array.filter(~missing) for array in arrays))
        return results.take(pa.array(np.cumsum(~missing) - 1, mask=missing))

    run_batch.__name__ = name
    function = arrow_udf(run_batch, from_arrow_type(kind))
    return (function.asNondeterministic() if is_random else function)(*columns)


@dataclass(frozen=True)
class _Recipe:
    """What travels to the workers in place of a model."""

    kind: type
    model: str
    pickled_options: bytes

    @staticmethod
    def of(kind: type, model: FilePath, options: Mapping[str, Any]) -> _Recipe:
        if "threads" in options:
            raise TypeError("there is no option 'threads' on Spark; set spark.task.cpus")
        settled = settle(options)
        # A bad option should fail here, rather than in every task.
        create_options(settled)
        return _Recipe(kind, os.fsdecode(model), pickle.dumps(dict(sorted(settled.items()))))

    def load(self) -> Any:
        task, name = TaskContext.get(), _locate(self.model)
        return _load(self.kind, name, self.pickled_options, task.cpus() if task else 1, _stamp(name))


def _locate(model: str) -> str:
    if model.startswith("hf:") or os.path.exists(model) or os.path.isabs(model):
        return model
    # The client of Spark Connect has no such files.
    has_files = SparkFiles._is_running_on_worker or SparkFiles._sc is not None
    return SparkFiles.get(model) if has_files and os.path.exists(SparkFiles.get(model)) else model


def _stamp(name: str) -> tuple[tuple[int, int], ...]:
    """Changes when a model is saved again under its name."""
    path = Path(name)
    files = [*path.glob("*"), *path.glob("onnx/*")] if path.is_dir() else path.parent.glob(f"{glob.escape(path.name)}*")
    return tuple(sorted((status.st_mtime_ns, status.st_size) for status in map(Path.stat, filter(Path.is_file, files))))


@lru_cache(_MODELS_PER_WORKER)
def _load(kind: type, name: str, pickled_options: bytes, threads: int, stamp: object) -> Any:
    return kind(name, threads=threads, **pickle.loads(pickled_options))
