"""Compares `mlc run` with ONNX Runtime on single nodes of the other domains' operators, with random options.

A node that fails is saved as a folder that `mlc test` takes.
"""

import argparse
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import classical  # noqa: F401
import fused  # noqa: F401
import numpy as np
from case import MAKERS, Case
from graph import largest, onnxruntime
from trial import try_model


def find_fault(case: Case, expected: list[np.ndarray], folder: Path, command: list[str]) -> str | None:
    wanted = dict(zip((output.name for output in case.graph.output), expected, strict=True))

    def judge(name: str, got: np.ndarray) -> str | None:
        want = wanted[name]
        tolerance = (4e-3 if case.dtype == np.float16 else case.tolerance) * max(largest(want), 1)
        is_close = np.allclose(got, want, rtol=0, atol=tolerance, equal_nan=True)
        return None if is_close else f"is off by {abs(got - want).max()}"

    return try_model(command, folder, case.model(), case.inputs, wanted, judge)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mlc")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--only", choices=[make.__name__ for make in MAKERS])
    parser.add_argument("--flag", action="append", default=[], help="for mlc, as in --flag=-O0")
    parser.add_argument("--save", type=Path, default=Path("fuzz_failures"))
    options = parser.parse_args()
    makers = [make for make in MAKERS if options.only in (None, make.__name__)]
    command = [options.mlc, "run", "--no-cache", *options.flag]
    outcomes: Counter[str] = Counter()
    for seed in range(options.first, options.first + options.count):
        case, make = Case(seed), makers[seed % len(makers)]
        make(case)
        try:
            expected = onnxruntime(case.model())(case.inputs)
        except Exception as error:  # noqa: BLE001
            print(f"seed {seed}, {make.__name__}: ONNX Runtime refuses it: {str(error)[-200:].strip()}")
            outcomes["refused"] += 1
            continue
        with tempfile.TemporaryDirectory() as scratch:
            fault = find_fault(case, expected, Path(scratch), command)
            outcomes["failed" if fault else "passed"] += 1
            if fault:
                folder = shutil.copytree(scratch, options.save / f"{make.__name__}_{seed}", dirs_exist_ok=True)
                print(f"seed {seed}, in {folder}: {fault}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.items()))
    return int(outcomes["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
