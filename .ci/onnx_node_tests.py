"""Runs the operator tests in ONNX's wheel through `mlc test`.

It takes those of the default domain and ai.onnx.ml whose inputs and results are tensors of numbers, and are not
random. A test in onnx_refused.txt must be refused with exit status 2, one in onnx_disputed.txt must
run and give other results than ONNX's, and every other must pass.

usage: onnx_node_tests.py MLC [PATTERN]
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import onnx

TESTS = Path(onnx.__file__).parent / "backend/test/data/node"
INTEGERS = [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
TYPES = {onnx.TensorProto.DataType.Value(name) for name in ["FLOAT16", "FLOAT", "DOUBLE", "BOOL", *INTEGERS]}


def names_in(file: str) -> list[str]:
    return [line.split()[0] for line in Path(__file__).with_name(file).read_text().splitlines() if line]


STATUSES = dict.fromkeys(names_in("onnx_refused.txt"), 2) | dict.fromkeys(names_in("onnx_disputed.txt"), 1)


def applies(folder: Path) -> bool:
    if "bernoulli" in folder.name or "training_dropout" in folder.name:
        return False
    graph = onnx.load(folder / "model.onnx").graph
    numbers = all(value.type.tensor_type.elem_type in TYPES for value in [*graph.input, *graph.output])
    return numbers and all(node.domain in ("", "ai.onnx", "ai.onnx.ml") for node in graph.node)


def find_fault(mlc: str, folder: Path) -> str | None:
    command = ["timeout", "120", mlc, "test", "--no-cache", "--threads=1", str(folder)]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", check=False)
    wanted = STATUSES.get(folder.name, 0)
    if done.returncode == wanted:
        return None
    return f"{folder.name}: exit status {done.returncode}, not {wanted}: {done.stdout.strip()[:400]}"


def main(mlc: str, pattern: str = "*") -> int:
    folders = [folder for folder in sorted(TESTS.glob(pattern)) if applies(folder)]
    with ThreadPoolExecutor(int(os.environ.get("JOBS", len(os.sched_getaffinity(0))))) as pool:
        faults = [fault for fault in pool.map(partial(find_fault, mlc), folders) if fault]
    for fault in faults:
        print(fault)
    listed = [STATUSES.get(folder.name) for folder in folders]
    print(f"{len(folders) - len(faults)} as expected, {len(faults)} failed")
    print(f"expected: {listed.count(None)} to pass, {listed.count(2)} to be refused, {listed.count(1)} to differ")
    return int(bool(faults) or not folders)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
