"""Runs mutations of ONNX's operator tests between guard pages: mlc may refuse one, but not crash.

A model that crashes it is saved with its inputs.
"""

import argparse
import random
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

TESTS = Path(onnx.__file__).parent / "backend/test/data/node"
SMALL = [0, 0, 1, 1, 2, 3, 5]
INTEGERS = [*SMALL, -1, -2, -7, 17, 2**31 - 1, -(2**31), 2**32, 2**40, 2**62 + 1, 2**63 - 1, -(2**63)]
REALS = [0, -1, 0.5, 3, 1e-30, 1e10, 1e30, -1e30, np.inf, np.nan]
# A valid model may ask for any amount of time or memory.
LIMITS = ["prlimit", "--cpu=5:6", f"--as={3 << 30}", "--core=0"]


class Case:
    def __init__(self, folder: Path, chance: random.Random) -> None:
        self.chance = chance
        self.model = onnx.load(folder / "model.onnx")
        self.inputs = {
            value.name: numpy_helper.to_array(onnx.load_tensor(folder / f"test_data_set_0/input_{index}.pb")).copy()
            for index, value in enumerate(self.model.graph.input)
        }

    def change_attribute(self) -> None:
        attribute = self.chance.choice(self.chance.choice(self.model.graph.node).attribute)
        if attribute.type == attribute.INT:
            attribute.i = self.chance.choice(INTEGERS)
        elif attribute.type == attribute.FLOAT:
            attribute.f = self.chance.choice(REALS)
        elif attribute.ints and self.chance.random() < 0.2:
            attribute.ints.pop()
        else:
            attribute.ints[self.chance.choice(range(len(attribute.ints)))] = self.chance.choice(INTEGERS)

    def change_element(self) -> None:
        """Prefers the small inputs, which hold sizes, axes and indices."""
        array = min(self.chance.choices(list(self.inputs.values()), k=2), key=np.size)
        with np.errstate(all="ignore"):
            number = np.array(self.chance.choice(REALS if array.dtype.kind == "f" else INTEGERS)).astype(array.dtype)
        array.flat[self.chance.choice(range(array.size))] = number

    def change_shape(self) -> None:
        name = self.chance.choice(list(self.inputs))
        shape = list(self.inputs[name].shape)
        axis = self.chance.randint(0, len(shape))
        shape[axis : axis + 1] = self.chance.choices(SMALL, k=self.chance.choice([0, 1, 1, 1, 1, 2]))
        self.inputs[name] = np.resize(self.inputs[name], shape)

    def change_operand(self) -> None:
        operands = self.chance.choice(self.model.graph.node).input
        operands[self.chance.choice(range(len(operands)))] = self.chance.choice(["", *self.inputs])

    def change_opset(self) -> None:
        self.model.opset_import[0].version = self.chance.randint(1, 27)

    def mutate(self) -> None:
        changes = [self.change_attribute, self.change_element, self.change_shape]
        left = self.chance.randint(1, 2)
        while left:
            try:
                self.chance.choice([*changes * 3, self.change_operand, self.change_opset])()
                left -= 1
            except IndexError:
                pass  # It had nothing of that kind to change.

    def save(self, folder: Path) -> list[str]:
        """Each input becomes a constant, or has fixed or open sizes. Returns the arguments for `mlc run`."""
        graph, arguments = self.model.graph, [str(folder / "model.onnx")]
        del graph.input[:]
        for index, (name, array) in enumerate(self.inputs.items()):
            tensor = numpy_helper.from_array(array, name)
            if self.chance.random() < 0.3:
                graph.initializer.append(tensor)
                continue
            dims = self.chance.choice([array.shape, (None,) * array.ndim])
            graph.input.append(onnx.helper.make_tensor_value_info(name, tensor.data_type, dims))
            onnx.save_tensor(tensor, folder / f"{index}.pb")
            arguments.append(f"--input=@{folder}/{index}.pb")
        onnx.save(self.model, folder / "model.onnx")
        return arguments


def tests_by_operator() -> list[list[Path]]:
    """Those of one node, with tensors of NumPy's own types as inputs."""
    types = {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13}
    tests: dict[str, list[Path]] = {}
    for folder in sorted(TESTS.iterdir()):
        graph = onnx.load(folder / "model.onnx").graph
        if len(graph.node) == 1 and all(value.type.tensor_type.elem_type in types for value in graph.input):
            tests.setdefault(graph.node[0].op_type, []).append(folder)
    return list(tests.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mlc")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--flag", action="append", default=[], help="for mlc, as in --flag=-O0")
    parser.add_argument("--save", type=Path, default=Path("fuzz_failures"))
    options = parser.parse_args()
    command = [*LIMITS, options.mlc, "run", "--no-cache", "--guard", "--threads=1", *options.flag]
    tests = tests_by_operator()
    # An operator with more inputs and attributes has more tests, and more to go wrong.
    weights = [min(len(folders), 6) for folders in tests]
    kinds = {0: "ran", 2: "refused", 3: "stopped", -signal.SIGXCPU: "timed out"}
    outcomes: Counter[str] = Counter()
    for seed in range(options.first, options.first + options.count):
        chance = random.Random(seed)
        source = chance.choice(chance.choices(tests, weights)[0])
        case = Case(source, chance)
        case.mutate()
        with tempfile.TemporaryDirectory() as scratch:
            done = subprocess.run([*command, *case.save(Path(scratch))], capture_output=True, check=False)
            outcomes[kinds.get(done.returncode, "failed")] += 1
            if done.returncode not in kinds:
                folder = shutil.copytree(scratch, options.save / f"{seed}_{source.name}", dirs_exist_ok=True)
                print(f"{folder}: exit status {done.returncode}: {done.stderr[:300]!r}", flush=True)
    failed = outcomes.pop("failed", 0)
    print(f"{outcomes.total()} passed, {failed} failed", dict(outcomes))
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
