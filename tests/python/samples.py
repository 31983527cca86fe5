"""Small models, and ways to run code in other processes."""

import json
import os
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests/tasks/data"
DIGITS = ROOT / "examples/digits/digits.onnx"
# Only a hang takes so long.
PATIENCE = 120


def answers_of(model: str, file: str = "answers.json") -> Any:
    return json.loads((DATA / model / file).read_text())


def onnx(graph: str) -> bytes:
    return f'<ir_version: 8, opset_import: ["" : 18, "ai.onnx.ml" : 3]> main {graph}'.encode()


ADD = onnx("(float[N,3] a, float[N,3] b) => (float[N,3] sum) { sum = Add(a, b) }")

# With state={"next": "past"}, it remembers every row.
HISTORY = onnx("""(float[1,2] row, float[P,2] past) => (float[1,2] total, float[Q,2] next) <int64[1] axes = {0}> {
    next = Concat<axis = 0>(past, row)
    total = ReduceSum(next, axes) }""")

COUNTER = b"""
ml_program.global private mutable @count(dense<0> : tensor<i64>) : tensor<i64>
func.func @add(%step: tensor<i64>) -> tensor<i64> {
  %old = ml_program.global_load @count : tensor<i64>
  %new = arith.addi %old, %step : tensor<i64>
  ml_program.global_store @count = %new : tensor<i64>
  return %new : tensor<i64>
}
func.func @peek() -> tensor<i64> {
  %count = ml_program.global_load @count : tensor<i64>
  return %count : tensor<i64>
}"""

# It takes as long as `turns` says, and gives cos(cos(... x)).
SPIN = onnx("""(int64 turns, float[8] x) => (float[8] y) <bool yes = {1}> {
    y = Loop(turns, yes, x) <body = step (int64 i, bool on, float[8] before) => (bool again, float[8] after) {
        again = Identity(on)
        after = Cos(before) }> }""")
FOR_EVER = 2**60


def run_python(script: str, *arguments: Any) -> "subprocess.CompletedProcess[str]":
    """The script may import this module."""
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parent)}
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=PATIENCE, check=False)


def holds_in_child(check: Callable[[], Any]) -> bool:
    child = os.fork()
    if child == 0:
        status = 1
        try:
            signal.alarm(PATIENCE)
            status = int(not check())
        except BaseException:  # noqa: BLE001 (the child must not go back into pytest)
            traceback.print_exc()
        finally:
            os._exit(status)
    return os.waitpid(child, 0)[1] == 0
