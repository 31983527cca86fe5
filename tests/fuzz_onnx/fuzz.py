"""Compares `mlc run` with another implementation of ONNX on random graphs.

A graph that fails is cut to its shortest failing prefix, and saved as a folder that `mlc test` takes.
"""

import argparse
import contextlib
import sys
import tempfile
from pathlib import Path

import numpy as np
from graph import Graph, Oracle, Rejected, onnxruntime, reference
from steps import STEPS
from trial import try_model


def generate(seed: int, oracle: Oracle, length: int, winograd: bool) -> Graph:
    graph = Graph(seed, oracle, winograd)
    while len(graph.nodes) < length:
        with contextlib.suppress(Rejected):
            graph.random.choice(STEPS)(graph)
    return graph


def find_fault(graph: Graph, length: int, folder: Path, command: list[str]) -> str | None:
    model, inputs, outputs = graph.model(length)
    values = {value.name: value for value in outputs}

    def judge(name: str, got: np.ndarray) -> str | None:
        wrong, want = values[name].mismatches(got), values[name].array
        return (
            f"has {wrong.sum()} wrong elements, such as {got[wrong][0]} for {want[wrong][0]}" if wrong.any() else None
        )

    given, expected = ({value.name: value.array for value in side} for side in (inputs, outputs))
    return try_model(command, folder, model, given, expected, judge)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mlc")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--nodes", type=int, default=10, help="the least number of nodes in a graph")
    parser.add_argument("--oracle", choices=["onnxruntime", "reference"], default="onnxruntime")
    parser.add_argument("--flag", action="append", default=[], help="for mlc, as in --flag=-O0")
    parser.add_argument("--save", type=Path, default=Path("fuzz_failures"))
    options = parser.parse_args()
    oracle = onnxruntime if options.oracle == "onnxruntime" else reference
    command = [options.mlc, "run", "--no-cache", *options.flag]
    winograd = not {"-O0", "--strict-math"} & {*options.flag}

    def fault_of(graph: Graph, length: int) -> str | None:
        with tempfile.TemporaryDirectory() as scratch:
            return find_fault(graph, length, Path(scratch), command)

    failures = 0
    for seed in range(options.first, options.first + options.count):
        graph = generate(seed, oracle, options.nodes, winograd)
        if not fault_of(graph, len(graph.nodes)):
            continue
        failures += 1
        lengths = range(1, len(graph.nodes) + 1)
        length = next((length for length in lengths if fault_of(graph, length)), lengths[-1])
        options.save.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=f"{seed}_", dir=options.save))
        fault = find_fault(graph, length, folder, command)
        print(f"seed {seed}, at {graph.nodes[length - 1][0].op_type}, in {folder}: {fault}", flush=True)
    print(f"{options.count - failures} passed, {failures} failed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
