"""A random ONNX graph under construction. An oracle evaluates each node as it is added."""

import importlib
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

Oracle = Callable[[onnx.ModelProto, dict[str, np.ndarray]], list[np.ndarray]]
MAX_ELEMENTS = 20_000
MAX_RANK = 6


class Rejected(Exception):
    """The node that was tried does not suit its inputs."""


def reference(model: onnx.ModelProto, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
    return [np.asarray(result) for result in ReferenceEvaluator(model).run(None, inputs)]


def onnxruntime(model: onnx.ModelProto, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
    runtime = importlib.import_module("onnxruntime")
    runtime.set_default_logger_severity(4)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return list(runtime.InferenceSession(model.SerializeToString(), options).run(None, inputs))


@dataclass(eq=False)
class Value:
    name: str
    array: np.ndarray
    # Whether every correct implementation gives the same bits, so that it can be compared or rounded.
    exact: bool = True

    @property
    def shape(self) -> list[int]:
        return list(self.array.shape)

    @property
    def rank(self) -> int:
        return self.array.ndim

    def declared(self, dims: Sequence[int | str | None] | None) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(self.name, helper.np_dtype_to_tensor_dtype(self.array.dtype), dims)


class Graph:
    def __init__(self, seed: int, oracle: Oracle) -> None:
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.oracle = oracle
        self.opset = self.random.choice([11, 13, 17, 18, 21])
        self.dynamic_share = self.random.choice([0, 0.3, 1])
        self.inputs: dict[Value, onnx.ValueInfoProto] = {}
        self.constants: list[Value] = []
        self.nodes: list[tuple[onnx.NodeProto, list[Value]]] = []
        self.count = 0

    def named(self, array: Any, exact: bool = True) -> Value:
        self.count += 1
        return Value(f"v{self.count}", np.asarray(array), exact)

    def constant(self, array: Any, dtype: Any = np.int64) -> Value:
        self.constants.append(self.named(np.asarray(array, dtype)))
        return self.constants[-1]

    def input(self, array: np.ndarray) -> Value:
        """Its sizes are fixed, or share a name with equal ones, or have none."""
        value = self.named(array)
        open_size = self.random.choice([lambda size: f"n{size}", lambda size: None])
        dims = [open_size(size) if self.random.random() < self.dynamic_share else size for size in value.shape]
        self.inputs[value] = value.declared(dims)
        return value

    def given(self, array: Any, dtype: Any = np.int64) -> Value:
        """A constant, or now and then an input."""
        return self.input(np.asarray(array, dtype)) if self.random.random() < 0.25 else self.constant(array, dtype)

    def floats(self, shape: Sequence[int]) -> np.ndarray:
        return np.asarray(self.numbers.integers(-8, 9, tuple(shape)) / 4, np.float32)

    def weight(self, *shape: int) -> Value:
        return self.given(self.floats(shape), np.float32)

    def size(self) -> int:
        return 0 if self.random.random() < 0.01 else self.random.choice([1, 1, 2, 3, 3, 4, 5, 6, 7, 8, 9, 16, 17])

    def pick(self, ranks: Sequence[int] = range(MAX_RANK + 1), exact: bool = False) -> Value:
        """A float tensor, mostly a recent result."""
        made = [*self.inputs, *(value for _, results in self.nodes for value in results)]
        suited = [v for v in made if v.array.dtype == np.float32 and v.rank in ranks and (v.exact or not exact)]
        if suited and self.random.random() < 0.9:
            return self.random.choice(suited[-3:])
        shape = [self.size() for _ in range(self.random.choice([rank for rank in ranks if rank <= 5]))]
        if np.prod(shape) > MAX_ELEMENTS:
            raise Rejected
        return self.input(self.floats(shape))

    def axis(self, rank: int) -> int:
        return self.random.randrange(-rank, rank)

    def axes(self, rank: int) -> list[int]:
        chosen = self.random.sample(range(rank), self.random.randint(1, rank))
        return [axis - rank * self.random.randint(0, 1) for axis in chosen]

    def flag(self) -> int:
        return self.random.randint(0, 1)

    def add_all(
        self, kind: str, inputs: Sequence[Value | None], count: int, exact: bool, **options: Any
    ) -> list[Value]:
        """`exact` says whether the operator keeps exact inputs exact."""
        if not onnx.defs.has(kind, self.opset):
            raise Rejected
        used = list(dict.fromkeys(value for value in inputs if value))
        results = [self.named(0, exact and all(value.exact for value in used)) for _ in range(count)]
        node = helper.make_node(kind, [v.name if v else "" for v in inputs], [v.name for v in results], **options)
        outputs = [onnx.ValueInfoProto(name=value.name) for value in results]
        alone = helper.make_graph([node], "node", [value.declared(value.shape) for value in used], outputs)
        try:
            arrays = self.oracle(self.wrap(alone), {value.name: value.array for value in used})
        except Exception as error:
            raise Rejected from error
        for value, array in zip(results, arrays, strict=True):
            if array.size > MAX_ELEMENTS or array.ndim > MAX_RANK or not (abs(array.astype(float)) < 1e4).all():
                raise Rejected
            value.array = array
        self.nodes.append((node, results))
        return results

    def add(self, kind: str, *inputs: Value | None, exact: bool = False, **options: Any) -> Value:
        return self.add_all(kind, inputs, 1, exact, **options)[0]

    def move(self, kind: str, *inputs: Value | None, **options: Any) -> Value:
        """Adds an operator that does not round."""
        return self.add(kind, *inputs, exact=True, **options)

    def listed(self, kind: str, x: Value, since: int, name: str, items: list[int], **options: Any) -> Value:
        """Adds an operator whose list became an input in opset `since`."""
        if self.opset >= since:
            return self.add(kind, x, self.given(items), **options)
        return self.add(kind, x, **options, **{name: items})

    def wrap(self, graph: onnx.GraphProto) -> onnx.ModelProto:
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", self.opset)])

    def model(self, length: int) -> tuple[onnx.ModelProto, list[Value], list[Value]]:
        """The first `length` nodes, with the inputs that they read and the results that they do not."""
        nodes = self.nodes[:length]
        read = {name for node, _ in nodes for name in node.input}
        inputs = [value for value in self.inputs if value.name in read]
        outputs = [value for _, results in nodes for value in results if value.name not in read]
        graph = helper.make_graph(
            [node for node, _ in nodes],
            "main",
            [self.inputs[value] for value in inputs],
            [value.declared(None) for value in outputs],
            [numpy_helper.from_array(value.array, value.name) for value in self.constants if value.name in read],
        )
        return self.wrap(graph), inputs, outputs
