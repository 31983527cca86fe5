"""A model of one node with random options, and the list of the functions that make such models."""

import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Case:
    """A model of one node under construction."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.dtype = self.random.choice([np.float32, np.float32, np.float16])
        self.graph = onnx.GraphProto(name="main")
        self.inputs: dict[str, np.ndarray] = {}
        # Which sizes of the inputs are open: none, those with a name, or all.
        self.open = self.random.choice(["none", "named", "named", "all"])
        # The error allowed in f32, as a share of the largest result.
        self.tolerance = 2e-5
        self.opsets = {"": 23, "com.microsoft": 1, "ai.onnx.ml": 4}

    def pick(self, *options: Any) -> Any:
        return self.random.choice(options)

    def maybe(self, chance: float = 0.4) -> bool:
        return self.random.random() < chance

    def floats(self, *shape: int) -> np.ndarray:
        return self.numbers.uniform(-1, 1, shape).astype(self.dtype)

    def integers(self, stop: int, *shape: int, dtype: Any = np.uint8) -> np.ndarray:
        return self.numbers.integers(stop, size=shape).astype(dtype)

    def input(self, array: np.ndarray, names: Sequence[str | None] = (), fixed: bool = False) -> str:
        name = f"x{len(self.inputs)}"
        dims: list[int | str | None] = list(array.shape)
        if not fixed and self.open == "all":
            dims = [None] * array.ndim
        elif not fixed and self.open == "named":
            dims[: len(names)] = [given or size for given, size in zip(names, dims, strict=False)]
        self.inputs[name] = array
        self.graph.input.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), dims))
        return name

    def weight(self, array: np.ndarray, element: int | None = None) -> str:
        name = f"w{len(self.graph.initializer)}"
        if element:
            array = array.astype(helper.tensor_dtype_to_np_dtype(element))
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def node(
        self, kind: str, inputs: list[str], outputs: str = "y", domain: str = "com.microsoft", **attributes: Any
    ) -> None:
        names = outputs.split(",")
        self.graph.node.append(helper.make_node(kind, inputs, names, domain=domain, **attributes))
        self.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name)

    def declare_last_output(self) -> None:
        """For one whose type ONNX Runtime does not infer."""
        self.graph.output[-1].type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype))

    def model(self) -> onnx.ModelProto:
        opsets = [helper.make_opsetid(domain, version) for domain, version in self.opsets.items()]
        return helper.make_model(self.graph, opset_imports=opsets, ir_version=10)


MAKERS: list[Callable[[Case], None]] = []


def maker(make: Callable[[Case], None]) -> Callable[[Case], None]:
    MAKERS.append(make)
    return make
