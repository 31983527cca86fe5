"""Divides a pure graph of ATen operators into a core for mlc and a shell for PyTorch.

ONNX has values, but neither strides nor aliases, and a caller can observe both. So the views that end
a graph stay in the shell, and are taken of the same tensors, with the same strides, as in eager mode.
Assertions and results that are Python numbers stay there too.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node
from torch.fx.experimental.symbolic_shapes import optimization_hint, statically_known_true
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

aten = torch.ops.aten

_DTYPES = {
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.bool),
    *(torch.int8, torch.int16, torch.int32, torch.int64, torch.uint8, torch.uint16, torch.uint32, torch.uint64),
}
_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
# What ONNX computes on integers just as Python does.
_SIZE_ARITHMETIC = {
    *(aten.sym_size.int, aten.sym_numel.default, aten._local_scalar_dense.default),
    *(operator.add, operator.sub, operator.mul, operator.neg, operator.mod),
    *(torch.sym_max, torch.sym_min, torch.sym_sum),
}


class Unsupported(Exception):
    """Says why mlc cannot run a graph."""


@dataclass
class Core:
    """A function from tensors and numbers to new, contiguous tensors."""

    module: GraphModule
    weights: list[int]
    """The arguments that belong to a model, and are expected to stay the same from call to call."""


def split(module: GraphModule, weights: Container[int], compile_core: Callable[[Core], Any]) -> GraphModule:
    """A module that does what `module` does, and calls what `compile_core` returns for the arithmetic."""
    graph = module.graph
    _simplify(graph)
    for node in graph.nodes:
        _check(node)
    ends = [node for node in graph.nodes if node.op == "output" or (node.op == "call_function" and not node.users)]
    _, results = _reach(graph, ends, stop=_is_arithmetic)
    if not results:
        return GraphModule(module, graph)
    _, inputs = _reach(graph, results, stop=_is_input)
    placeholders = graph.find_nodes(op="placeholder")
    constants = {node for index, node in enumerate(placeholders) if index in weights and _has_fixed_shape(node)}
    constants.update(graph.find_nodes(op="get_attr"))
    # Other tensors cross in the order of their memory, which saves copying one that is channels-last.
    orders = {node: _memory_order(node) for node in [*inputs, *results] if node not in constants and _is_tensor(node)}
    core = Core(
        _build_core(graph, inputs, results, orders),
        weights=[index for index, node in enumerate(inputs) if node in constants],
    )
    return _build_shell(module, inputs, results, ends, orders, compile_core(core))


def _is_tensor(node: Node) -> bool:
    return isinstance(node.meta.get("val"), torch.Tensor)


def _is_number(node: Node) -> bool:
    return isinstance(node.meta.get("val"), (*_SYMBOLIC, int, float))


def _has_fixed_shape(node: Node) -> bool:
    return _is_tensor(node) and all(isinstance(size, int) for size in node.meta["val"].shape)


def _is_view(node: Node) -> bool:
    if node.target is operator.getitem:
        return _is_view(node.args[0])
    return getattr(node.target, "is_view", False)


def _is_arithmetic(node: Node) -> bool:
    return node.op == "call_function" and _is_tensor(node) and not _is_view(node)


def _is_input(node: Node) -> bool:
    """Whether the shell gives this to the core. It computes the numbers that ONNX would round differently."""
    if node.op != "call_function":
        return True
    if not _is_number(node):
        return False
    if node.target is operator.floordiv:
        operands = [value.meta["val"] if isinstance(value, Node) else value for value in node.args]
        return not all(statically_known_true(operand >= 0) for operand in operands)
    return not (isinstance(node.meta["val"], (torch.SymInt, int)) and node.target in _SIZE_ARITHMETIC)


def _reach(graph: Graph, roots: Iterable[Node], stop: Callable[[Node], bool]) -> tuple[list[Node], list[Node]]:
    """The nodes that `roots` need, as far back as those that `stop` accepts, and then those."""
    needed = set(roots)
    for node in reversed(graph.nodes):
        if node in needed and not stop(node):
            needed.update(node.all_input_nodes)
    ordered = [node for node in graph.nodes if node in needed]
    return [node for node in ordered if not stop(node)], [node for node in ordered if stop(node)]


def _simplify(graph: Graph) -> None:
    for node in graph.find_nodes(op="call_function", target=aten._assert_tensor_metadata.default):
        # Tracing has checked it.
        graph.erase_node(node)
    for node in graph.find_nodes(op="call_function", target=aten.as_strided.default):
        # Pooling a channels-last tensor down to one pixel ends in this.
        if _has_same_elements(node.meta["val"], node.args[0].meta["val"]):
            node.target, node.args, node.kwargs = aten.alias.default, node.args[:1], {}
    _read_sizes_from_tensors(graph)
    graph.eliminate_dead_code()


def _has_same_elements(view: torch.Tensor, base: torch.Tensor) -> bool:
    same = statically_known_true
    return (
        view.dim() == base.dim()
        and same(view.storage_offset() == base.storage_offset())
        and all(
            same(size == base.size(axis)) and (same(size == 1) or same(view.stride(axis) == base.stride(axis)))
            for axis, size in enumerate(view.shape)
        )
    )


def _read_sizes_from_tensors(graph: Graph) -> None:
    """Dynamo passes each open size as an argument of its own. mlc can follow it only from its tensor."""
    placeholders = graph.find_nodes(op="placeholder")
    axes = {
        size.node.expr: (node, axis)
        for node in reversed(placeholders)
        if _is_tensor(node)
        for axis, size in enumerate(node.meta["val"].shape)
        if isinstance(size, torch.SymInt)
    }
    for node in placeholders:
        value = node.meta.get("val")
        if isinstance(value, torch.SymInt) and value.node.expr in axes:
            with graph.inserting_after(placeholders[-1]):
                size = graph.call_function(aten.sym_size.int, axes[value.node.expr])
            size.meta["val"] = value
            node.replace_all_uses_with(size)


def _check(node: Node) -> None:
    value = node.meta.get("val")
    if isinstance(value, torch.Tensor):
        if value.device.type != "cpu":
            raise Unsupported(f"it has a tensor on {value.device}")
        if value.layout != torch.strided or value.dtype not in _DTYPES or value.is_neg():
            raise Unsupported(f"it has a tensor of {value.dtype} and {value.layout}")
    if isinstance(value, torch.SymFloat) and any(_is_double(user) for user in node.users):
        raise Unsupported("the exporter would round a Python float to float32")
    if isinstance(node.target, torch._ops.HigherOrderOperator):
        raise Unsupported(f"it uses the higher-order operator {node.target.name()}")
    if not isinstance(node.target, torch._ops.OpOverload):
        return
    # Attention has the tag for its dropout, which this kernel does not take.
    is_attention = node.target is aten._scaled_dot_product_flash_attention_for_cpu.default
    if torch.Tag.nondeterministic_seeded in node.target.tags and not is_attention:
        raise Unsupported(f"{node.target} draws random numbers; is the model in training mode?")
    if "as_strided" in node.target.name():
        raise Unsupported(f"{node.target} depends on how a tensor is stored")
    if node.target._schema.is_mutable:
        raise Unsupported(f"{node.target} writes to its argument")


def _is_double(node: Node) -> bool:
    return any(_is_tensor(near) and near.meta["val"].dtype == torch.float64 for near in [node, *node.all_input_nodes])


def _memory_order(node: Node) -> list[int]:
    """A tensor's axes from the outermost to the innermost. Any order is correct, so hints will do."""
    value = node.meta["val"]
    strides = [optimization_hint(stride) for stride in value.stride()]
    order = list(range(value.dim()))
    moving = [axis for axis in order if strides[axis] and not statically_known_true(value.size(axis) == 1)]
    for place, axis in zip(moving, sorted(moving, key=lambda axis: -strides[axis])):
        order[place] = axis
    return order


def _inverse(order: Sequence[int]) -> list[int]:
    return [order.index(axis) for axis in range(len(order))]


def _permute(node: Node, order: Sequence[int]) -> Node:
    if list(order) == sorted(order):
        return node
    permuted = node.graph.call_function(aten.permute.default, (node, order))
    permuted.meta["val"] = node.meta["val"].permute(order)
    return permuted


def _build_core(graph: Graph, inputs: list[Node], results: list[Node], orders: dict[Node, list[int]]) -> GraphModule:
    core = Graph()
    copies = {node: core.placeholder(f"input_{index}") for index, node in enumerate(inputs)}
    for node in inputs:
        order = orders.get(node, [])
        copies[node].meta["val"] = node.meta["val"].permute(order) if order else node.meta["val"]
        copies[node] = _permute(copies[node], _inverse(order))
    for node in _reach(graph, results, stop=_is_input)[0]:
        copies[node] = core.node_copy(node, copies.__getitem__)
    core.output([_permute(copies[node], orders[node]) for node in results])
    return GraphModule({}, core)


class _PythonArithmetic(PythonReferenceAnalysis):
    @staticmethod
    def trunc_to_int(number: float, dtype: torch.dtype) -> int:
        """The base class gives SymPy's integer, whose quotients are not rounded as Python's are."""
        return int(number)


def _compute_number(node: Node, shell: Graph) -> Any:
    """From the shell's arguments alone. The graph may have read it off a tensor that the core has yet to make."""
    value = node.meta["val"]
    if not isinstance(value, _SYMBOLIC):
        return value
    formula, kind = value.node.expr, value.node.pytype
    sources = {
        argument.meta["val"].node.expr: argument
        for argument in shell.find_nodes(op="placeholder")
        if isinstance(argument.meta.get("val"), _SYMBOLIC)
    }
    symbols = list(formula.free_symbols)
    if not all(symbol in sources for symbol in symbols):
        raise Unsupported("it computes with a Python number that comes from a tensor's data")

    @lru_cache
    def evaluate(*numbers: Any) -> Any:
        return kind(sympy_interp(_PythonArithmetic, dict(zip(symbols, numbers)), formula))

    return shell.call_function(evaluate, tuple(sources[symbol] for symbol in symbols))


def _build_shell(
    module: GraphModule,
    inputs: list[Node],
    results: list[Node],
    ends: list[Node],
    orders: dict[Node, list[int]],
    run_core: Callable[..., Sequence[torch.Tensor]],
) -> GraphModule:
    graph, shell = module.graph, Graph()
    copies: dict[Node, Node] = {}

    def copy(nodes: Iterable[Node]) -> None:
        for node in nodes:
            if node not in copies:
                copies[node] = shell.node_copy(node, copies.__getitem__)

    # FX calls only what has a name.
    def core(*arguments: Any) -> Sequence[torch.Tensor]:
        return run_core(*arguments)

    copy(node for node in graph.nodes if node.op in ("placeholder", "get_attr"))
    arguments = [
        _permute(copies[node], orders.get(node, [])) if node in copies else _compute_number(node, shell)
        for node in inputs
    ]
    call = shell.call_function(core, tuple(arguments))
    for index, node in enumerate(results):
        result = shell.call_function(operator.getitem, (call, index))
        result.meta["val"] = node.meta["val"].permute(orders[node])
        copies[node] = _permute(result, _inverse(orders[node]))
    copy(_reach(graph, ends, stop=_is_arithmetic)[0])
    return GraphModule(module, shell)
