"""Writes a graph of ATen operators as ONNX, with the translations of PyTorch's exporter.

`torch.onnx.export` would trace the graph again, and might assume something about its sizes that no
guard of Dynamo's checks. So this calls the exporter's last steps on the graph that Dynamo traced.
"""

from __future__ import annotations

import copy
import ctypes
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import onnx
import torch
from onnxscript import ir, opset18, opset23, version_converter
from torch.onnx._internal.exporter import _core, _decomp, _fx_passes, _ir_passes, _registration

from mlc._torch_corrections import CORRECTIONS, MISTRANSLATED
from mlc._torch_fused import DECOMPOSITIONS
from mlc._torch_split import Core, Unsupported

aten = torch.ops.aten

# The first with Attention.
_OPSET = 23
_IR_VERSION = 11
_WEIGHT_ALIGNMENT = 64


def _attention(
    query: Any,
    key: Any,
    value: Any,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    attn_mask: Any = None,
    scale: float | None = None,
) -> tuple[Any]:
    """The exporter's own lacks grouped queries. The second result serves only gradients."""
    if dropout_p:
        raise Unsupported("its attention has dropout")
    if attn_mask is not None:
        # ONNX pads a mask that is too short, where PyTorch broadcasts it.
        sizes = opset18.Concat(opset18.Shape(query, start=2, end=3), opset18.Shape(key, start=2, end=3), axis=0)
        attn_mask = opset18.Expand(attn_mask, sizes)
    return (opset23.Attention(query, key, value, attn_mask, is_causal=is_causal, scale=scale)[0],)


def _copy(self: Any, source: Any, non_blocking: bool = False) -> Any:
    """The exporter's own does not broadcast."""
    return opset18.Expand(opset18.CastLike(source, self), opset18.Shape(self))


def _embedding(weight: Any, indices: Any, *for_gradients: Any) -> Any:
    """ONNX counts a negative index from the end. PyTorch refuses it, so it is moved out of range."""
    rows = opset18.CastLike(opset18.Squeeze(opset18.Shape(weight, end=1)), indices)
    return opset18.Gather(weight, opset18.Where(opset18.Less(indices, 0), rows, indices))


@cache
def _registry() -> _registration.ONNXRegistry:
    registry = _registration.ONNXRegistry.from_torchlib(_OPSET)
    for operator in MISTRANSLATED:
        registry.functions.pop(operator.name(), None)
    registry.register_op(aten._scaled_dot_product_flash_attention_for_cpu.default, _attention)
    registry.register_op(aten.copy.default, _copy)
    registry.register_op(aten.embedding.default, _embedding)
    return registry


@cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    """Spells the operators that have no translation in terms of those that do."""
    translated = set(_decomp.get_onnx_implemented_overloads(_registry()))
    # Tracing needs this one as it is, to take in the constants of `torch.tensor`.
    translated.add(aten.lift_fresh.default)
    return _decomp.create_onnx_friendly_decomposition_table(translated) | DECOMPOSITIONS | CORRECTIONS


def translate(core: Core) -> onnx.ModelProto:
    """A model whose inputs are all of the core's, weights included."""
    module = torch.fx.GraphModule({}, copy.deepcopy(core.module.graph))
    _fx_passes.insert_type_promotion_nodes(module)
    for node in module.graph.nodes:
        # The exporter logs a warning for each node that lacks this.
        node.meta.setdefault("nn_module_stack", {})
    model = ir.Model(ir.Graph([], [], nodes=[], name="graph"), ir_version=_IR_VERSION)
    _core._translate_fx_graph(
        module.graph, model, graph_like=model.graph, owned_graphs={}, lower="at_conversion", registry=_registry()
    )
    _ir_passes.add_opset_imports(model)
    version_converter.convert_version(model, _OPSET)
    return ir.to_proto(model)


def save(model: onnx.ModelProto, weights: Mapping[int, torch.Tensor], folder: Path) -> Path:
    """Writes the model with some inputs as constants. They go in a file of their own, which may pass 2 GB."""
    bound = copy.deepcopy(model)
    with open(folder / "weights", "wb") as file:
        for index, weight in weights.items():
            declared = model.graph.input[index]
            tensor = bound.graph.initializer.add(
                name=declared.name,
                data_type=declared.type.tensor_type.elem_type,
                dims=weight.shape,
                data_location=onnx.TensorProto.EXTERNAL,
            )
            file.write(bytes(-file.tell() % _WEIGHT_ALIGNMENT))
            for key, value in {"location": "weights", "offset": file.tell(), "length": weight.nbytes}.items():
                tensor.external_data.add(key=key, value=str(value))
            dense = weight.detach().contiguous()
            file.write(memory_of(dense, dense.nbytes))
    path = folder / "graph.onnx"
    path.write_bytes(bound.SerializeToString())
    return path


def memory_of(tensor: torch.Tensor, size: int) -> memoryview:
    """Borrows bytes from a tensor's first on. `Tensor.numpy` would forbid ever resizing it."""
    return memoryview((ctypes.c_char * size).from_address(tensor.data_ptr()))
