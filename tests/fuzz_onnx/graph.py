"""A random ONNX graph under construction. An oracle evaluates each node as it is added.

It also evaluates a few shadows of the graph, in which every operator that rounds reads slightly disturbed numbers.
How far an element's shadows stray says how much rounding can move that element, whatever the size of the others.
"""

import importlib
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

Evaluator = Callable[[dict[str, np.ndarray]], list[np.ndarray]]
Oracle = Callable[[onnx.ModelProto], Evaluator]
MAX_ELEMENTS = 20_000
MAX_RANK = 6
SHADOWS = 3
# A shadow's disturbance is a hundred roundings, and at least the error of ONNX Runtime's erf and sigmoid near 0.
RELATIVE_NOISE = 1e-5
ABSOLUTE_NOISE = 2e-7
# A result may stray this many times as far as its shadows.
MARGIN = 10


class Rejected(Exception):
    """The node that was tried does not suit its inputs."""


def reference(model: onnx.ModelProto) -> Evaluator:
    evaluator = ReferenceEvaluator(model)
    return lambda inputs: [np.asarray(result) for result in evaluator.run(None, inputs)]


def in_doubles(model: onnx.ModelProto) -> Evaluator:
    """For long sums of floats, which neither of the other oracles keeps accurate."""
    evaluate = reference(model)

    def cast(array: np.ndarray, dtype: Any) -> np.ndarray:
        return array.astype(dtype) if array.dtype.kind == "f" else array

    return lambda inputs: [
        cast(result, np.float32) for result in evaluate({name: cast(x, np.float64) for name, x in inputs.items()})
    ]


def onnxruntime(model: onnx.ModelProto) -> Evaluator:
    runtime = importlib.import_module("onnxruntime")
    runtime.set_default_logger_severity(4)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = runtime.InferenceSession(model.SerializeToString(), options)
    return lambda inputs: list(session.run(None, inputs))


def largest(array: np.ndarray) -> float:
    return float(abs(array[np.isfinite(array)].astype(float)).max(initial=0))


@dataclass(eq=False)
class Value:
    name: str
    array: np.ndarray
    # Whether every correct implementation gives the same bits, so that it can be compared or rounded.
    exact: bool = True
    shadows: list[np.ndarray] = field(default_factory=list)
    # A further error of each element, for an operator whose rounding depends on elements that it does not read.
    blur: float = 0
    # Whether the oracle multiplies by zeros that mlc leaves out, so that its NaN may be a number.
    overspreads: bool = False
    # Whether it is a parameter, such as a scale, that shadows must not disturb.
    steady: bool = False

    @property
    def shape(self) -> list[int]:
        return list(self.array.shape)

    @property
    def rank(self) -> int:
        return self.array.ndim

    def mismatches(self, got: np.ndarray) -> np.ndarray:
        """Which elements of `got` cannot be this value's."""
        want = self.array
        if self.exact or want.dtype.kind != "f":
            return np.asarray((got != want) & ~(np.isnan(got) & np.isnan(want)))
        with np.errstate(invalid="ignore"):
            stray = np.nan_to_num(np.max([abs(shadow - want) for shadow in self.shadows or [want]], axis=0))
            allowed = MARGIN * (stray + RELATIVE_NOISE * abs(want) + ABSOLUTE_NOISE + self.blur)
            alike = np.where(np.isnan(want), np.isnan(got), got == want) | self.overspreads
            return np.asarray(~np.where(np.isfinite(want), abs(got - want) <= allowed, alike))

    def declared(self, dims: Sequence[int | str | None] | None) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(self.name, helper.np_dtype_to_tensor_dtype(self.array.dtype), dims)


class Graph:
    def __init__(self, seed: int, oracle: Oracle, winograd: bool) -> None:
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.oracle = oracle
        self.winograd = winograd
        # While it is set, operands may hold a NaN or an infinity. No later node reads the results.
        self.poisons = False
        self.opset = self.random.choice([11, 13, 17, 18, 21, 23, 24])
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

    def input(self, array: np.ndarray, open_axis: int | None = None) -> Value:
        """Its sizes are fixed, or share a name with equal ones, or have none."""
        value = self.named(array)
        open_size = self.random.choice([lambda size: f"n{size}", lambda size: None])
        dims = [
            open_size(size) if axis == open_axis or self.random.random() < self.dynamic_share else size
            for axis, size in enumerate(value.shape)
        ]
        self.inputs[value] = value.declared(dims)
        return value

    def given(self, array: Any, dtype: Any = np.int64) -> Value:
        """A constant, or now and then an input."""
        return self.input(np.asarray(array, dtype)) if self.random.random() < 0.25 else self.constant(array, dtype)

    def poisoned(self, array: np.ndarray) -> np.ndarray:
        if self.poisons and array.size and self.random.random() < 0.7:
            array.flat[self.random.randrange(array.size)] = self.random.choice([np.nan, np.inf, -np.inf])
        return array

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
        suited = [v for v in suited if v.array.size <= MAX_ELEMENTS and np.isfinite(v.array).all()]
        if suited and not self.poisons and self.random.random() < 0.9:
            return self.random.choice(suited[-3:])
        shape = [self.size() for _ in range(self.random.choice([rank for rank in ranks if rank <= 5]))]
        if np.prod(shape) > MAX_ELEMENTS:
            raise Rejected
        return self.input(self.poisoned(self.floats(shape)))

    def axis(self, rank: int) -> int:
        return self.random.randrange(-rank, rank)

    def axes(self, rank: int) -> list[int]:
        chosen = self.random.sample(range(rank), self.random.randint(1, rank))
        return [axis - rank * self.random.randint(0, 1) for axis in chosen]

    def flag(self) -> int:
        return self.random.randint(0, 1)

    def shadow(self, value: Value, which: int, rounds: bool) -> np.ndarray:
        array = value.shadows[which] if value.shadows else value.array
        if array.dtype != np.float32 or value.steady or (value.exact and not rounds):
            return array
        relative, absolute = self.numbers.standard_normal((2, *array.shape))
        floor = 0 if value.exact else ABSOLUTE_NOISE + value.blur
        return np.asarray(array * (1 + RELATIVE_NOISE * relative) + floor * absolute, np.float32)

    def add_all(
        self,
        kind: str,
        inputs: Sequence[Value | None],
        count: int,
        exact: bool,
        oracle: Oracle | None = None,
        **options: Any,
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
            with np.errstate(all="ignore"):
                evaluate = (oracle or self.oracle)(self.wrap(alone))
                arrays = evaluate({value.name: value.array for value in used})
                shadows = [
                    evaluate({value.name: self.shadow(value, which, not exact) for value in used})
                    for which in range(0 if results[0].exact else SHADOWS)
                ]
        except Exception as error:
            raise Rejected from error
        limit = max(MAX_ELEMENTS, *(value.array.size for value in used))
        for index, (value, array) in enumerate(zip(results, arrays, strict=True)):
            if array.size > limit or array.ndim > MAX_RANK or largest(array) >= 1e4:
                raise Rejected
            if not self.poisons and not np.isfinite(array).all():
                raise Rejected
            value.array, value.shadows = array, [shadow[index] for shadow in shadows]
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
