"""Predicts the gain of many cores over one, on a machine that has few.

mlc compiles each workload for that many cores, cuts its kernels as it would there, and times each piece alone. This
script then plays the runtime's protocol on those times. The gain is over the same compilation on one thread; a model
that is planned for two cores can be faster there, so that gain is shown too. Cores never slow each other here, so
memory's limit is shown apart, and a real machine will gain less. To check the method, two cores are predicted and
measured. A decoder's prediction for them is no less than this machine takes to read its weights.
"""

import argparse
import heapq
import json
import os
import statistics
import sys
import timeit
from dataclasses import dataclass
from typing import Any

import numpy as np
from compare import mlc_flags, output_of
from workload import Workload

HAND_OVER_NS = 150
"""A cache line's passage between two cores: once down each level of the crew's tree, once up, and for each stolen piece."""
BYTES_PER_NS = 300
"""The memory's bandwidth, as eight channels of DDR5-4800 have it."""
BRANCHES, NEIGHBOURS = 4, 3
"""As in runtime/crew.c."""
ROUNDS = 7


def time_reading(size: int) -> float:
    """The milliseconds that this machine's cores take to read so many bytes, in NumPy's matrix-vector product."""
    vector = np.ones(4096, np.float32)
    matrix = np.ones((size // vector.nbytes, vector.size), np.float32)
    return 1e3 * statistics.median(timeit.repeat(lambda: matrix @ vector, number=1, repeat=15))


def count_levels(threads: int) -> int:
    return 0 if threads == 1 else 1 + count_levels(-(-threads // BRANCHES))


def schedule(pieces: list[float], threads: int) -> float:
    """Each thread runs its share from the front, and then its neighbours' from the back."""
    shares = [pieces[len(pieces) * i // threads : len(pieces) * (i + 1) // threads] for i in range(threads)]
    helpers = NEIGHBOURS if len(pieces) > threads else 0
    free = [(0.0, thread) for thread in range(threads)]
    while True:
        time, thread = heapq.heappop(free)
        near = [shares[thread ^ i] for i in range(1 + helpers) if thread ^ i < threads and shares[thread ^ i]]
        if near:
            spent = near[0].pop(0) if near[0] is shares[thread] else near[0].pop() + HAND_OVER_NS
            heapq.heappush(free, (time + spent, thread))
        elif not free:
            return time + 2 * HAND_OVER_NS * count_levels(threads)


@dataclass
class Trace:
    """The medians of some calls."""

    serial_ns: float
    kernels: list[dict[str, Any]]

    @staticmethod
    def of(calls: list[dict[str, Any]]) -> "Trace":
        serial = statistics.median(call["ns"] - sum(sum(kernel["ns"]) for kernel in call["kernels"]) for call in calls)
        runs = zip(*(call["kernels"] for call in calls), strict=True)
        return Trace(
            serial, [run[0] | {"ns": np.median([each["ns"] for each in run], axis=0).tolist()} for run in runs]
        )

    def by_kernel(self) -> dict[str, float]:
        times = {"outside the kernels": self.serial_ns}
        for kernel in self.kernels:
            times[kernel["name"]] = times.get(kernel["name"], 0) + schedule(kernel["ns"], kernel["threads"])
        return times

    def milliseconds(self) -> float:
        return sum(self.by_kernel().values()) / 1e6

    def count_bytes(self) -> int:
        return sum(kernel["bytes"] for kernel in self.kernels)

    def explain(self) -> None:
        for name, nanoseconds in sorted(self.by_kernel().items(), key=lambda item: -item[1]):
            own = [kernel["ns"] for kernel in self.kernels if kernel["name"] == name]
            work = f"{len(own)} calls of {len(own[0])} pieces, {sum(map(sum, own)) / 1e3:.0f} us of work" if own else ""
            print(f"    {nanoseconds / 1e3:8.1f} us  {name:22}{work}")


class Subject:
    def __init__(self, mlc: str, workload: Workload) -> None:
        self.mlc, self.workload = mlc, workload
        self.is_decoder = workload.path("prompt.npy").exists()

    def flags(self, threads: int) -> list[str]:
        workload = self.workload
        if not self.is_decoder:
            settings = argparse.Namespace(threads=threads, flags=[], precision="f32")
            return mlc_flags(workload, settings, {name: workload.path(file) for name, file in workload.inputs.items()})
        # The first few steps. Their mask is longer than they need.
        step = ["--input=input_ids=1x1xi64=1", "--input=position_ids=1x1xi64=0", "--input=attention_mask=1x2048xi64=1"]
        return [
            str(workload.path(workload.model)),
            f"--threads={threads}",
            "--state=present.*=past_key_values.*",
            *step,
        ]

    def bench(self, threads: int, planned: int, *more: str) -> list[Any]:
        command = [self.mlc, "bench", *self.flags(threads), f"--target-cores={planned}", *more]
        return [json.loads(line) for line in output_of(command, threads).splitlines()]

    def trace(self, threads: int, planned: int) -> Trace:
        return Trace.of(self.bench(threads, planned, "--time-pieces"))

    def measure_two_cores(self) -> float:
        return float(self.bench(2, 2, "--json", "--seconds=0.3")[0]["median_ms"])


def predict(subject: Subject, cores: int, explains: bool) -> tuple[float, float]:
    """Prints a line, and returns the gain and the error of the prediction for two cores."""
    traces: dict[tuple[int, int], list[Trace]] = {(1, cores): [], (cores, cores): [], (1, 2): [], (2, 2): []}
    measured = reading = float("inf")
    for _ in range(ROUNDS):
        for (threads, planned), found in traces.items():
            found.append(subject.trace(threads, planned))
        measured = min(measured, subject.measure_two_cores())
        if subject.is_decoder:
            reading = min(reading, time_reading(traces[2, 2][0].count_bytes()))
    best = {key: min(found, key=Trace.milliseconds) for key, found in traces.items()}
    # With many pieces, most of the time between them goes to timing them.
    many = Trace(best[1, cores].serial_ns, best[cores, cores].kernels)
    one, narrow, two, wide = (trace.milliseconds() for trace in (best[1, cores], best[1, 2], best[2, 2], many))
    two = max(two, reading) if subject.is_decoder else two
    line = f"{subject.workload.name:14}{one / wide:5.1f}x  ms: one core {one:.4g}, {cores} cores {wide:.3g};"
    line += f" {narrow / wide:.1f}x the plan for two on one; two cores {two:.4g}, measured {measured:.4g}"
    if subject.is_decoder:
        limit = many.count_bytes() / BYTES_PER_NS / 1e6
        line += f"; memory at {BYTES_PER_NS} GB/s allows {limit:.3g} ms, or {one / limit:.1f}x"
    print(line, flush=True)
    if explains:
        many.explain()
    return one / wide, two / measured - 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", metavar="WORKLOAD[=LEAST_GAIN]")
    parser.add_argument("--mlc", type=os.path.abspath, required=True)
    parser.add_argument("--cores", type=int, default=64)
    parser.add_argument("--explain", action="store_true", help="list each kernel's part")
    options = parser.parse_args()
    print(f"A hand-over between cores costs {HAND_OVER_NS} ns.")
    short = []
    for name, _, least in (text.partition("=") for text in options.workloads):
        gain, error = predict(Subject(options.mlc, Workload.load(name)), options.cores, options.explain)
        if gain < float(least or 0):
            short.append(f"{name} {gain:.1f} < {least}")
        if abs(error) > 0.15:
            short.append(f"{name}'s prediction for two cores is off by {error:+.0%}")
    print("; ".join(short) or "all hold")
    return 1 if short else 0


if __name__ == "__main__":
    sys.exit(main())
