"""The backend of `torch.compile(model, backend="mlc")`.

AOTAutograd turns each of Dynamo's graphs into a pure function of ATen operators, and itself writes
back the inputs that were mutated. `_torch_split` leaves that function's views and checks to PyTorch,
`_torch_onnx` translates its arithmetic, and `_torch_runner` compiles that for each set of weights.
A graph that cannot take this way runs as it would without `torch.compile`, after an `EagerWarning`.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.exc import RestartAnalysis
from torch._guards import TracingContext
from torch.fx import GraphModule

from mlc._torch_onnx import decompositions, translate
from mlc._torch_runner import Runner, Settings
from mlc._torch_split import Unsupported, split

__all__ = ["EagerWarning", "compile_graph"]


class EagerWarning(UserWarning):
    """A graph runs in PyTorch instead of mlc. Make this warning an error to forbid that."""


def compile_graph(
    graph: GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
    name: str | None = None,
) -> Callable[..., Any]:
    """Compiles one of Dynamo's graphs. The keywords are `torch.compile`'s own."""
    if mode is not None:
        raise ValueError(f"mlc has no mode {mode!r}: modes are Inductor's")
    backend = aot_autograd(
        fw_compiler=_refuse_gradients,
        inference_compiler=partial(_compile_inference, Settings.from_options(options or {})),
        decompositions=decompositions(),
    )
    try:
        return _WithFallback(graph, backend(graph, example_inputs))
    except RestartAnalysis:
        # Dynamo traces again, with a float that it had left open as a constant.
        raise
    except Exception as error:  # noqa: BLE001 - tracing and the exporter raise errors of every kind.
        return _WithFallback(graph, None, _reason_of(error))


def _refuse_gradients(graph: GraphModule, example_inputs: Sequence[Any]) -> None:
    raise Unsupported("it needs gradients; for inference, call it under torch.no_grad()")


def _compile_inference(settings: Settings, graph: GraphModule, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    facts = TracingContext.get().fw_metadata
    # Dynamo calls a module's parameters, buffers and other tensors static.
    weights = set(facts.static_input_indices) - set(facts.mutated_inp_runtime_indices)
    return make_boxed_func(split(graph, weights, lambda core: Runner(core, translate(core), settings)).forward)


def _reason_of(error: BaseException) -> str:
    """The exporter wraps what went wrong in several errors that only say where."""
    while error.__cause__ is not None and not isinstance(error, Unsupported):
        error = error.__cause__
    # Tracing adds the graph and a stack to the message.
    message = str(error).partition("\n")[0]
    return message if isinstance(error, Unsupported) else f"{type(error).__name__}: {message}"


class _WithFallback:
    """Calls the compiled graph until that turns out to be impossible, and then Dynamo's own."""

    def __init__(self, graph: GraphModule, compiled: Callable[..., Any] | None, reason: str = "") -> None:
        self._graph = graph
        self._compiled = compiled
        self._untold_reason = reason

    def __call__(self, *arguments: Any) -> Any:
        # Dynamo does not tell a tensor with a tangent from one without.
        if torch.autograd.forward_ad._current_level >= 0:
            _warn("it may need forward-mode gradients")
            return self._graph(*arguments)
        if (compiled := self._compiled) is not None:
            try:
                return compiled(*arguments)
            except Unsupported as error:
                # No input has been written to yet, so the call can start again.
                self._compiled, self._untold_reason = None, str(error)
        if self._untold_reason:
            # If the warning is an error, every call raises it.
            _warn(self._untold_reason)
            self._untold_reason = ""
        return self._graph(*arguments)


def _warn(reason: str) -> None:
    warnings.warn(f"mlc leaves a graph to PyTorch: {reason}", EagerWarning, stacklevel=2)
