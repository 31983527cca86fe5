"""Estimates how well the inner loops of the main products keep an Arm core busy, with llvm-mca.

No Arm machine runs anything here: the figures are those of LLVM's models of the cores, with every load from the first
cache. A loop's issue rate is the cycles that its busiest unit needs, over those that it takes. Its share of the peak is
its multiplications a cycle, over those of a loop that has nothing else.
"""

import argparse
import math
import random
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

CPUS = ["neoverse-n1", "neoverse-v2"]
MULTIPLICATION = re.compile(r"(fmla|u?sdot|usmmla|bfdot|bfmmla)\s")
LEAST_RATE = 0.9


def run(*command: str | Path, text: str | None = None) -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def layer(operation: str, given: list[int], weight: list[int], result: list[int]) -> str:
    x, w, y = (f"tensor<{''.join(f'{size}x' for size in shape)}f32>" for shape in (given, weight, result))
    count = math.prod(weight)
    numbers = random.Random(0)
    content = struct.pack(f"<{count}f", *(numbers.gauss() for _ in range(count))).hex()
    return f"""func.func @main(%x: {x}) -> {y} {{
      %w = arith.constant dense<"0x{content}"> : {w}
      %zeros = arith.constant dense<0.0> : {y}
      %y = {operation} ins(%x, %w : {x}, {w}) outs(%zeros : {y}) -> {y}
      return %y : {y}
    }}"""


def products() -> dict[str, tuple[str, list[str]]]:
    """Each one's model, and the precisions that it is compiled in."""
    strided = "linalg.conv_2d_nhwc_hwcf {strides = dense<2> : tensor<2xi64>}"
    return {
        "128x768x768": (layer("linalg.matmul", [128, 768], [768, 768], [128, 768]), ["f32", "bf16", "int8", "int4"]),
        "3x3, stride 2": (layer(strided, [1, 57, 57, 128], [3, 3, 128, 128], [1, 28, 28, 128]), ["f32", "int8"]),
        "3x3, Winograd": (
            layer("linalg.conv_2d_nhwc_hwcf", [1, 30, 30, 128], [3, 3, 128, 128], [1, 28, 28, 128]),
            ["f32"],
        ),
    }


def find_inner_loop(library: Path) -> list[str]:
    """Of the loops with no branch inside, the one that is fullest of multiplications, without its own branch."""
    assembly = run("llvm-objdump-22", "-d", "--no-show-raw-insn", library)
    listing = re.findall(r"^ +([0-9a-f]+): +\t(.*)$", assembly, re.MULTILINE)
    loops: list[list[str]] = []
    straight: dict[int, str] = {}
    for address, text in listing:
        branch = re.match(r"(?:b|b\.\w+|[ct]bn?z)\s.*?0x([0-9a-f]+) <", text)
        if not branch:
            straight[int(address, 16)] = text.split("//")[0].strip()
            continue
        if (start := int(branch[1], 16)) in straight:
            loops.append([instruction for at, instruction in straight.items() if at >= start])
        straight = {}
    return max(loops, key=lambda loop: sum(bool(MULTIPLICATION.match(text)) for text in loop) / (len(loop) + 8))


def count_cycles(cpu: str, loop: list[str]) -> tuple[float, float]:
    """Of an iteration, and the least that the core's units would allow."""
    iterations = 200
    report = run("llvm-mca-22", "-mtriple=aarch64", f"-mcpu={cpu}", f"-iterations={iterations}", text="\n".join(loop))
    total, least = re.findall(r"(?:Total Cycles|Block RThroughput): +([\d.]+)", report)
    return int(total) / iterations, float(least)


def describe(cpu: str, loop: list[str]) -> tuple[str, bool]:
    multiplications = [text for text in loop if MULTIPLICATION.match(text)]
    # Each gets a sum of its own, so that none waits for another.
    alone = [re.sub(r"v\d+\.4s", f"v{i}.4s", re.sub(r"\bv\d+", "v31", multiplications[0]), count=1) for i in range(30)]
    cycles, least = count_cycles(cpu, [*loop, "b.ne ."])
    rate, peak = least / cycles, len(multiplications) / cycles / (len(alone) / count_cycles(cpu, alone)[0])
    spills = sum(bool(re.match(r"(ld|st)\w+\s+[qd]\d.*\[(sp|x29)", text)) for text in loop)
    cells = [f"`{multiplications[0].split()[0]}`", f"{rate:.0%}", f"{peak:.0%}", str(spills)]
    return " | ".join(cells), rate >= LEAST_RATE and not spills


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mlc", type=Path, required=True)
    parser.add_argument("--show", action="store_true", help="print each loop too")
    options = parser.parse_args()
    print("| core | product | precision | instruction | issue rate | of the peak | spills |")
    print("| --- " * 7 + "|")
    short = 0
    with tempfile.TemporaryDirectory() as scratch:
        model, library = Path(scratch, "model.mlir"), Path(scratch, "model.so")
        layers = products()
        for cpu in CPUS:
            for name, (text, precisions) in layers.items():
                model.write_text(text)
                for precision in precisions:
                    run(options.mlc, "compile", model, f"--target-cpu={cpu}", f"--precision={precision}", "-o", library)
                    loop = find_inner_loop(library)
                    cells, holds = describe(cpu, loop)
                    print(f"| {cpu} | {name} | `{precision}` | {cells} |", *(loop if options.show else []), sep="\n")
                    short += not holds
    return 1 if short else 0


if __name__ == "__main__":
    sys.exit(main())
