"""Compiles machine-learning models for this CPU, and runs them."""

from mlc._encoder import Encoder
from mlc._errors import (
    Cancelled,
    Error,
    FileError,
    InternalError,
    InvalidArgument,
    InvalidModel,
    InvalidState,
    OutOfMemory,
    RunError,
    TooLong,
)
from mlc._generator import Generator, Sampling, Stream
from mlc._library import version as _version
from mlc._onnxruntime import (
    ExecutionMode,
    GraphOptimizationLevel,
    NodeArg,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)
from mlc._options import Options
from mlc._pictures import PictureClassifier
from mlc._session import InferenceSession, compile_to_file
from mlc._task import ClassScore
from mlc._transcriber import Segment, Transcriber, Transcript

__version__: str = _version()

__all__ = [
    "Cancelled",
    "ClassScore",
    "Encoder",
    "Error",
    "ExecutionMode",
    "FileError",
    "Generator",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InternalError",
    "InvalidArgument",
    "InvalidModel",
    "InvalidState",
    "NodeArg",
    "Options",
    "OutOfMemory",
    "PictureClassifier",
    "RunError",
    "RunOptions",
    "Sampling",
    "Segment",
    "SessionOptions",
    "Stream",
    "TooLong",
    "Transcriber",
    "Transcript",
    "compile_to_file",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
]
