"""Checks mlc's results on workloads, then times it beside its peers in interleaved rounds.

The ratio is the fastest correct peer's time over mlc's, so above 1 mlc is ahead. Each time is the
best round's median. Without --mlc, only the peers are timed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from workload import Workload

HERE = Path(__file__).resolve().parent
LEAST_COSINE = {"bf16": 0.999, "int8": 0.99}


class Failure(Exception):
    pass


def output_of(command: list[str], threads: int) -> str:
    limits = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")} | limits
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    if done.returncode:
        raise Failure(f"exit {done.returncode}: {done.stderr.strip()[-200:]}")
    return done.stdout


def default_peers(workload: Workload, precision: str) -> list[str]:
    if any(file.endswith(".mtx") for file in workload.inputs.values()):
        return ["mkl", "pytorch", "scipy"]
    peers = ["onnxruntime", "openvino", *(["openvino_bf16"] if precision != "f32" else [])]
    if "input_ids" in workload.inputs:
        peers += ["onnxruntime_fused", *(["onnxruntime_int8"] if precision == "int8" else [])]
    return peers


def mlc_flags(workload: Workload, options: argparse.Namespace, inputs: dict[str, Path]) -> list[str]:
    flags = [str(workload.path(workload.model)), f"--threads={options.threads}", *options.flags]
    named = workload.model.endswith(".onnx")
    flags += [f"--input={name}=@{file}" if named else f"--input=@{file}" for name, file in inputs.items()]
    flags += [f"--state={out}={into}" for out, into in workload.state.items()]
    return flags + ([f"--precision={options.precision}"] if options.precision != "f32" else [])


def check_mlc(workload: Workload, options: argparse.Namespace, scratch: Path) -> None:
    files = [scratch / f"result.{index}.npy" for index in range(workload.results)]
    inputs = {name: workload.path(file) for name, file in workload.inputs.items()}
    command = [options.mlc, "run", *mlc_flags(workload, options, inputs), *[f"--output=@{file}" for file in files]]
    output_of(command + ([f"--steps={workload.steps}"] if workload.steps > 1 else []), options.threads)
    results = [np.load(file) for file in files]
    error = workload.error_of(results)
    if options.precision == "f32" or error == float("inf"):
        if error > workload.tolerance:
            raise Failure(f"wrong result: error {error:.1e}, allowed {workload.tolerance:.0e}")
    elif (cosine := workload.cosine_of(results)) < LEAST_COSINE[options.precision]:
        raise Failure(f"wrong result: cosine {cosine:.4f}")


def bench_command(workload: Workload, options: argparse.Namespace, scratch: Path) -> list[str]:
    inputs = {name: workload.path(file) for name, file in workload.inputs.items()}
    for name in workload.streamed:
        np.save(scratch / f"{name}.npy", np.load(inputs[name])[0])
        inputs[name] = scratch / f"{name}.npy"
    return [options.mlc, "bench", *mlc_flags(workload, options, inputs), f"--seconds={options.seconds}", "--json"]


@dataclass
class Times:
    """In milliseconds. The notes are on the peers that do not count."""

    own: float | None
    peers: dict[str, float]
    notes: dict[str, str]

    def ratio(self) -> float | None:
        return min(self.peers.values()) / self.own if self.own and self.peers else None

    def by_engine(self) -> dict[str, float]:
        return self.peers | ({"mlc": self.own} if self.own else {})

    def describe(self, name: str) -> str:
        times = self.by_engine()
        cells = [f"{engine} {ms:.4g}" for engine, ms in times.items()] + [f"{e} {n}" for e, n in self.notes.items()]
        return f"{name:22}{f'{self.ratio():.2f}x' if self.ratio() else '':8}ms: {', '.join(cells)}"


def measure(workload: Workload, options: argparse.Namespace, scratch: Path, earlier: Times | None = None) -> Times:
    """More rounds improve on `earlier`, for which mlc's result was checked."""
    peers = options.peers.split(",") if options.peers else default_peers(workload, options.precision)
    settings = [workload.name, str(options.threads), str(options.seconds)]
    commands = {peer: [sys.executable, str(HERE / "peers.py"), peer, *settings] for peer in peers}
    if options.mlc:
        if not earlier:
            check_mlc(workload, options, scratch)
        commands["mlc"] = bench_command(workload, options, scratch)
    times = earlier.by_engine() if earlier else {}
    notes: dict[str, str] = {}
    for _ in range(options.rounds):
        for engine, command in list(commands.items()):
            try:
                report = json.loads(output_of(command, options.threads).splitlines()[-1])
            except Failure as failure:
                # The offline optimiser cannot read every transformer. Losing another peer would flatter mlc.
                if engine != "onnxruntime_fused":
                    raise Failure(f"{engine}: {failure}") from failure
                notes[engine] = "fails"
                del commands[engine]
                continue
            exact = report.get("error", 0) <= workload.tolerance
            if not exact and report["cosine"] < LEAST_COSINE.get(options.precision, 2):
                notes[engine] = f"{report['median_ms']:.4g} (left out: cosine {report['cosine']:.4f})"
            else:
                times[engine] = min(times.get(engine, float("inf")), report["median_ms"])
    return Times(times.pop("mlc", None), times, notes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", metavar="WORKLOAD[=LEAST_RATIO]")
    parser.add_argument("--mlc", type=os.path.abspath)
    parser.add_argument("--flag", dest="flags", action="append", default=[], help="passed to mlc, as --flag=-O0")
    parser.add_argument("--peers", help="comma-separated names from peers.py")
    parser.add_argument("--precision", default="f32", choices=["f32", "bf16", "int8"])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1.0)
    parser.add_argument("--mean", type=float, default=0, help="the least geometric mean of the ratios")
    options = parser.parse_args()
    ratios, short = [], []
    for name, _, least in (text.partition("=") for text in options.workloads):
        try:
            with tempfile.TemporaryDirectory() as scratch:
                times = measure(Workload.load(name), options, Path(scratch))
        except Failure as failure:
            print(f"{name:22}FAILS {failure}", flush=True)
            short.append(f"{name} fails")
            continue
        print(times.describe(name), flush=True)
        ratio = times.ratio()
        ratios += [ratio] if ratio else []
        if least and (ratio or 0) < float(least):
            short.append(f"{name} {ratio or 0:.2f} < {least}")
    mean = statistics.geometric_mean(ratios) if ratios else 0
    if mean < options.mean:
        short.append(f"mean < {options.mean}")
    if options.mlc:
        print(f"geometric mean {mean:.2f}x over {len(ratios)}" + "".join(f"; {line}" for line in short))
    return 1 if short else 0


if __name__ == "__main__":
    sys.exit(main())
