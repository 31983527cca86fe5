"""Generates text."""

from __future__ import annotations

import ctypes
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict

import numpy as np

from mlc import _arguments, _tensors
from mlc._arguments import FilePath
from mlc._errors import InvalidArgument
from mlc._library import Handle, Step, Text, create, library
from mlc._options import Options
from mlc._task import Task

if TYPE_CHECKING:
    from typing_extensions import Unpack

StopReason = Literal["end_token", "max_tokens", "context_full", "stop_string"]

_STOP_REASONS: dict[int, StopReason] = {1: "end_token", 2: "max_tokens", 3: "context_full", 4: "stop_string"}
_PROMPT_TEXT, _PROMPT_CHAT = 0, 1
_USUAL_MAX_TOKENS = {_PROMPT_TEXT: 128, _PROMPT_CHAT: 1024}


class Sampling(TypedDict, total=False):
    """The keywords that say how tokens are chosen. None leaves one at its default."""

    max_tokens: int | None
    """128, or 1,024 for a reply."""
    temperature: float | None
    """The default, 0, takes the likeliest token."""
    top_k: int | None
    top_p: float | None
    repetition_penalty: float | None
    seed: int | None
    stop: str | Sequence[str] | None
    """The text ends before the first of these."""


_SETTERS: dict[str, Any] = {
    "max_tokens": (library.mlcSamplingSetMaxTokens, _arguments.integer),
    "temperature": (library.mlcSamplingSetTemperature, _arguments.real),
    "top_k": (library.mlcSamplingSetTopK, _arguments.integer),
    "top_p": (library.mlcSamplingSetTopP, _arguments.real),
    "repetition_penalty": (library.mlcSamplingSetRepetitionPenalty, _arguments.real),
    "seed": (library.mlcSamplingSetSeed, lambda value, what: _arguments.integer(value, what, signed=False)),
}


def _create_sampling(settings: Mapping[str, Any], kind: int) -> Handle:
    sampling = create("Sampling", library.mlcSamplingCreate)
    library.mlcSamplingSetMaxTokens(sampling, _USUAL_MAX_TOKENS[kind])
    for key, value in settings.items():
        if key not in Sampling.__annotations__:
            raise TypeError(f"there is no setting {key!r}; the settings are {', '.join(Sampling.__annotations__)}")
        if value is None:
            continue
        if key == "stop":
            for stop in [value] if isinstance(value, str) else _arguments.several(value, key):
                library.mlcSamplingAddStop(sampling, _arguments.text(stop, "a stop string"))
        else:
            setter, check = _SETTERS[key]
            setter(sampling, check(value, key))
    return sampling


class Stream(Iterator[str]):
    """Gives pieces of text as they are generated. Nothing runs between them, so it may be dropped at any time."""

    def __init__(self, sequence: Handle, idle: list[Handle]) -> None:
        self.tokens: list[int] = []
        """Those that were chosen so far."""
        self.stop_reason: StopReason | None = None
        """None until the text has ended."""
        # Empty during a step, so that a second thread cannot enter, and once the stream has ended.
        self._sequence = [sequence]
        self._idle = idle
        self._has_ended = False

    def __next__(self) -> str:
        text = ""
        while not text:
            if self._has_ended:
                raise StopIteration
            text = self._step()
        return text

    def _step(self) -> str:
        try:
            sequence = self._sequence.pop()
        except IndexError:
            raise InvalidArgument("another thread is reading this stream") from None
        goes_on = False
        try:
            pointer = ctypes.POINTER(Step)()
            sequence.call(library.mlcSequenceStep, ctypes.byref(pointer))
            step = pointer.contents
            self.tokens.append(step.token)
            self.stop_reason = _STOP_REASONS.get(step.stop)
            text, goes_on = step.text.read(), self.stop_reason is None
            return text
        finally:
            self._has_ended = not goes_on
            (self._sequence if goes_on else self._idle).append(sequence)


class Generator(Task):
    """A decoder or an encoder-decoder. Any number of threads and streams may use it at once.

    What a prompt shares with the latest that has ended is not read again, so each turn of a chat costs only its
    new tokens.
    """

    def __init__(self, model: FilePath, **options: Unpack[Options]) -> None:
        super().__init__(model, options)

    def generate(self, prompt: str | Sequence[int], **sampling: Unpack[Sampling]) -> str:
        """What follows a text, or a list of tokens."""
        return "".join(self.stream(prompt, **sampling))

    def chat(self, messages: Iterable[Mapping[str, str]], **sampling: Unpack[Sampling]) -> str:
        """The assistant's reply to messages such as {"role": "user", "content": "Hello"}."""
        return "".join(self.stream_chat(messages, **sampling))

    def stream(self, prompt: str | Sequence[int], **sampling: Unpack[Sampling]) -> Stream:
        if isinstance(prompt, str):
            text = _arguments.text(prompt, "the prompt")
            ids, _types = _tensors.adopt(create("Task", library.mlcTokenizerEncode, self._tokenizer, text, 1, -1))
        else:
            ids = [_arguments.integer(token, "a token") for token in _arguments.several(prompt, "the prompt")]
        return self._start(np.array(ids, np.int64), _PROMPT_TEXT, sampling)

    def stream_chat(self, messages: Iterable[Mapping[str, str]], **sampling: Unpack[Sampling]) -> Stream:
        # An MlcMessage is two texts.
        texts = [text for message in _arguments.several(messages, "messages") for text in _read_message(message)]
        pairs = (Text * len(texts))(*texts)
        ids = create("Task", library.mlcTokenizerEncodeChat, self._tokenizer, pairs, len(texts) // 2)
        return self._start(_tensors.adopt(ids), _PROMPT_CHAT, sampling)

    def _load(self, path: bytes, options: Handle) -> None:
        self._tokenizer = create("Tokenizer", library.mlcTokenizerLoad, path)
        self._generator = create("Generator", library.mlcGeneratorLoad, path, self._tokenizer, options)
        # The GIL guards this. A sequence that is in use is not here, so a forked child never meets it.
        self._idle: list[Handle] = []

    def _start(self, ids: np.ndarray, kind: int, settings: Mapping[str, Any]) -> Stream:
        sampling = _create_sampling(settings, kind)
        try:
            sequence = self._idle.pop()
        except IndexError:
            sequence = create("Sequence", library.mlcSequenceCreate, self._generator)
        sequence.call(library.mlcSequenceStart, ids.ctypes.data, len(ids), kind, sampling)
        return Stream(sequence, self._idle)


def _read_message(message: Any) -> list[Text]:
    if not isinstance(message, Mapping):
        raise _arguments.wrong_type("a message", "a dict", message)
    if message.keys() != {"role", "content"}:
        raise InvalidArgument(f"a message must have exactly a role and a content, not {list(message)}")
    return [_arguments.text(message[key], f"a message's {key}") for key in ("role", "content")]
