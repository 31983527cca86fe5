"""mlc.h and mlc_tasks.h through ctypes. A function that returns a status raises instead."""

from __future__ import annotations

import ctypes
from ctypes import CFUNCTYPE, POINTER, Structure, c_bool, c_char_p, c_double, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from mlc import _native
from mlc._errors import raise_error

library = ctypes.CDLL(str(Path(__file__).parent / "lib/libmlc_whole.so"))


class DataType(Structure):
    _fields_ = (("code", ctypes.c_uint8), ("bits", ctypes.c_uint8), ("lanes", ctypes.c_uint16))


class Tensor(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("dtype", DataType),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class TensorInfo(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("dtype", DataType),
        ("rank", c_int32),
        ("shape", POINTER(c_int64)),
        ("dim_names", POINTER(c_char_p)),
        ("sparse", c_char_p),
    )


class NeededInput(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("needs_value", c_bool),
        ("rank", c_int32),
        ("position", c_int32),
        ("input_names", POINTER(c_char_p)),
    )


class Text(Structure):
    """A text that goes in. It keeps its bytes alive, and so does an array that it is stored in."""

    _fields_ = (("data", c_char_p), ("size", c_size_t))


class TextView(Structure):
    """A text that comes back, which need not end in a NUL."""

    _fields_ = (("data", c_void_p), ("size", c_size_t))

    def read(self) -> str:
        return ctypes.string_at(self.data, self.size).decode(errors="replace")


class Step(Structure):
    _fields_ = (("token", c_int64), ("text", TextView), ("stop", c_int32), ("tokens_read", c_int64))


class Segment(Structure):
    _fields_ = (("start", c_double), ("end", c_double), ("text", TextView))


Progress = CFUNCTYPE(c_bool, c_void_p, c_char_p, c_int64, c_int64)


def _check(status: int, *_: Any) -> Any:
    if status:
        raise_error(status, library.mlcLastError())


def _check_task(status: int, *_: Any) -> Any:
    if status:
        raise_error(status, library.mlcTaskLastError(), library.mlcTaskFailedInput())


def _declare(name: str, result: Any, *parameters: Any) -> None:
    """`result` is a type, or the function that checks a status."""
    function = getattr(library, name)
    function.argtypes = parameters
    if result in (_check, _check_task):
        function.errcheck = result
    else:
        function.restype = result


_POINTER = c_void_p

_declare("mlcLastError", c_char_p)
_declare("mlcVersion", c_char_p)

_declare("mlcOptionsCreate", _check, _POINTER)
_declare("mlcOptionsSetThreads", _check, _POINTER, c_int32)
_declare("mlcOptionsSetCache", _check, _POINTER, c_bool)
_declare("mlcOptionsSetOptimize", _check, _POINTER, c_bool)
_declare("mlcOptionsSetSeparateTemporaries", _check, _POINTER, c_bool)
_declare("mlcOptionsSetTargetCores", _check, _POINTER, c_int32)
_declare("mlcOptionsSetTargetCpu", _check, _POINTER, c_char_p)
_declare("mlcOptionsSetPrecision", _check, _POINTER, c_int32)
_declare("mlcOptionsSetStrictMath", _check, _POINTER, c_bool)
_declare("mlcOptionsPinShape", _check, _POINTER, c_char_p, c_int32, _POINTER)
_declare("mlcOptionsAddState", _check, _POINTER, c_char_p, c_char_p)
_declare("mlcOptionsSliceResult", _check, _POINTER, c_char_p, c_int32, c_int64, c_int64)
_declare("mlcOptionsBindInput", _check, _POINTER, c_char_p, POINTER(Tensor))

_declare("mlcModelLoad", _check, c_char_p, _POINTER, _POINTER)
_declare("mlcModelLoadFromMemory", _check, c_char_p, c_size_t, c_char_p, _POINTER, _POINTER)
_declare("mlcModelFunctionCount", c_int32, _POINTER)
_declare("mlcModelFunctionName", c_char_p, _POINTER, c_int32)
_declare("mlcModelInputCount", c_int32, _POINTER, c_int32)
_declare("mlcModelInput", POINTER(TensorInfo), _POINTER, c_int32, c_int32)
_declare("mlcModelResultCount", c_int32, _POINTER, c_int32)
_declare("mlcModelResult", POINTER(TensorInfo), _POINTER, c_int32, c_int32)
_declare("mlcModelStateCount", c_int32, _POINTER)
_declare("mlcModelState", POINTER(TensorInfo), _POINTER, c_int32)
_declare("mlcModelLabelCount", c_int64, _POINTER)
_declare("mlcModelLabel", c_char_p, _POINTER, c_int64)
_declare("mlcModelScoreNameCount", c_int64, _POINTER)
_declare("mlcModelScoreName", c_char_p, _POINTER, c_int64)
_declare("mlcCompileToFile", _check, c_char_p, _POINTER, c_char_p)
_declare("mlcNeededInput", POINTER(NeededInput), c_int32)

_declare("mlcSessionCreate", _check, _POINTER, _POINTER)
_declare("mlcSessionClone", _check, _POINTER, _POINTER)
_declare("mlcSessionSetCancelled", None, _POINTER, c_bool)
_declare("mlcSessionReadState", _check, _POINTER, c_int32, POINTER(Tensor))
_declare("mlcSessionWriteState", _check, _POINTER, c_int32, POINTER(Tensor))
_declare("mlcSessionTruncateState", _check, _POINTER, c_char_p, c_int32, c_int64)
_declare("mlcSessionResetState", _check, _POINTER)
_declare("mlcSessionSaveState", _check, _POINTER, c_char_p)
_declare("mlcSessionLoadState", _check, _POINTER, c_char_p)

_declare("mlcSparseTensorFromEntries", _check, c_char_p, c_int32, _POINTER, POINTER(Tensor), POINTER(Tensor), _POINTER)
_declare("mlcSparseTensorFromLevels", _check, c_char_p, c_int32, _POINTER, POINTER(Tensor), c_int32, _POINTER)
_declare("mlcSparseTensorShape", _check, POINTER(Tensor), _POINTER, _POINTER, _POINTER)
_declare("mlcSparseTensorEntries", _check, POINTER(Tensor), _POINTER, _POINTER)

_declare("mlcTaskLastError", c_char_p)
_declare("mlcTaskFailedInput", c_int64)
_declare("mlcFetchModel", _check_task, c_char_p, Progress, _POINTER, _POINTER)
_declare("mlcFindModelFile", _check_task, c_char_p, _POINTER)

_declare("mlcTokenizerLoad", _check_task, c_char_p, _POINTER)
_declare("mlcTokenizerEncode", _check_task, _POINTER, POINTER(Text), c_int32, c_int64, _POINTER)
_declare("mlcTokenizerEncodeChat", _check_task, _POINTER, POINTER(Text), c_int64, _POINTER)

_declare("mlcEncoderLoad", _check_task, c_char_p, _POINTER, _POINTER)
_declare("mlcEncoderSetTruncation", None, _POINTER, c_bool)
_declare("mlcEncoderEmbed", _check_task, _POINTER, POINTER(Text), c_int64, _POINTER)
_declare("mlcEncoderRerank", _check_task, _POINTER, Text, POINTER(Text), c_int64, _POINTER)
_declare("mlcEncoderClassify", _check_task, _POINTER, POINTER(Text), c_int64, _POINTER)
_declare("mlcEncoderLabel", c_char_p, _POINTER, c_int64)

_declare("mlcPictureClassifierLoad", _check_task, c_char_p, _POINTER, _POINTER)
_declare("mlcPictureClassifierRun", _check_task, _POINTER, c_char_p, c_size_t, _POINTER)
_declare("mlcPictureClassifierLabel", c_char_p, _POINTER, c_int64)

_declare("mlcGeneratorLoad", _check_task, c_char_p, _POINTER, _POINTER, _POINTER)
_declare("mlcSamplingCreate", _check_task, _POINTER)
_declare("mlcSamplingSetMaxTokens", _check_task, _POINTER, c_int64)
_declare("mlcSamplingSetTemperature", _check_task, _POINTER, c_double)
_declare("mlcSamplingSetTopK", _check_task, _POINTER, c_int64)
_declare("mlcSamplingSetTopP", _check_task, _POINTER, c_double)
_declare("mlcSamplingSetRepetitionPenalty", _check_task, _POINTER, c_double)
_declare("mlcSamplingSetSeed", _check_task, _POINTER, ctypes.c_uint64)
_declare("mlcSamplingAddStop", _check_task, _POINTER, Text)
_declare("mlcSequenceCreate", _check_task, _POINTER, _POINTER)
_declare("mlcSequenceStart", _check_task, _POINTER, _POINTER, c_int64, c_int32, _POINTER)
_declare("mlcSequenceStep", _check_task, _POINTER, _POINTER)

_declare("mlcSoundRead", _check_task, c_char_p, c_int32, _POINTER)
_declare("mlcSoundDecode", _check_task, c_char_p, c_size_t, c_int32, c_int64, _POINTER)
_declare("mlcTranscriberLoad", _check_task, c_char_p, _POINTER, _POINTER)
_declare("mlcTranscriberSampleRate", c_int32, _POINTER)
_declare("mlcTranscriberStart", _check_task, _POINTER, _POINTER, c_int64, c_char_p, c_bool)
_declare("mlcTranscriberNext", _check_task, _POINTER, _POINTER)
_declare("mlcTranscriberLanguage", c_char_p, _POINTER)

_declare("mlcPythonDeclarations", c_void_p, c_char_p, c_size_t, c_bool)

for _kind in (
    "Options",
    "Model",
    "Session",
    "SparseTensor",
    "Task",
    "Tokenizer",
    "Encoder",
    "PictureClassifier",
    "Generator",
    "Sampling",
    "Sequence",
    "Transcriber",
):
    _declare(f"mlc{_kind}Free", None, _POINTER)


class Handle:
    """Owns an object of the library, and stands for it as an argument. `kind` is as in "mlcSessionFree"."""

    def __init__(self, kind: str, address: int | None = None) -> None:
        self._kind = kind
        self._free = getattr(library, f"mlc{kind}Free")
        self._as_parameter_ = c_void_p(address)

    def __del__(self) -> None:
        # Another object's finaliser may still use this one, and the library refuses null.
        address, self._as_parameter_.value = self._as_parameter_.value, None
        self._free(address)

    def __reduce__(self) -> Any:
        raise TypeError("an object of the library has one owner")

    @property
    def address(self) -> int:
        return self._as_parameter_.value or 0

    @property
    def out(self) -> Any:
        """The argument through which a function gives the object."""
        return ctypes.byref(self._as_parameter_)

    def call(self, function: Any, *arguments: Any) -> None:
        """Calls one of the object's long functions so that Ctrl-C stops it."""
        set_cancelled = ctypes.cast(getattr(library, f"mlc{self._kind}SetCancelled"), c_void_p)
        _native.interruptibly(set_cancelled.value or 0, self.address, function, (self, *arguments))


def create(kind: str, function: Any, *arguments: Any) -> Handle:
    """Calls a function whose last parameter gives a new object."""
    handle = Handle(kind)
    function(*arguments, handle.out)
    return handle


def version() -> str:
    return library.mlcVersion().decode()
